// Telling one fault from another, and what that may cost.
#include "properties/triage/triage.h"

#include "cmake/testing.h"
#include "oracle/geometry.h"
#include "worker/catalog.h"
#include "properties/replay.h"
#include "properties/same_fault.h"

namespace quantcheck {
namespace {

KernelInfo planted_kernel(const std::string& name) {
  return Catalog().select({"planted/" + name}).front();
}

Case of_ones(const Geometry& geometry, int64_t threads = 1) {
  Case test;
  set_geometry(test, geometry);
  test.threads = threads;
  test.input().data.assign(element_count(test.input().shape), 1);
  test.weights.data.assign(element_count(test.weights.shape), 1);
  return test;
}

Case square(int64_t size, int64_t threads = 1) {
  return of_ones({Op::fully_connected, 0, size, 1, size, size}, threads);
}

std::vector<Finding> findings_of(const std::string& kernel, const std::vector<Case>& failing,
                                 Haste haste) {
  Worker worker(planted_kernel(kernel), std::nullopt);
  const KnownSet none({}, "");
  Triage triage(worker, none, nullptr);
  for (const Case& test : failing) {
    const std::optional<Result> result = Experiments(worker, none).run(test);
    REQUIRE((result && result->verdict.failure));
    if (result) triage.add(*result, 1, haste);
  }
  return triage.take_findings();
}

TEST_CASE("alike failures on one path are let go only once that path has had its time") {
  const std::vector cases{square(2), square(3), square(4)};
  CHECK(findings_of("three-faults/alike", cases, Haste::brief).size() == 3);
  CHECK(findings_of("three-faults/alike", cases, Haste::only_if_apart).size() == 1);
}

TEST_CASE("a failure that needs threads is not let go for a finding that does not") {
  const std::vector<Finding> findings =
      findings_of("three-faults/one-with-threads", {square(2), square(29, 2), square(23, 2)},
                  Haste::only_if_apart);
  REQUIRE(findings.size() == 2);
  CHECK(findings.back().test.threads == 2);
}

TEST_CASE("a finding with no cause does not take in a fault that borders on it") {
  const Case wide = of_ones({Op::fully_connected, 0, 2, 1, 1, 2});
  const Case deep = of_ones({Op::fully_connected, 0, 2, 1, 2, 1});
  const std::vector<Finding> findings =
      findings_of("three-faults/side-by-side", {wide, deep}, Haste::none);
  REQUIRE(findings.size() == 2);
  CHECK_FALSE(findings.front().diagnosis.cause);
  CHECK(geometry_of(findings.back().test).group_inputs == 2);
}

TEST_CASE("in a hurry, a failure with a finding's needs is still shrunk if it needs more") {
  const Case strided = of_ones({.rank = 1, .group_outputs = 5, .axes = {Axis{{.stride = 3}, 7}}});
  const Case wide = of_ones({Op::fully_connected, 0, 2, 1, 1, 2});
  const std::vector<Finding> findings =
      findings_of("three-faults/side-by-side", {wide, strided}, Haste::only_if_apart);
  REQUIRE(findings.size() == 2);
  CHECK(findings.back().test.op == Op::conv);
}

TEST_CASE("a failure that there is no time to study is reported as it is, with no cause") {
  Worker worker(planted_kernel("three-faults/one-symptom"), std::nullopt);
  const KnownSet none({}, "");
  Triage triage(worker, none, nullptr);
  triage.limit_stages_to(Duration(0));
  const Case test = of_ones({Op::fully_connected, 0, 1, 1, 9, 9}, 2);
  const std::optional<Result> result = Experiments(worker, none).run(test);
  const Finding* finding = result ? triage.add(*result, 1) : nullptr;
  REQUIRE(finding != nullptr);
  CHECK(finding->test == test);
  CHECK_FALSE(finding->diagnosis.cause);
}

TEST_CASE("two faults with one cause stay apart if they need different things") {
  const std::vector<Finding> findings =
      findings_of("three-faults/one-symptom", {square(3), square(1, 2)}, Haste::none);
  REQUIRE(findings.size() == 2);
  for (const Finding& finding : findings)
    CHECK(finding.diagnosis.cause == Cause::accumulator_offset);
}

TEST_CASE("two overruns of one buffer are one fault only if they need much the same") {
  const auto overrun = [](const Geometry& geometry) {
    return Finding{.test = of_ones(geometry),
                   .failure = {Kind::out_of_bounds, Property::stays_in_bounds, "", "after input"},
                   .condition = "true"};
  };
  const Finding deep = overrun({.rank = 1, .group_inputs = 513});
  const Finding deep_and_wide =
      overrun({.rank = 1, .batch = 2, .group_inputs = 513, .group_outputs = 9});
  const Finding padded =
      overrun({.rank = 1, .group_outputs = 64, .axes = {Axis{{.pad_end = 4}, 7, 5}}});
  CHECK(is_same_fault({}, deep, deep_and_wide));
  CHECK_FALSE(is_same_fault({}, deep, padded));
}

TEST_CASE("a null pointer is another fault than the overrun whose condition it meets") {
  const std::vector<Finding> findings = findings_of("three-faults/null-within-overrun",
                                                    {square(5), square(23)}, Haste::only_if_apart);
  REQUIRE(findings.size() == 2);
  CHECK(findings.front().failure.kind == Kind::out_of_bounds);
  CHECK(findings.back().failure.kind == Kind::crash);
  CHECK(findings.back().failure.detail.ends_with("follows a null pointer"));
}

TEST_CASE("an access far from any buffer shrinks to an overrun, and an abort does not") {
  const std::vector<Finding> far =
      findings_of("three-faults/far-overrun", {square(20)}, Haste::none);
  REQUIRE(far.size() == 1);
  CHECK(far.front().failure.site == "before input");
  CHECK(geometry_of(far.front().test).batch == 2);
  const std::vector<Finding> aborts =
      findings_of("three-faults/far-overrun", {square(29)}, Haste::none);
  REQUIRE(aborts.size() == 1);
  CHECK(aborts.front().failure.kind == Kind::crash);
}

TEST_CASE("in a hurry, two alike crashes in large layers are enough for a path") {
  const std::vector cases{of_ones({Op::fully_connected, 0, 1, 1, 40'001, 1}),
                          of_ones({Op::fully_connected, 0, 1, 1, 1, 40'001}),
                          of_ones({.rank = 1, .axes = {Axis{{.stride = 3}, 40'001}}})};
  CHECK(findings_of("three-faults/large-layers", cases, Haste::none).size() == 3);
  CHECK(findings_of("three-faults/large-layers", cases, Haste::brief).size() == 2);
}

TEST_CASE("many findings of one kind leave room for the first of another") {
  Worker worker(planted_kernel("three-faults/null-within-overrun"), std::nullopt);
  const KnownSet none({}, "");
  Triage triage(worker, none, nullptr);
  const auto becomes_a_finding = [&](const Case& test) {
    const std::optional<Result> result = Experiments(worker, none).run(test);
    return result && triage.add(*result, 1) != nullptr;
  };
  while (!triage.is_full()) REQUIRE(triage.adopt(square(2)) != nullptr);
  CHECK(becomes_a_finding(square(5)));
}

TEST_CASE("a failure of another kind that a diagnosis meets is handed on, once") {
  Worker worker(planted_kernel("three-faults/null-within-overrun"), std::nullopt);
  const KnownSet none({}, "");
  Triage triage(worker, none, nullptr);
  std::vector<Kind> kinds;
  for (auto next = Experiments(worker, none).run(square(2)); next; next = triage.take_lead()) {
    const Finding* finding = triage.add(*next, 1);
    REQUIRE(finding != nullptr);
    kinds.push_back(finding->failure.kind);
  }
  CHECK(kinds == std::vector{Kind::mismatch, Kind::out_of_bounds});
}

TEST_CASE("an adopted finding keeps the cause named earlier only if that predicts its outputs") {
  Worker worker(planted_kernel("three-faults/one-symptom"), std::nullopt);
  const KnownSet none({}, "");
  Triage triage(worker, none, nullptr);
  for (const Cause earlier : {Cause::accumulator_offset, Cause::halved_weights}) {
    const Finding* finding = triage.adopt(square(3), earlier);
    REQUIRE(finding != nullptr);
    CHECK(finding->diagnosis.cause == Cause::accumulator_offset);
  }
}

TEST_CASE("a hang is taken over from another kernel after one full wait") {
  Worker worker(planted_kernel("abort/hangs-on-idle-threads"), Duration(50));
  const KnownSet none({}, "");
  Triage triage(worker, none, nullptr);
  const Finding theirs{.test = of_ones({.rank = 1}, 4),
                       .failure = {Kind::timeout, Property::completes}};
  const Finding* own = triage.take_over(theirs, 1);
  REQUIRE(own != nullptr);
  CHECK(own->failure.kind == Kind::timeout);
  CHECK(worker.hangs() == 1);
}

TEST_CASE("only a large case gets longer, and only if the user has set no timeout") {
  const Failure timeout{Kind::timeout, Property::completes};
  Worker worker(planted_kernel("control/plain"), std::nullopt);
  CHECK(check_if_only_slow(worker, square(40), timeout));
  CHECK_FALSE(worker.timeout());
  CHECK_FALSE(check_if_only_slow(worker, square(4), timeout));
  CHECK_FALSE(check_if_only_slow(worker, square(40), {Kind::crash, Property::completes}));
  const ScopedTimeout users(worker, Duration(9000));
  CHECK_FALSE(check_if_only_slow(worker, square(40), timeout));
}

TEST_CASE("a case that is only slow is no finding, though it hangs a related kernel") {
  Worker worker(planted_kernel("control/slow-to-start"), std::nullopt);
  const KnownSet none({}, "");
  Triage triage(worker, none, nullptr);
  const Finding theirs{.test = square(41), .failure = {Kind::timeout, Property::completes}};
  CHECK(triage.take_over(theirs, 1) == nullptr);
  CHECK(triage.only_slow() == 1);
  CHECK(triage.take_findings().empty());
}

TEST_CASE("a case that is only slow replays as a pass with a warning") {
  Worker worker(planted_kernel("control/slow-to-start"), std::nullopt);
  KernelOutcome outcome;
  CHECK(replay(worker, {"slow.json", {square(41)}}, {}, outcome).state == Replay::State::passed);
  CHECK(outcome.warnings == std::vector<std::string>{"slow.json finished only after the timeout"});
}

TEST_CASE("the timeout allows for threads that are woken for each of many groups") {
  const Worker worker(planted_kernel("control/plain"), std::nullopt);
  const Geometry depthwise{.rank = 1, .groups = 20'000};
  CHECK(worker.timeout_for(of_ones(depthwise)) < Duration(5100));
  CHECK(worker.timeout_for(of_ones(depthwise, 32)) > Duration(30'000));
}

TEST_CASE("a model that predicts only empty sums is no cause") {
  // Were the end padding used at the beginning, this one window would be empty too.
  const Case test = of_ones({.rank = 1, .axes = {Axis{{.stride = 2, .pad_end = 1}}}});
  const std::vector<Finding> findings =
      findings_of("unmodelled/whole-sum-lost", {test}, Haste::none);
  REQUIRE(findings.size() == 1);
  CHECK_FALSE(findings.front().diagnosis.cause);
}

TEST_CASE("experiments end after as many hangs as they may have") {
  Worker worker(planted_kernel("abort/hangs-on-idle-threads"), Duration(50));
  const KnownSet none({}, "");
  Experiments experiments(worker, none);
  experiments.stop_after_hangs(2);
  for (int i = 0; i < 5; ++i)
    CHECK(experiments.run(of_ones({.rank = 1}, 4)).has_value() == (i < 2));
  CHECK(worker.hangs() == 2);
}

TEST_CASE("overruns of the input and of the output are unlike, and a plain crash is like both") {
  const Failure load{Kind::out_of_bounds, Property::stays_in_bounds, "", "after input"};
  const Failure store{Kind::out_of_bounds, Property::stays_in_bounds, "", "after output"};
  const Failure crash{Kind::crash, Property::completes};
  CHECK_FALSE(is_same_family(load, store));
  CHECK_FALSE(is_same_family(store, load));
  CHECK(is_same_family(load, crash));
  CHECK(is_same_family(crash, store));
}

TEST_CASE("a hang and a memory hog are one kind of failure, and another than a crash") {
  const Failure hog{Kind::crash, Property::completes, "", "memory"};
  CHECK(is_same_failure(hog, {Kind::timeout, Property::completes}));
  CHECK_FALSE(is_same_family(hog, {Kind::crash, Property::completes}));
}

}  // namespace
}  // namespace quantcheck
