// Triage must tell one bug from another, and say only what is true of each.
#include "properties/triage/triage.h"

#include "cmake/tests/testing.h"
#include "generators/edits/edits.h"
#include "generators/values/fill.h"
#include "oracle/operator.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

Case of_ones(const Geometry& geometry, int64_t threads = 1) {
  Case test;
  set_geometry(test, geometry);
  test.threads = threads;
  test.input().data.assign(element_count(test.input().shape), 1);
  test.weights.data.assign(element_count(test.weights.shape), 1);
  return test;
}

Case matrix(int64_t rows, int64_t depth, int64_t outputs, int64_t threads = 1) {
  return of_ones({Op::fully_connected, 0, rows, 1, depth, outputs}, threads);
}

Case square(int64_t size, int64_t threads = 1) { return matrix(size, size, size, threads); }

struct Triaged {
  Triaged(const std::string& kernel, const std::vector<Case>& failing, bool follows_leads = false,
          Budget given = {})
      : harness(Catalog().select({"planted/" + kernel}).front(), settings),
        budget(given),
        triage(harness, budget, follows_leads) {
    for (const Case& test : failing) add(test);
    triage.conclude();
  }

  Result run(const Case& test) { return harness.run(Trial::of(harness.worker(), test).value()); }
  void add(const Case& failing) {
    const Result result = run(failing);
    REQUIRE(result.verdict.failure);
    triage.add(result);
    triage.triage_waiting(100);
  }

  size_t size() { return triage.faults().size(); }
  Finding operator[](size_t i) { return finding_of(triage.faults().at(i)); }
  const Case& shrunk(size_t i) { return triage.faults().at(i).reproducer.test(); }

  Settings settings;
  Harness harness;
  Budget budget;
  Triage triage;
};

TEST_CASE("a condition is printed only if most shapes inside it fail, and far fewer outside") {
  const auto separates = [](TestedCondition::Side inside, TestedCondition::Side outside) {
    return TestedCondition{"true", Condition::parse("true"), inside, outside}.separates();
  };
  CHECK(separates({20, 20, 20}, {20, 2, 2}));
  CHECK(separates({20, 9, 17}, {20, 0, 0}));         // A clamp hides many of its wrong sums.
  CHECK_FALSE(separates({20, 11, 11}, {20, 0, 0}));  // The condition is twice too wide.
  CHECK_FALSE(separates({20, 20, 20}, {20, 18, 18}));
  CHECK_FALSE(separates({20, 20, 20}, {}));
  CHECK_FALSE(separates({2, 2, 2}, {20, 0, 0}));
}

TEST_CASE("failures on one path that differ in their cause are apart") {
  CHECK(Triaged("three-faults/alike", {square(2), square(3), square(4)}).size() == 3);
}

TEST_CASE("a failure that needs threads is not taken for a fault that does not") {
  Triaged found("three-faults/one-with-threads", {square(2), square(23, 2)});
  REQUIRE(found.size() == 2);
  CHECK(found.shrunk(1).threads == 2);
}

TEST_CASE("a fault with no cause loses no failure that borders on it") {
  Triaged found("three-faults/side-by-side",
                {matrix(2, 1, 2),
                 of_ones({.rank = 1, .group_outputs = 5, .axes = {Axis{{.stride = 3}, 7}}})});
  CHECK(found[0].cause.empty());
  CHECK(found.size() == 2);
}

TEST_CASE("a failure that there is no time to study is reported as it is, with no cause") {
  Triaged found("three-faults/one-symptom", {matrix(1, 9, 9, 2)}, false, {.stage_seconds = 0});
  CHECK(found.shrunk(0) == matrix(1, 9, 9, 2));
  CHECK(found[0].cause.empty());
  CHECK(found[0].passes_if.empty());
  CHECK(found[0].history == "shrinking ran out of time, and `shrink` can continue it");
}

TEST_CASE("a case so large that two runs of it use up a stage is still shrunk") {
  Case large = matrix(29, 2000, 2000);
  large.output.scale = 16;
  Triaged found("three-faults/one-with-threads", {large}, false,
                {.stage_seconds = 2 * modelled_seconds(large)});
  CHECK(found.shrunk(0).weights.shape == Shape{1, 1});
}

// In a tail of two channels, the tile's first channel is also the channel before.
TEST_CASE("a cause holds in a longer tail than that of the shrunk case") {
  for (const int64_t outputs : {6, 10, 14, 18}) {
    Case test = matrix(1, 1, outputs);
    test.weights.zero_point.assign(outputs, 0);
    test.weights.scale.clear();
    for (int64_t c = 1; c <= outputs; ++c) test.weights.scale.push_back(static_cast<float>(3 * c));
    CHECK(Triaged("three-faults/tail-shares-a-scale", {test})[0].explanation ==
          "output channel c uses the scale of the first channel of its tile of 4");
  }
}

TEST_CASE("two faults with one cause are both kept") {
  Triaged found("three-faults/one-symptom", {square(3), square(1, 2)});
  CHECK(found.size() == 2);
  CHECK(found[0].cause == "accumulator-offset");
}

TEST_CASE("a bug that needs rare data does not excuse what another bug's model cannot predict") {
  Case tie = matrix(1, 1, 1);
  tie.output.scale = 2;
  Triaged found("three-faults/within-an-offset", {matrix(2, 1, 1), tie, matrix(23, 1, 1)});
  REQUIRE(found.size() == 3);
  CHECK(found[0].cause == "accumulator-offset");
  CHECK(found[1].cause == "rounding");
  CHECK(found.shrunk(2).input().shape == Shape{23, 1});
}

TEST_CASE("a bug in the rounding does not take the cause from another bug") {
  CHECK(Triaged("three-faults/within-an-offset", {matrix(9, 1, 9)})[0].cause ==
        "accumulator-offset");
}

TEST_CASE("an error beyond the tolerance does not shrink to a misrounded tie") {
  Case test = matrix(23, 1, 1);
  test.output.scale = 2;
  Triaged found("three-faults/beside-a-tie", {test});
  CHECK(found.shrunk(0).input().shape == Shape{23, 1});
}

TEST_CASE("a case that shrinks to another bug gets a second turn") {
  Triaged found("three-faults/within-an-offset", {matrix(23, 1, 1)}, true);
  CHECK(found.shrunk(0).input().shape == Shape{2, 1});
  CHECK(std::ranges::any_of(found.triage.faults(), [](const Fault& fault) {
    return fault.reproducer.test().input().shape == Shape{23, 1};
  }));
}

TEST_CASE("a model that the shape as found refutes names no cause, but still tells bugs apart") {
  const Case with_two_bugs = matrix(23, 1, 9);
  Triaged found("three-faults/within-an-offset", {with_two_bugs});
  CHECK(found[0].cause.empty());
  const auto is_predicted = [&](const Case& test) {
    return found.triage.faults().at(0).diagnosis.predicts(found.run(test),
                                                          found.harness.contract().accuracy);
  };
  CHECK(is_predicted(matrix(3, 1, 1)));
  CHECK_FALSE(is_predicted(with_two_bugs));
}

TEST_CASE("a wider scope does not cost a finding the failures that its condition had") {
  // The kernel fails in two places, and a condition that is learnt afresh has only the first.
  Triaged found("three-faults/one-symptom", {square(3)});
  Fault& fault = found.triage.faults().at(0);
  const std::string first = found[0].condition;
  const std::string both =
      "(" + first + ") or (op == fully_connected and rows == 1 and threads > 1)";
  fault.diagnosis.condition = TestedCondition{both, Condition::parse(both)};
  const Condition too_narrow = Condition::parse(first + " and threads > 4");
  fault.key.scope = too_narrow;
  found.add(square(3));
  REQUIRE(found.size() == 1);
  CHECK(fault.key.scope.value_or(too_narrow).text() != too_narrow.text());
  CHECK(found[0].condition == both);
}

bool have_one_key(const CaseFile& a, const CaseFile& b) {
  const bool answer = are_duplicates(a, key_of(a), b, key_of(b));
  CHECK(answer == are_duplicates(b, key_of(b), a, key_of(a)));
  return answer;
}

CaseFile overrun_at(int64_t depth, const char* condition) {
  return {matrix(1, depth, 1),
          {},
          {{.kernel = "lib/a",
            .kind = "out_of_bounds",
            .path = "avx2",
            .condition = condition,
            .site = "after input",
            .access = Access::read}}};
}

TEST_CASE("two findings are duplicates if each one's reproducer lies in the other's scope") {
  CHECK(have_one_key(overrun_at(3, "depth % 8 == 3"), overrun_at(11, "depth % 8 == 3")));
  CHECK_FALSE(have_one_key(overrun_at(3, "depth % 8 == 3"), overrun_at(5, "depth % 8 == 5")));
  CHECK_FALSE(have_one_key(overrun_at(3, "depth % 2 == 1"), overrun_at(5, "depth % 8 == 5")));
  // With no condition, the scope is the reproducer's shape.
  CHECK(have_one_key(overrun_at(3, ""), overrun_at(3, "depth % 8 == 3")));
  CHECK_FALSE(have_one_key(overrun_at(3, ""), overrun_at(11, "depth % 8 == 3")));
  CHECK_FALSE(have_one_key(overrun_at(3, "true"), overrun_at(11, "not a condition (")));
}

TEST_CASE("any other part of the key keeps two findings apart") {
  const CaseFile first = overrun_at(3, "depth % 8 == 3");
  const auto with = [&](const std::function<void(FindingRecord&)>& edit) {
    CaseFile other = first;
    edit(other.finding.value());
    return have_one_key(first, other);
  };
  CHECK_FALSE(with([](FindingRecord& r) { r.kind = "crash"; }));
  CHECK_FALSE(with([](FindingRecord& r) { r.site = "after output"; }));
  CHECK_FALSE(with([](FindingRecord& r) { r.access = Access::write; }));
  CHECK_FALSE(with([](FindingRecord& r) { r.cause = "bias"; }));
  CHECK_FALSE(with([](FindingRecord& r) { r.rate = 0.1; }));
  CHECK_FALSE(with([](FindingRecord& r) { r.reproducible = false; }));
}

TEST_CASE("another kernel's finding needs the same condition, under its own name for the path") {
  const CaseFile first = overrun_at(3, "path == avx2 and depth % 8 == 3");
  CaseFile other = overrun_at(3, "path == sse and depth % 8 == 3");
  FindingRecord& record = other.finding.value();
  record.kernel = "lib/b";
  record.path = "sse";
  CHECK(have_one_key(first, other));
  record.condition = "path == sse and depth % 2 == 1";
  CHECK_FALSE(have_one_key(first, other));
}

TEST_CASE("one pass does not clear a finding with threads") {
  const auto tries = [](int64_t threads, std::optional<FindingRecord> finding) {
    return setup_of({square(2, threads), {}, std::move(finding)}).tries;
  };
  CHECK(tries(2, FindingRecord{}) == 20);
  CHECK(tries(1, FindingRecord{}) == 1);
  CHECK(tries(2, std::nullopt) == 1);
}

TEST_CASE("a failure that there was no time to try is not said to need what ran before it") {
  Triaged found("three-faults/one-symptom", {square(3)});
  Fault& fault = found.triage.faults().at(0);
  Result failed = fault.reproducer.result;
  failed.history = {{std::make_shared<Case>(square(1)), 2}};
  fault.reproducer = unrepeated(failed, false);
  CHECK(found[0].history.starts_with(
      "seen, with no time to try it again; came after 2 earlier runs"));
}

TEST_CASE("a failure too rare for a stage to wait for gets no experiments") {
  const Settings settings;
  Harness harness(Catalog().select({"planted/control/plain"}).front(), settings);
  const Budget budget;
  Experiments experiments(harness, budget, Failure{});
  experiments.setup.tries = 50;
  CHECK(experiments.run(square(2)).value().tries == 50);
  experiments.setup.tries = 500'000;
  CHECK_FALSE(experiments.run(square(2)));
}

TEST_CASE("a failure within a history is not the case's own, even if that step is the same case") {
  const Settings settings;
  Harness harness(Catalog().select({"planted/three-faults/second-run"}).front(), settings);
  const Trial trial = Trial::of(harness.worker(), square(2)).value();
  const auto after = [](int64_t runs) {
    return Setup{{{std::make_shared<Case>(square(2)), runs}}};
  };
  // The harness reports the step's failure all the same.
  const Failure failure = harness.run(trial, after(5)).verdict.failure.value();
  const Budget budget;
  Experiments experiments(harness, budget, failure);
  CHECK(experiments.shown_afresh(trial, after(1)));
  CHECK_FALSE(experiments.shown_afresh(trial, after(5)));
}

TEST_CASE("a null pointer is another fault than the overrun whose condition it meets") {
  Triaged found("three-faults/null-within-overrun", {square(5), square(23)});
  REQUIRE(found.size() == 2);
  CHECK(found[0].kind == Kind::out_of_bounds);
  CHECK(testing::contains(found[1].failure, "follows a null pointer in "));
  CHECK(testing::contains(found[1].failure, " at planted.so+"));
}

TEST_CASE("an overrun of the output does not hide one of the kernel's scratch") {
  Triaged found("library-0/sse",
                {of_ones({.op = Op::conv_transpose, .rank = 1, .group_outputs = 7})});
  REQUIRE(found.size() == 2);
  CHECK(std::set{found[0].site, found[1].site} ==
        std::set<std::string>{"after output", "after heap block"});
}

TEST_CASE("an access far from any buffer shrinks to an overrun, and an abort does not") {
  Triaged far("three-faults/far-overrun", {square(20)});
  CHECK(far[0].site == "before input");
  CHECK(geometry_of(far.shrunk(0)).batch == 2);
  CHECK(Triaged("three-faults/far-overrun", {square(29)})[0].kind == Kind::crash);
}

TEST_CASE("a failure of another kind that a diagnosis meets is followed up") {
  Triaged found("three-faults/null-within-overrun", {square(2)}, true);
  CHECK(found[0].kind == Kind::mismatch);
  CHECK(found[1].kind == Kind::out_of_bounds);
}

TEST_CASE("a change that lands in another fault is not listed as a pass") {
  // Two, three and four rows each have a bug.
  const Finding finding = Triaged("three-faults/alike", {square(2), square(3)})[1];
  const auto rows = std::ranges::find_if(
      finding.passes_if, [](const std::string& line) { return line.starts_with("rows = "); });
  REQUIRE(rows != finding.passes_if.end());
  for (const char* failing : {" 2 ", " 4 "})
    CHECK_MESSAGE(!testing::contains(*rows + " ", failing), *rows);
}

TEST_CASE("padding that an unshrunk failure does not need has no say in its cause") {
  const CaseFile file = parse_case(
      R"({"format": 1, "op": "max_pool", "kernel_shape": [5, 5], "pads_begin": [2, 2],
          "pads_end": [2, 2], "output": {"dtype": "s8", "scale": 1},
          "input": {"dtype": "s8", "shape": [1, 2, 1, 2], "scale": 1, "data": [-5, 7, -9, 3]}})",
      "pool.json");
  Triaged pool("three-faults/like-padding", {});
  const Fault fault = examine(pool.harness, pool.run(file.test), file);
  CHECK(finding_of(fault).cause == "clamp");
  CHECK(fault.reproducer.test() == file.test);
}

TEST_CASE("a model that predicts only empty sums is no cause") {
  // Were the end padding used at the beginning, this one window would be empty too.
  CHECK(Triaged("unmodelled/whole-sum-lost",
                {of_ones({.rank = 1, .axes = {Axis{{.stride = 2, .pad_end = 1}}}})})[0]
            .cause.empty());
}

TEST_CASE("outputs that copy the fill from past the input are not called unwritten") {
  const Finding finding = Triaged("three-faults/copies-its-slack", {matrix(1, 1, 1)})[0];
  CHECK(finding.cause != "unwritten-outputs");
  CHECK(finding.property != Property::every_output_written);
}

// The bug needs (rows - 1) * depth > 32767, which no condition can say exactly. So the samples next
// to that bound sometimes add a term, which leaves a later failure out.
TEST_CASE("an offset that wraps is mostly one fault, whose condition is a product") {
  int exact = 0;
  for (const int64_t depth : {100, 120, 140, 160, 180}) {
    Triaged found("library-0/sse/row-offset-in-int16",
                  {matrix(36'000 / depth, depth, 1), matrix(3, 20'000, 1), matrix(20'000, 2, 1)});
    CHECK(found.size() <= 2);
    CHECK_MESSAGE(testing::contains(found[0].condition, "_bytes >= 3"), found[0].condition);
    exact += found.size() == 1 && testing::contains(found[0].condition, "input_bytes >= 3") ? 1 : 0;
  }
  CHECK(exact >= 3);
}

TEST_CASE("a wrong scale is not hidden by the repeated scales of an edited case") {
  Case test = of_ones({.op = Op::conv_transpose, .rank = 1, .group_outputs = 5});
  test.weights.scale = {1, 1, 1, 1, 2};
  test.weights.zero_point.assign(5, 0);
  const Finding finding = Triaged("library-1/sse/first-scale-in-the-tail", {test})[0];
  // With nine channels and repeated scales, the last channel's scale equals the first one's.
  const Condition condition = Condition::parse(finding.condition);
  Worker worker(Catalog().select({"planted/control/plain"}).front(), std::nullopt);
  for (const int64_t channels : {5, 6, 7, 8, 9, 10, 11, 12, 13}) {
    find_variable(test, "group_outputs").value().set(test, channels, Keep::start);
    CHECK_MESSAGE(Trial::of(worker, test).value().any_call_meets(condition) == (channels % 4 != 0),
                  finding.condition, " with ", channels);
  }
}

TEST_CASE("a condition takes in the case as it was found") {
  // The reproducer is either deep or tall, and this case is neither.
  const Case test = matrix(200, 200, 1);
  Triaged found("library-0/sse/row-offset-in-int16", {test});
  const Trial trial = Trial::of(found.harness.worker(), test).value();
  CHECK_MESSAGE(trial.any_call_meets(Condition::parse(found[0].condition)), found[0].condition);
}

TEST_CASE("a cause that was found on an FC covers a conv, whatever it does in the padding") {
  Case fc = matrix(16, 1, 1, 3);
  Case conv = of_ones({.rank = 1, .axes = {Axis{{.pad_end = 15}, 1, 1}}}, 3);
  fc.input().zero_point = conv.input().zero_point = {1};
  Triaged found("zero-point/offsets-not-ready-for-other-threads", {fc, conv});
  CHECK(found[0].cause == "zero-point");
  CHECK(found.size() == 1);
}

TEST_CASE("errors are tied to the padding only if some window lies clear of it") {
  const auto mentions_padding = [](int64_t size) {
    const Case test = of_ones({.rank = 1, .axes = {Axis{{.pad_begin = 1}, size, 2}}});
    const size_t wrong[] = {0};
    return std::ranges::count(operator_of(test).locate(test, wrong),
                              "only where the window touches padding") > 0;
  };
  CHECK(mentions_padding(2));
  CHECK_FALSE(mentions_padding(1));
}

TEST_CASE("an overflow's condition names the size of the sums, and says how it held") {
  Case test = matrix(2, 3, 2);
  test.bias = {DType::s32, {0x1p30, 5}};
  const Finding finding = Triaged("library-0/sse/shifts-left-in-int32", {test})[0];
  CHECK_MESSAGE(testing::contains(finding.condition, "max_accumulator >= 1073741824"),
                finding.condition);
  CHECK(testing::contains(finding.condition_test, "new cases that match it fail"));
}

TEST_CASE("a mismatch with no cause says what its outputs add up") {
  const auto sums_of = [](const std::string& fault, Case test) {
    Random random(1);
    test.output.dtype = DType::s32;
    test.output.scale.reset();
    for (int32_t& value : test.input().data) value = static_cast<int32_t>(random.between(1, 100));
    for (int32_t& value : test.weights.data) value = static_cast<int32_t>(random.between(1, 100));
    const Lines sums = Triaged(fault, {test})[0].sums;
    return sums.empty() ? "" : sums.front();
  };
  CHECK(sums_of("library-0/sse/packs-pairs-swapped", matrix(1, 8, 1)) ==
        "for weight [0, 2], output [0, 0] takes input [0, 5] where it should take input [0, 2]");
  Case tail = matrix(1, 5, 1);
  tail.input().dtype = DType::s8;
  tail.input().zero_point = {3};
  CHECK(sums_of("library-0/sse/zero-point-term-lacks-the-tail", tail) ==
        "in output [0, 0], the input zero point's term lacks weight [0, 4]");
}

TEST_CASE("the timeout allows for threads that are woken for each of many groups") {
  const Worker worker(Catalog().select({"planted/control/plain"}).front(), std::nullopt);
  const Geometry depthwise{.rank = 1, .groups = 20'000};
  CHECK(worker.timeout_for(of_ones(depthwise, 32)) >
        worker.timeout_for(of_ones(depthwise)) + Duration(25'000));
}

TEST_CASE("fills that repeat the failing data are no evidence for a cause") {
  // Here a pair of products is one past int16, which explains this error of one step by luck.
  Case test = of_ones({Op::conv, 2, 1, 1, 8, 2, {Axis{{}, 5, 5}, Axis{{}, 4, 4}}});
  test.input().zero_point = {128};
  test.weights.dtype = DType::s8;
  test.weights.scale = {1, 0.011607395F};
  test.weights.zero_point = {0, 0};
  std::ranges::fill(test.input().data, 0);
  std::ranges::fill(test.weights.data, -128);
  test.bias = Bias{DType::s32, {0, -194609}};
  test.output.scale = 147.8682F;
  CHECK(Triaged("unmodelled/multiplier-of-15-bits", {test})[0].cause.empty());
}

}  // namespace
}  // namespace quantcheck
