#include <algorithm>
#include <set>

#include "cmake/tests/testing.h"
#include "generators/case_shape.h"
#include "generators/cases.h"
#include "generators/edits/edits.h"
#include "generators/shrink/shrinker.h"
#include "generators/suites/suites.h"
#include "generators/values/fill.h"
#include "oracle/describe.h"
#include "oracle/judge.h"
#include "oracle/layout.h"
#include "oracle/operator.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

const Contract kStrict{.saturation = Saturation::any,
                       .reuse_across_shapes = true,
                       .reuse_across_parameters = true,
                       .even_weights = true,
                       .narrow_weights = true};

Case drawn(uint64_t index, const CaseOptions& options = {}) {
  Random random(1, index);
  return draw_case(random, options);
}

Case suite_case(const Suite& suite, int64_t index, const Contract& contract) {
  Random random(1, index);
  Case test = suite.unfilled(index, random);
  suite.fill(random, contract, test);
  return test;
}

std::string problem_with(const Case& test, const Contract& contract) {
  if (const auto flaw = find_flaw(test)) return flaw->field + ": " + flaw->message;
  const std::vector<Reference> references = references_of(test);
  if (!is_achievable(test, test.output, references.back())) return "the tolerance cannot be met";
  return find_breach(contract, test, references).value_or("");
}

TEST_CASE("cases are valid, within their contract, and near 50,000 multiply-adds on average") {
  constexpr int kCount = 4000;
  double work = 0;
  for (int i = 0; i < kCount; ++i) {
    const Contract contract = i % 2 == 0 ? kStrict : Contract{};
    const Case test = drawn(i, {contract});
    REQUIRE(problem_with(test, contract) == "");
    if (!is_concat(test)) work += geometry_of(test).multiply_adds();
  }
  CHECK(work / kCount > 30'000);
  CHECK(work / kCount < 70'000);
}

TEST_CASE("a case that is solved as it is filled has the oracle's answers for every call") {
  for (int i = 0; i < 600; ++i) {
    Case test = drawn(i, {kStrict});
    Random random(2, i);
    const std::vector<Reference> got = fill_and_solve(random, kStrict, test);
    const std::vector<Reference> right = references_of(test);
    REQUIRE(got.size() == right.size());
    for (size_t call = 0; call < got.size(); ++call) REQUIRE(got[call] == right[call]);
  }
}

TEST_CASE("dense data shows a kernel that sums only half of the depth, in every format") {
  const Geometry layer{
      .op = Op::fully_connected, .batch = 1, .group_inputs = 1024, .group_outputs = 32};
  for (int i = 0; i < 400; ++i) {
    Random random(1, i);
    Choices choices = draw_choices(random, every_format());
    choices.clamp = Clamp::none;
    choices.earlier_calls = choices.preserve_sparsity = false;
    Case test = draw_unfilled_case(random, {.geometry = layer, .choices = choices}, {});
    fill_densely(random, {}, test);
    INFO(describe(test));
    REQUIRE(problem_with(test, {.formats = every_format()}) == "");

    Case halved = test;
    Tensor& input = halved.input();
    std::fill(input.data.begin() + 512, input.data.end(), input.zero_point[0]);
    const Reference wrong = reference_of(halved);
    Values got;
    for (size_t at = 0; at < wrong.size(); ++at) got.push_back(wrong.quantized(at, test.output));
    CHECK_FALSE(judge(test, reference_of(test), got, Rounding::unspecified).passed());
  }
}

TEST_CASE("the same seed gives the same case") {
  CHECK(drawn(7) == drawn(7));
  CHECK(drawn(7) != drawn(8));
}

TEST_CASE("sparse cases keep real zero exact, and have runs of it") {
  int with_runs = 0;
  for (int i = 0; i < 200; ++i) {
    const Case test = drawn(i, {.op = Op::conv, .preserve_sparsity = true});
    CHECK(test.input().zero_point[0] == 0);
    CHECK(std::ranges::count(test.weights.zero_point, middle(test.weights.dtype)) ==
          std::ssize(test.weights.scale));
    CHECK(test.tolerance != Tolerance::fitted);
    with_runs += std::ranges::search_n(test.input().data, 4, 0).empty() ? 0 : 1;
  }
  CHECK(with_runs > 100);
}

TEST_CASE("the caffe2 suite has Caffe2's ranges, with both extremes after repair") {
  const Suite suite = caffe2_suite();
  for (int64_t i = 0; i < suite.size; ++i) {
    const Contract contract{.saturation = i % 3 == 0 ? Saturation::any : Saturation::adjacent};
    const Case test = suite_case(suite, i, contract);
    REQUIRE(problem_with(test, contract) == "");
    const int32_t zero = test.input().zero_point[0];
    CHECK((zero == 77 || zero == 0));
    CHECK(test.tolerance == (zero == 0 ? Tolerance::symmetric : Tolerance::fitted));
    CHECK(std::ranges::min(test.input().data) == 0);
    CHECK(std::ranges::max(test.input().data) == 255);
    CHECK(test.has_bias(DType::f32));
    const bool sparse = test.weights.zero_point[0] == 0;
    const size_t run = test.weights.data.size() / test.weights.scale.size();
    for (int32_t g = 0; g < std::ssize(test.weights.scale); ++g) {
      const auto [low, high] =
          std::ranges::minmax(std::span(test.weights.data).subspan(g * run, run));
      CHECK(low - test.weights.zero_point[g] == (sparse ? -128 : -100 + g));
      CHECK(high - test.weights.zero_point[g] == (sparse ? 100 : 155 + g));
      CHECK(test.weights.scale[g] == 1);
    }
  }
}

TEST_CASE("the qcat suite is PyTorch's grid") {
  const Suite suite = qcat_suite();
  std::set<std::tuple<Shape, int64_t, DType, int64_t>> seen;
  Random random(1);
  for (int64_t i = 0; i < suite.size; ++i) {
    const Case test = suite.unfilled(i, random);
    CHECK_FALSE(find_shape_flaw(test));
    seen.emplace(test.input().shape, test.axis, test.input().dtype,
                 std::ranges::count_if(test.inputs, is_contiguous));
  }
  CHECK(seen.size() == 2 * 3 * 3 + 2 * 2 * 2 * 3);
  CHECK(seen.contains({{512, 512, 2}, 1, DType::s32, 0}));
  CHECK(seen.contains({{1024, 128, 2}, 2, DType::u8, 2}));
}

TEST_CASE("the groupwise suite has every kind of partition") {
  const Suite suite = groupwise_suite();
  std::set<std::string> splits;
  for (int64_t i = 0; i < 64; ++i) {
    const Case test = suite_case(suite, i, {});
    REQUIRE(problem_with(test, {}) == "");
    const Geometry g = geometry_of(test);
    const int64_t rows = g.output_size(g.rank - 2);
    splits.insert(test.threads == 1         ? "none"
                  : g.batch >= test.threads ? "batch"
                  : rows >= test.threads    ? "rows"
                                            : "surplus");
  }
  CHECK(splits.size() == 4);
}

Case zeros_of(const Geometry& geometry) {
  Case test;
  set_geometry(test, geometry);
  test.input().data.resize(element_count(test.input().shape));
  test.weights.data.resize(element_count(test.weights.shape));
  return test;
}

TEST_CASE("a brief shrink comes near a threshold in a quarter of the runs") {
  const Axis axis{{.stride = 2, .pad_begin = 1}, 9, 3};
  const Case start = zeros_of({Op::conv, 2, 2, 1, 1500, 5, {axis, axis}});
  const auto runs_of = [&](bool is_brief) {
    int runs = 0;
    const auto fails = [&](const Case& test) {
      ++runs;
      return test.op == Op::conv && geometry_of(test).group_inputs >= 1000;
    };
    Shrinker shrinker(start, {}, fails, 6000);
    is_brief ? shrinker.run_briefly(true) : shrinker.run();
    const Geometry best = geometry_of(shrinker.best());
    CHECK(best.multiply_adds() <= (is_brief ? 1150 : 1000));
    CHECK(best.rank == 1);
    return runs;
  };
  CHECK(4 * runs_of(true) < runs_of(false));
}

TEST_CASE("a failure that needs the first value and the last loses those between them") {
  Case start = zeros_of({Op::fully_connected, 0, 1, 1, 500, 1});
  start.input().data.front() = 81;
  start.weights.data.back() = 42;
  const auto fails = [](const Case& test) {
    return geometry_of(test).group_inputs > 1 && test.input().data.at(0) == 81 &&
           test.weights.data.back() == 42;
  };
  Shrinker shrinker(start, {}, fails, 6000);
  shrinker.run();
  CHECK(value_count(shrinker.best()) == 4);
}

TEST_CASE("a failure that needs a long start and the last value loses those between them") {
  Case start = zeros_of({Op::fully_connected, 0, 1, 1, 500, 1});
  start.input().data[5] = 81;
  start.weights.data.back() = 42;
  const auto fails = [](const Case& test) {
    return geometry_of(test).group_inputs > 6 && test.input().data.at(5) == 81 &&
           test.weights.data.back() == 42;
  };
  Shrinker shrinker(start, {}, fails, 6000);
  shrinker.run();
  CHECK(geometry_of(shrinker.best()).group_inputs == 7);
}

TEST_CASE("a shrink does not work out a case that is far larger than the one at hand") {
  // Without its stride, this conv would have a billion outputs.
  const Axis axis{{.stride = 1000, .pad_begin = 500, .pad_end = 500}};
  const Case start = zeros_of({Op::conv, 3, 1, 1, 1, 1, {axis, axis, axis}});
  Shrinker shrinker(start, {}, [](const Case&) { return true; }, 1);
  CHECK_FALSE(shrinker.attempt_cut([](Case& test, Keep) {
    for (Window& window : test.windows) window.stride = 1;
  }));
  CHECK_FALSE(shrinker.exhausted());
}

TEST_CASE("shrinking reaches the minimum, and stays within the contract on the way") {
  const auto fails = [](const Case& test) {
    return test.op == Op::conv && test.groups % 4 == 3 &&
           geometry_of(test).used_axes().back().stride > 1;
  };
  int shrunk = 0;
  for (int i = 0; shrunk < 8; ++i) {
    const Case start = drawn(i, {.contract = kStrict, .op = Op::conv});
    if (!fails(start) || start.input().data.empty()) continue;
    Shrinker shrinker(
        start, kStrict,
        [&](const Case& candidate) {
          REQUIRE_FALSE(find_flaw(candidate));
          REQUIRE(
              std::ranges::none_of(candidate.weights.data, [](int32_t w) { return w % 2 != 0; }));
          return fails(candidate);
        },
        6000);
    shrinker.run();
    const Case& best = shrinker.best();
    CHECK(best.input() == Tensor{DType::u8, {1, 1, 3}, {1}, {0}, {0, 0, 0}});
    CHECK(best.weights == Tensor{DType::s8, {3, 1, 1}, {1}, {0}, {0, 0, 0}});
    CHECK(best.windows == std::vector<Window>{{.stride = 2}});
    CHECK(best.output == Output{});
    ++shrunk;
  }
}

TEST_CASE("every single change gives a valid case or none") {
  int changed = 0;
  for (int i = 0; i < 60; ++i) {
    const Case test = drawn(i, {kStrict});
    if (work_of(test) > 20'000) continue;
    for (const Edit& change : edits_of(test)) {
      const std::optional<Case> neighbour = apply_edit(change, test, kStrict);
      if (!neighbour) continue;
      REQUIRE_FALSE(find_flaw(*neighbour));
      ++changed;
    }
  }
  CHECK(changed > 1000);
}

}  // namespace
}  // namespace quantcheck
