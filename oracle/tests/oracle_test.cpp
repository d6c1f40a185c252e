#include <cmath>

#include "cmake/tests/testing.h"
#include "oracle/contract.h"
#include "oracle/formats/parameters.h"
#include "oracle/judge.h"
#include "oracle/tolerance.h"

namespace quantcheck {
namespace {

// Makes a case with one output, whose accumulator is x * w and whose multiplier is 1 /
// output_scale.
Case product(int32_t x, int32_t w, float output_scale) {
  Case test;
  test.inputs = {{DType::u8, {1, 1}, {1}, {0}, {x}}};
  test.weights = {DType::s8, {1, 1}, {1}, {0}, {w}};
  test.output = {DType::s8, output_scale};
  return test;
}

Mismatches judged(const Case& test, double got, Rounding rounding = Rounding::unspecified) {
  return judge(test, reference_of(test), Values{got}, rounding);
}

bool close(const Values& got, const Values& reference, const CloseOptions& options = {}) {
  return static_cast<bool>(check_quantized_results_close(got, reference, options));
}

TEST_CASE("check_quantized_results_close allows 0.53 of a step fitted to the reference") {
  CHECK(close({-55, 200.52}, {-55, 200}));
  CHECK_FALSE(close({-55, 200.54}, {-55, 200}));
  CHECK(close({100.52, 255}, {100, 255}));  // The range is widened to hold zero.
  CHECK_FALSE(close({1e6 + 2100}, {1e6}));  // There is no relative term.
  CHECK(close({}, {}));
  CHECK_FALSE(close({1e-30}, {0}));
  CHECK_FALSE(close({std::nan(""), 255}, {0, 255}));
  CHECK(close({0, 256}, {0, 255}, {.symmetric = true}));
  CHECK_FALSE(close({0, 256.07}, {0, 255}, {.symmetric = true}));
  CHECK(close({0, 256}, {0, 255}, {.atol_scale = 1}));
  CHECK_THROWS(close({1}, {1, 2}));
}

TEST_CASE("each rounding model has its own ties") {
  using enum Rounding;
  struct Row {
    Rounding model;
    double plus_half, minus_half, plus_quarter, minus_three_halves;
  };
  for (const Row& row : {Row{f32_half_even, 0, 0, 0, -2}, Row{f32_half_away, 1, -1, 0, -2},
                         Row{fixed_half_up, 1, 0, 0, -1}, Row{fixed_double, 1, 0, 1, -1}}) {
    CHECK(apply_rounding(row.model, 1, 0.5) == row.plus_half);
    CHECK(apply_rounding(row.model, -1, 0.5) == row.minus_half);
    CHECK(apply_rounding(row.model, 1, 0.25) == row.plus_quarter);
    CHECK(apply_rounding(row.model, -3, 0.5) == row.minus_three_halves);
    CHECK(apply_rounding(row.model, 1 << 30, 4) == 0x1p32);
  }
  CHECK(apply_rounding(fixed_double, -2, 0.25) == -1);  // The right shift rounds away from zero.
}

TEST_CASE(
    "a declared model is exact for powers of two, and allows a multiplier's error otherwise") {
  CHECK(judged(product(1, 1, 2), 1).passed());
  CHECK(judged(product(1, 1, 2), 0, Rounding::f32_half_even).passed());
  CHECK(judged(product(1, 1, 2), 1, Rounding::f32_half_even).misrounded.size() == 1);
  CHECK(judged(product(3, 1, 6), 0, Rounding::f32_half_even).passed());
  CHECK(judged(product(3, 1, 6), 1, Rounding::f32_half_even).passed());
  CHECK(judged(product(49, 1, 100), 1).passed());
  CHECK_FALSE(judged(product(49, 1, 100), 1, Rounding::f32_half_even).passed());
}

TEST_CASE("a double rounding is allowed only where it is declared") {
  CHECK(judged(product(1, 1, 4), 1, Rounding::fixed_double).passed());
  CHECK_FALSE(judged(product(1, 1, 4), 0, Rounding::fixed_double).passed());
  for (const int got : {-1, 0, 1, 2}) {
    CHECK(judged(product(1, 1, 4), got, Rounding::fixed_any).passed() == (got == 0 || got == 1));
  }
  // -15.75 becomes -15.5, whose tie goes either way; -15.25 becomes -15.
  CHECK(rounding_interval(Rounding::fixed_any, -63, 0.25, true).low == -16);
  CHECK(rounding_interval(Rounding::fixed_any, -63, 0.25, true).high == -15);
  CHECK(rounding_interval(Rounding::fixed_any, -61, 0.25, true).low == -15);
  CHECK(judged(product(1, 1, 4), 1).far.size() == 1);
  CHECK(double_rounding_error(0.3) == 0.25);
  CHECK(double_rounding_error(0.1) == 0.0625);
  CHECK(double_rounding_error(0.7) == 0);
}

TEST_CASE("a float bias may be rounded to accumulator units, and no more") {
  Case test = product(1, 1, 0.25F);
  test.bias = Bias{DType::f32, {0.375}};  // The result is 5.5 steps, or 4 if the bias is rounded.
  CHECK(judged(test, 4).passed());
  CHECK(judged(test, 3).passed());
  CHECK_FALSE(judged(test, 2).passed());
  test.bias = Bias{DType::s32, {1}};
  CHECK_FALSE(judged(test, 7).passed());
}

TEST_CASE("slack does not excuse a result that is far beyond a clamp") {
  Case test = product(100, 100, 1.0F / 64);
  test.bias = Bias{DType::f32, {0}};
  CHECK(judged(test, 127).passed());
  CHECK_FALSE(judged(test, 126).passed());
  CHECK(judged(test, 127).clamped == 1);
}

TEST_CASE("an accumulator and a concat that only copies must be exact") {
  Case test = product(1, 1, 1);
  test.output = {DType::s32, std::nullopt};
  test.bias = Bias{DType::s32, {1 << 24}};
  CHECK(judged(test, (1 << 24) + 1).passed());
  CHECK_FALSE(judged(test, 1 << 24).passed());

  Case concat{.op = Op::concat,
              .inputs = {{DType::s32, {1}, {1}, {0}, {(1 << 24) + 1}}},
              .output = {DType::s32}};
  CHECK_FALSE(judged(concat, 1 << 24).passed());
  concat.output.scale = 0.5F;
  CHECK(judged(concat, 1 << 25).passed());
}

TEST_CASE("a fitted tolerance needs a fitted output") {
  Case test = product(7, 1, 5);
  test.tolerance = Tolerance::fitted;
  CHECK_FALSE(is_achievable(test, test.output, reference_of(test)));
  const Parameters fitted = choose_parameters({0, 7}, DType::s8);
  CHECK(fitted.zero_point == -128);
  CHECK(is_achievable(test, {DType::s8, fitted.scale, fitted.zero_point}, reference_of(test)));
}

TEST_CASE("a breach of the contract is named") {
  Case test = product(255, 127, 256);
  test.input() = {DType::u8, {1, 3}, {1}, {0}, {255, 0, 255}};
  test.weights = {DType::s8, {1, 3}, {1}, {0}, {127, -128, 127}};
  const auto breach = [&](const Contract& contract) {
    return find_breach(contract, test, references_of(test)).value_or("");
  };
  CHECK(breach({.saturation = Saturation::adjacent}).empty());
  CHECK(testing::contains(breach({.saturation = Saturation::any}), "255*127 + 255*127 = 64770"));
  CHECK(testing::contains(breach({.even_weights = true}), "127"));
  CHECK(testing::contains(breach({.narrow_weights = true}), "-128"));
  test.bias = Bias{DType::s32, {INT32_MAX}};
  CHECK(testing::contains(breach({}), "int32"));
  test.bias.reset();
  test.output = {DType::f32, std::nullopt};
  test.input().scale = test.weights.scale = {1e-21F};
  CHECK(testing::contains(breach({}), "float32"));
}

}  // namespace
}  // namespace quantcheck
