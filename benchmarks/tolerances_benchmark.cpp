// Measures how often a check notices that one 4-bit weight is misread by one code, in a kernel that
// is otherwise exact. It compares the libraries' tolerances, on their own kind of data, with
// quantcheck's bound, on generated cases.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "generators/case_shape.h"
#include "generators/values/fill.h"
#include "oracle/judge.h"

namespace quantcheck {
namespace {

constexpr int kTrials = 1000;

Case unfilled_case_of(Random& random, int64_t depth) {
  const CaseShape shape{.geometry = {.op = Op::fully_connected,
                                     .batch = 4,
                                     .group_inputs = depth,
                                     .group_outputs = 16},
                        .choices = {.input = DType::f32,
                                    .weights = DType::u4,
                                    .output = DType::f32,
                                    .weight_zero = ZeroPoint::middle,
                                    .blocks = {32},
                                    .quantizer = Quantizer::block_symmetric}};
  return draw_unfilled_case(random, shape, {});
}

// Fills the case as a library's own test would: it draws floats, and scales each block of weights
// to its largest magnitude.
template <class Draw>
void fill_from_floats(const Draw& draw, Case& test) {
  Tensor& input = test.input();
  input.data.resize(element_count(input.shape));
  for (size_t i = 0; i < input.data.size(); ++i) input.set_value(i, draw());
  Tensor& weights = test.weights;
  weights.data.resize(element_count(weights.shape));
  weights.for_each_run([&](size_t index, size_t begin, size_t end) {
    Values reals(end - begin);
    std::ranges::generate(reals, draw);
    const auto [low, high] = std::ranges::minmax(reals);
    weights.scale[index] = static_cast<float>(std::max(-low, high) / 8);
    for (size_t i = begin; i < end; ++i)
      weights.set_value(i, reals[i - begin] / weights.scale[index] + 8);
  });
}

Values with_one_misread(Random& random, Case test) {
  test.weights.data[random.below(test.weights.data.size())] ^= 1;
  return reference_of(test).sums;
}

bool onnxruntime_notices(Random& random, Case test) {
  fill_from_floats([&] { return 0.25 * random.normal(); }, test);
  return !std::ranges::equal(reference_of(test).sums, with_one_misread(random, test),
                             [](double right, double got) {
                               return std::abs(got - right) <= 0.1 + 0.02 * std::abs(right);
                             });
}

bool ggml_notices(Random& random, Case test) {
  fill_from_floats([&] { return random.uniform(-1, 1); }, test);
  const Values right = reference_of(test).sums;
  const Values got = with_one_misread(random, test);
  double errors = 0;
  double squares = 0;
  for (size_t i = 0; i < right.size(); ++i) {
    errors += (got[i] - right[i]) * (got[i] - right[i]);
    squares += right[i] * right[i];
  }
  return errors > 5e-4 * squares;
}

bool the_bound_notices(Random& random, Case test) {
  fill(random, {}, test);
  return !judge(test, reference_of(test), with_one_misread(random, test), Rounding::unspecified)
              .passed();
}

}  // namespace
}  // namespace quantcheck

int main() try {
  using namespace quantcheck;
  fmt::print("{:>6} {:>13} {:>13} {:>13}\n", "depth", "ONNX Runtime", "ggml", "quantcheck");
  for (const int64_t depth : {32, 256, 4096}) {
    fmt::print("{:>6}", depth);
    for (const auto notices : {onnxruntime_notices, ggml_notices, the_bound_notices}) {
      int count = 0;
      Random random(depth);
      for (int trial = 0; trial < kTrials; ++trial)
        count += notices(random, unfilled_case_of(random, depth)) ? 1 : 0;
      fmt::print(" {:>12.1f}%", 100.0 * count / kTrials);
    }
    fmt::print("\n");
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "tolerances: %s\n", error.what());
  return 2;
}
