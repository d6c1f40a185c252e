// Tests the choice of quantization parameters, and the Teflon suites that are built on it.
#include <algorithm>
#include <cmath>

#include "generators/suites/suites.h"
#include "models/tests/test_support.h"
#include "oracle/formats/parameters.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

using enum DType;

bool is(Parameters found, float scale, int32_t zero_point) {
  return found.scale == scale && found.zero_point == zero_point;
}

TEST_CASE("parameters follow the rules") {
  CHECK(is(choose_parameters({-77, 178}, u8), 1, 77));
  CHECK(is(choose_parameters({-77, 178}, s8), 1, -51));
  CHECK(is(choose_parameters({100, 510}, u8), 2, 0));
  CHECK(is(choose_parameters({-510, -3}, s8), 2, 127));
  CHECK(is(choose_parameters({-2.5, 252.5}, u8), 1, 2));
  CHECK(is(choose_parameters({-3.5, 251.5}, u8), 1, 4));
  CHECK(is(choose_parameters({0, 0}, s8), 1, -128));
  CHECK(is(choose_parameters({0, 0x1p-149}, u8), 0x1p-149F, 0));
  CHECK(is(choose_weight_parameters({-254, 10}, s8), 2, 0));
  CHECK(is(choose_weight_parameters({0, 0}, s8), 1, 0));
  CHECK(is(choose_weight_parameters({0, 0x1p-149}, s8), 0x1p-149F, 0));
  CHECK(is(choose_weight_parameters({-10, 500}, u8), 2, 5));
  CHECK(testing::contains(testing::error_of([] { quantize_activations({1}, std::array{NAN}, u8); }),
                          "NaN"));
}

TEST_CASE("zero is exact, and a round trip is within half a step, or one at the ends") {
  Random random(1);
  int normal_scales = 0;
  for (int round = 0; round < 4000; ++round) {
    const double size = std::exp2(random.uniform(-149, 125));
    const double centre = random.pick({0.0, 0.0, 1.0, -1.0, 3.0});
    std::vector<float> values{0};
    for (int i = 0; i < 15; ++i)
      values.push_back(static_cast<float>(size * (centre + random.uniform(-1, 1))));
    const DType type = random.pick({u8, s8});
    const bool are_weights = random.chance(0.5);
    const Tensor t = are_weights ? quantize_weights({1, 16}, values, type, 1)
                                 : quantize_activations({16}, values, type);
    REQUIRE(t.scale[0] >= 0x1p-149F);
    REQUIRE(t.data[0] == t.zero_point[0]);
    REQUIRE(std::ranges::min(t.data) >= (are_weights && type == s8 ? -127 : lowest(type)));
    REQUIRE(std::ranges::max(t.data) <= highest(type));
    if (!std::isnormal(t.scale[0])) continue;
    ++normal_scales;
    for (size_t i = 0; i < values.size(); ++i) {
      const bool at_end = t.data[i] == lowest(type) || t.data[i] == highest(type);
      REQUIRE(std::abs(t.data[i] - t.zero_point[0] - values[i] / double{t.scale[0]}) <=
              (at_end ? 1 : 0.5));
    }
  }
  CHECK(normal_scales > 3000);
}

TEST_CASE("float tensors become a case that computes what they did") {
  Case test;
  test.inputs = {quantize_activations({1, 2}, std::array{-1.0F, 3.0F}, u8)};
  test.weights = quantize_weights({2, 2}, std::array{0.5F, 0.25F, -8.0F, 2.0F}, s8, 2);
  test.bias = quantize_bias(test, std::array{1.0F, -4.0F});
  REQUIRE_FALSE(find_flaw(test));
  CHECK(test.weights.data == std::vector{127, 64, -127, 32});
  CHECK(reference_of(test).real(0) == doctest::Approx(1.25).epsilon(0.01));
  CHECK(reference_of(test).real(1) == doctest::Approx(10).epsilon(0.01));
}

TEST_CASE("the Teflon suites have the whole grid, fit TFLite and stay off the clamps") {
  for (const char* name : {"teflon", "teflon-int8"}) {
    const Suite suite = find_suite(name);
    REQUIRE(suite.size == 2 * 8 * 2 * 5 * 6 + 2 * 8 * 3 + 1);
    int depthwise = 0;
    int five_by_five = 0;
    int64_t outputs = 0;
    int64_t clamped = 0;
    for (int64_t index = 0; index < suite.size; ++index) {
      Random random(1, index);
      Case test = suite.unfilled(index, random);
      REQUIRE_FALSE(find_shape_flaw(test));
      depthwise += test.groups > 1 ? 1 : 0;
      five_by_five +=
          output_shape(test) == Shape{1, 40, 40, 128} && test.weights.shape[1] == 5 ? 1 : 0;
      if (index % 5 != 0 || work_of(test) > 3e5) continue;
      suite.fill(random, {}, test);
      REQUIRE_FALSE(find_flaw(test));
      CHECK_FALSE(export_tflite(test).bytes.empty());
      for (const double value : testing::right_outputs(test)) {
        ++outputs;
        clamped +=
            value == lowest(test.output.dtype) || value == highest(test.output.dtype) ? 1 : 0;
      }
    }
    CHECK(depthwise == 48);
    CHECK(five_by_five == 1);
    CHECK(clamped < outputs / 50);
  }
}

}  // namespace
}  // namespace quantcheck
