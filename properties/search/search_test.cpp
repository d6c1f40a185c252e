// The parts of a timed search, without the clock.
#include <algorithm>

#include "cmake/testing.h"
#include "generators/fill.h"
#include "oracle/geometry.h"
#include "worker/catalog.h"
#include "properties/search/kernel_search.h"

namespace quantcheck {
namespace {

KernelInfo planted(const std::string& name) {
  return Catalog().select({"planted/" + name}).front();
}

Finding first_finding(const KernelInfo& kernel) {
  KernelOutcome outcome = search(kernel, {.cases = 5000, .stop_at_first = true});
  REQUIRE(outcome.findings.size() == 1);
  return std::move(outcome.findings.front());
}

Case fully_connected(int64_t size) {
  Case test;
  set_geometry(test, {Op::fully_connected, 0, size, 1, size, size});
  return test;
}

TEST_CASE("a kernel takes over another's finding only if it has the fault, and only once") {
  // The first kernel with three faults has the first of the single ones.
  const KernelInfo single = Catalog().select({"planted/*"}).front();
  const Finding theirs = first_finding(single);
  REQUIRE(theirs.diagnosis.cause);
  const KnownSet none({}, "");

  Worker faulty(planted("three-faults/0"), std::nullopt);
  Triage triage(faulty, none, nullptr);
  const Finding* own = triage.take_over(theirs, 7);
  REQUIRE(own != nullptr);
  CHECK(own->test == theirs.test);
  CHECK(own->diagnosis.cause == theirs.diagnosis.cause);
  CHECK(own->cases_until_found == 7);
  CHECK_FALSE(own->diagnosis.vanishes_with.empty());
  CHECK(triage.take_over(theirs, 8) == nullptr);

  Worker right(planted("control/plain"), std::nullopt);
  Triage control(right, none, nullptr);
  CHECK(control.take_over(theirs, 7) == nullptr);
  CHECK(control.take_findings().empty());
}

TEST_CASE("a search tries what the plugin's other kernels have posted, and nothing else") {
  const KernelInfo kernel = planted("unwritten-outputs/output-padding-rows");
  KernelInfo sibling = kernel;
  sibling.name = "sibling";
  KernelInfo stranger = sibling;
  stranger.launch.plugin = "another.so";
  const Finding finding = first_finding(kernel);
  for (const KernelInfo& poster : {sibling, stranger, kernel}) {
    FindingBoard board;
    board.post(poster, finding);
    const SearchOptions options{.cases = 1};
    KernelSearch running(kernel, options, {.findings = &board});
    while (running.step()) {
    }
    const bool is_sibling = poster.name == sibling.name && poster.launch.plugin != "another.so";
    CHECK(running.finish().findings.size() == (is_sibling ? 1 : 0));
  }
}

TEST_CASE("a search that is over still tries a late finding") {
  const KernelInfo kernel = planted("unwritten-outputs/output-padding-rows");
  KernelInfo sibling = kernel;
  sibling.name = "sibling";
  FindingBoard board;
  const SearchOptions options{.cases = 1};
  KernelSearch running(kernel, options, {.findings = &board});
  while (running.step()) {
  }
  board.post(sibling, first_finding(kernel));
  CHECK_FALSE(running.step());
  CHECK(running.finish().findings.size() == 1);
}

TEST_CASE("a search follows up what a diagnosis meets, unless that is outside its condition") {
  const KernelInfo kernel = planted("three-faults/null-within-overrun");
  const auto kinds_found = [&](int64_t cases, const std::string& where) {
    const KernelOutcome outcome =
        search(kernel, {.cases = cases, .where = Condition::parse(where)});
    std::set<Kind> kinds;
    for (const Finding& finding : outcome.findings) kinds.insert(finding.failure.kind);
    return kinds;
  };
  const std::string mismatches = "op == fully_connected and batch == 2 and depth <= 4";
  const std::string overruns =
      "op == fully_connected and depth > 4 and group_outputs == 1 and rank == 0";
  // One case fails in one way, so the other kinds were met by the way.
  CHECK(kinds_found(1, mismatches + " or " + overruns).size() > 1);
  CHECK(kinds_found(20, mismatches) == std::set{Kind::mismatch});
}

TEST_CASE("a case whose weights are repaired for another kernel loses its fitted tolerance") {
  Finding theirs{fully_connected(16)};
  Case& test = theirs.test;
  Random random(1);
  std::generate_n(std::back_inserter(test.input().data), 256,
                  [&] { return random.between(200, 255); });
  test.weights.data.assign(256, 127);
  fit_output(test, reference_of(test), false);
  Worker right(planted("control/any-pair"), std::nullopt);
  const KnownSet none({}, "");
  Triage triage(right, none, nullptr);
  CHECK(triage.take_over(theirs, 1) == nullptr);
  CHECK(right.time_inside().count() > 0);
  CHECK(triage.take_findings().empty());
}

TEST_CASE("a path weighs less for each kernel of the same plugin that has it") {
  KernelInfo kernel = planted("control/plain");
  PathCensus census;
  PathWeights weights;
  for (const char* name : {"a", "b", "b", "c", "d"}) {
    kernel.name = name;
    weights = census.weigh(kernel, {"fallback", name});
  }
  CHECK(weights == PathWeights{{"fallback", 0.5}, {"d", 1}});
  kernel.launch.plugin = "another.so";
  CHECK(census.weigh(kernel, {"fallback"}).at("fallback") == 1);
}

TEST_CASE("a failure is expected of outlines like a finding, until too many of them pass") {
  const KernelInfo kernel = planted("padding-value/zero-in-3d");
  const Finding finding = first_finding(kernel);
  Worker worker(kernel, std::nullopt);
  const KnownSet none({}, "");
  Triage triage(worker, none, nullptr);
  const Subject like(worker.kernel(), finding.test, finding.path, nullptr);
  CHECK_FALSE(triage.expects_failure(like));
  REQUIRE(triage.take_over(finding, 1) != nullptr);
  CHECK(triage.expects_failure(like));
  const Case unlike = fully_connected(2);
  CHECK_FALSE(triage.expects_failure({worker.kernel(), unlike, finding.path, nullptr}));

  const std::optional<Trial> surprise = Trial::of(worker, finding.test);
  for (int i = 0; i < 5 && surprise; ++i) {
    CHECK(triage.would_learn_from_pass(*surprise));
    triage.learn_from_pass(*surprise);
  }
  CHECK_FALSE(triage.expects_failure(like));
}

TEST_CASE("a crash keeps no more of a path's cases from running than have run") {
  Tally tally;
  tally.paths = {{"common", 10'000}};
  Detours detours;
  for (int i = 0; i < 1000; ++i) {
    if (detours.has_had_enough("rare", tally)) {
      ++tally.paths["rare"];
    } else {
      detours.count("rare");
    }
  }
  CHECK(tally.paths["rare"] == 495);
  CHECK_FALSE(detours.has_had_enough("common", tally));
}

TEST_CASE("a kernel that does not survive the overlap of its threads passes with a warning") {
  const auto warnings_of = [](const std::string& control) {
    const KernelOutcome outcome = search(planted("control/" + control), {.cases = 200});
    CHECK(outcome.status() == Status::passed);
    return std::ranges::count_if(outcome.warnings, [](const std::string& warning) {
      return warning.starts_with("races may have been missed");
    });
  };
  CHECK(warnings_of("threads-block-signals") == 1);
  CHECK(warnings_of("own-scratch") == 0);
}

TEST_CASE("a lost runner ends a timed search, and its findings are still reported") {
  KernelInfo kernel = Catalog().select({"planted/*"}).front();
  // It passes on so many requests, and cannot start again.
  const testing::Scratch scratch;
  kernel.launch.runner = "mkdir " + shell_quote((scratch / "once").string()) +
                         " 2>/dev/null && dd bs=1M count=10000 status=none |";
  size_t findings = 0;
  const auto count = [&](const KernelOutcome& outcome) { findings += outcome.findings.size(); };
  CHECK_THROWS_AS(search_all({kernel}, {.time = std::chrono::hours(1)}, count), LostConnection);
  CHECK(findings > 0);
}

TEST_CASE("a runner that stalls without closing the connection is lost") {
  Connection connection(
      {.worker = "worker", .plugin = "plugin", .runner = "cat 3>&1 >/dev/null #"});
  MessageWriter request;
  CHECK_THROWS_AS(connection.exchange(request, Duration(20)), LostConnection);
}

}  // namespace
}  // namespace quantcheck
