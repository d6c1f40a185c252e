// These tests cover the scheduler, and what kernels that are searched together do for each other.
#include "properties/search/search.h"

#include <algorithm>

#include "cmake/tests/testing.h"
#include "properties/search/scheduler.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

KernelInfo planted(const std::string& name) {
  return Catalog().select({"planted/" + name}).front();
}

Source with_share(const double& share, bool is_for_each_area = false) {
  Source source{.share = [&] { return share; }};
  if (is_for_each_area) source.areas = [] { return 2; };
  return source;
}

TEST_CASE("sources get their shares of the cost, whatever their cases cost") {
  const std::array shares{3.0, 1.0};
  const std::array sources{with_share(shares[0], true), with_share(shares[1])};
  const std::array costs{0.001, 0.05, 0.002};
  std::array<double, 3> spent{};
  Scheduler scheduler;
  scheduler.read_shares(sources);
  for (int i = 0; i < 20'000; ++i) {
    const Scheduler::Turn turn = scheduler.next();
    const size_t account = 2 * turn.source + turn.area;
    scheduler.settle(turn, costs[account]);
    spent[account] += costs[account];
  }
  CHECK(spent[0] == doctest::Approx(spent[1]).epsilon(0.02));
  CHECK(spent[0] + spent[1] == doctest::Approx(3 * spent[2]).epsilon(0.02));
}

TEST_CASE("an area's part of its source's share follows its weight, as that changes") {
  const double share = 1;
  std::array weights{1.0, 3.0};
  std::array sources{with_share(share, true)};
  sources[0].weight = [&](size_t area) { return weights[area]; };
  Scheduler scheduler;
  const auto turns_of_second = [&] {
    scheduler.read_shares(sources);
    size_t count = 0;
    for (int i = 0; i < 400; ++i) count += scheduler.next().area;
    return count;
  };
  CHECK(turns_of_second() == doctest::Approx(300).epsilon(0.02));
  weights = {7, 1};
  CHECK(turns_of_second() == doctest::Approx(50).epsilon(0.05));
}

TEST_CASE("a source that opens late takes only its share from then on") {
  std::array shares{1.0, 0.0};
  const std::array sources{with_share(shares[0]), with_share(shares[1])};
  Scheduler scheduler;
  const auto turns_of_second = [&](int turns) {
    size_t count = 0;
    scheduler.read_shares(sources);
    for (int i = 0; i < turns; ++i) count += scheduler.next().source;
    return count;
  };
  CHECK(turns_of_second(1000) == 0);
  shares[1] = 1;
  CHECK(turns_of_second(100) == doctest::Approx(50).epsilon(0.05));
}

TEST_CASE(
    "a fault is one file, which names the kernels that have it, and a second seed adds none") {
  const testing::Scratch scratch;
  std::vector kernels(3, planted("unwritten-outputs/output-padding-rows"));
  kernels[1].name = "planted/sibling";
  kernels[2] = planted("control/plain");
  for (const uint64_t seed : {1, 2}) {
    // The corpus's case is enough for the second run.
    const Report run = search(kernels, {.seed = seed,
                                        .cases = seed == 1 ? 2000 : 1,
                                        .stored = read_corpus(scratch / "corpus").findings,
                                        .folders = {scratch / "corpus"}});
    CHECK(run.count_faults() == 1);
    CHECK(run.kernels[0].findings.at(0).file == run.kernels[1].findings.at(0).file);
    CHECK(run.kernels[2].status() == Status::passed);
    const std::vector<SavedCase> files = read_corpus(scratch / "corpus").findings;
    REQUIRE(files.size() == 1);
    for (size_t i = 0; i < kernels.size(); ++i)
      CHECK(names_kernel(files[0].file, kernels[i].name) == (i < 2));
  }
}

TEST_CASE("a search follows up what a diagnosis meets, unless that is outside its condition") {
  const KernelInfo kernel = planted("three-faults/null-within-overrun");
  const auto kinds_found = [&](uint64_t seed, int64_t cases, const std::string& where) {
    const Report run = search(
        {kernel}, {.seed = seed, .cases = cases, .settings = {.where = Condition::parse(where)}});
    std::set<Kind> kinds;
    for (const Finding& finding : run.kernels.front().findings) kinds.insert(finding.kind);
    return kinds;
  };
  const std::string mismatches =
      "op == fully_connected and rank == 0 and batch == 2 and depth <= 4 and output_type == s32";
  // These cases are rare in a search, but the diagnosis tries one as a neighbour of the shrunk
  // case.
  const std::string overruns =
      "op == fully_connected and batch == 2 and depth == 5 and output_bytes == 8 and threads == 1 "
      "and bias == none";
  // One case fails in one way, so any other kind was met during the diagnosis.
  CHECK(std::ranges::all_of(std::array{1, 2, 3}, [&](uint64_t seed) {
    return kinds_found(seed, 1, mismatches + " or " + overruns).size() > 1;
  }));
  CHECK(kinds_found(1, 20, mismatches) == std::set{Kind::mismatch});
}

TEST_CASE("a failure shrinks only to cases that meet the search's condition") {
  const Settings settings{.where = Condition::parse("op == fully_connected and depth > 8")};
  const Report run = search({planted("dropped-tail/last-of-4n-plus-3")},
                            {.cases = 200, .settings = settings, .stops_at_first = true});
  const std::string& shrunk = run.kernels.front().findings.at(0).case_text;
  const std::string start = "fully_connected: u8[1x";
  REQUIRE_MESSAGE(shrunk.starts_with(start), shrunk);
  CHECK(std::stoi(shrunk.substr(start.size())) > 8);
}

TEST_CASE("a kernel that does not survive the overlap of its threads passes with a warning") {
  const auto warnings_of = [](const std::string& control) {
    const KernelReport kernel =
        search({planted("control/" + control)}, {.cases = 200}).kernels.front();
    CHECK(kernel.status() == Status::passed);
    return std::ranges::count_if(kernel.warnings, [](const std::string& warning) {
      return warning.starts_with("races may have been missed");
    });
  };
  CHECK(warnings_of("threads-block-signals") == 1);
  CHECK(warnings_of("own-scratch") == 0);
}

TEST_CASE("a lost runner ends a timed search, and its findings are still reported") {
  KernelInfo kernel = Catalog().select({"planted/*"}).front();
  // The runner passes on 10,000 requests, and cannot start a second time.
  const testing::Scratch scratch;
  kernel.launch.runner = "mkdir " + shell_quote((scratch / "once").string()) +
                         " 2>/dev/null && dd bs=1M count=10000 status=none |";
  const Report run = search({kernel}, {.time = std::chrono::hours(1)});
  CHECK(run.errors.size() == 1);
  CHECK(run.count_faults() > 0);
}

TEST_CASE("a runner that stalls without closing the connection is lost") {
  Connection connection(
      {.worker = "worker", .plugin = "plugin", .runner = "cat 3>&1 >/dev/null #"});
  MessageWriter request;
  CHECK_THROWS_AS(connection.exchange(request, Duration(20)), LostConnection);
}

}  // namespace
}  // namespace quantcheck
