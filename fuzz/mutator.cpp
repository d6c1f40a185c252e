#include "fuzz/mutator.h"

#include <algorithm>

#include "generators/generator.h"
#include "generators/values/fill.h"
#include "generators/values/overflow.h"
#include "oracle/formats/encoding.h"
#include "oracle/layout.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

constexpr double kMostWork = 1e6;
constexpr int64_t kMostValues = 100'000;
constexpr size_t kMostListed = 16;
constexpr int64_t kMostGap = 512;

Tensor& any_tensor(Random& random, Case& test) {
  if (test.has_weights() && random.chance(0.5)) return test.weights;
  if (!test.earlier_calls.empty() && random.chance(0.2))
    return test.earlier_calls[random.below(test.earlier_calls.size())].input;
  return test.inputs[random.below(test.inputs.size())];
}

// Most of these values keep the input on its quantizer's grid.
int32_t any_float(Random& random, const Tensor& tensor, float old) {
  const double other = tensor.value(random.below(tensor.data.size()));
  const auto value = random.pick<double>({0, -old, other, -other, old + other, 2 * old, old / 2,
                                          old * random.uniform(0.9, 1.1), random.normal()});
  return std::bit_cast<int32_t>(static_cast<float>(round_to(tensor.dtype, value)));
}

int32_t any_value(Random& random, const Tensor& tensor, int64_t old) {
  if (is_float(tensor.dtype))
    return any_float(random, tensor, std::bit_cast<float>(static_cast<int32_t>(old)));
  const int64_t zero = random.element(tensor.zero_point);
  const int64_t low = lowest(tensor.dtype);
  const int64_t high = highest(tensor.dtype);
  return saturate(tensor.dtype,
                  random.pick<int64_t>({low, high, low + 1, zero, 0, zero + random.between(-3, 3),
                                        old + random.pick({-1, 1}), old ^ (1 << random.below(7)),
                                        random.between(low, high), random.between(low, high)}));
}

void change_values(Random& random, Case& test) {
  Tensor& tensor = any_tensor(random, test);
  if (tensor.data.empty()) return;
  const int64_t size = std::ssize(tensor.data);
  const int64_t channels = tensor.shape.back();
  const int64_t length = std::min(random.pick<int64_t>({1, 1, 1, 2, 4, 16, channels, size}), size);
  const int64_t step = length > 1 && random.chance(0.15) ? channels : 1;
  int64_t first = random.between(0, size - length);
  if (random.chance(0.5)) first -= first % length;
  const int64_t source = random.between(0, size - length);
  enum class Style : uint8_t { same, each, copy };
  const Style style = random.pick({Style::same, Style::same, Style::each, Style::copy});
  const int32_t value = any_value(random, tensor, tensor.data[first]);
  for (int64_t i = 0; i < length && first + i * step < size; ++i) {
    int32_t& target = tensor.data[first + i * step];
    if (style == Style::copy && length > 1) {
      target = tensor.data[source + i];
    } else {
      target = style == Style::each ? any_value(random, tensor, target) : value;
    }
  }
}

void change_dimension(Random& random, Case& test) {
  const Keep keep = random.chance(0.3) ? Keep::end : Keep::start;
  if (random.chance(0.5)) {
    CaseShape shape = case_shape_of(test);
    generator_of(test.op).mutate_dimensions(random, shape);
    return resize_if_small(shape, keep, test);
  }
  const std::vector<Variable> variables = variables_of(test);
  const Variable& variable = random.element(variables);
  set_if_small(variable, draw_value(random, variable), keep, test);
}

// Changes a zero point but not the codes, so the real values move.
void change_zero_point(Random& random, Case& test) {
  Tensor& tensor = any_tensor(random, test);
  const auto style =
      random.pick({ZeroPoint::zero, ZeroPoint::middle, ZeroPoint::edge, ZeroPoint::any});
  const int32_t zero = draw_zero_point(random, style, tensor.dtype);
  if (&tensor != &test.weights && test.has_weights() && random.chance(0.7)) {
    for_each_input(test, [&](Tensor& input) { std::ranges::fill(input.zero_point, zero); });
  } else {
    tensor.zero_point[random.below(tensor.zero_point.size())] = zero;
  }
}

float scaled(Random& random, float scale) {
  if (random.chance(0.15)) return to_scale(std::exp2(std::round(std::log2(scale))));
  return to_scale(scale * random.pick({2.0, 0.5, 16.0, 1 / 16.0, 1 + 0x1p-23, 1 - 0x1p-23,
                                       random.uniform(0.5, 2)}));
}

void change_scale(Random& random, Case& test) {
  if (test.output.scale && random.chance(0.6))
    return set_output_parameters(test,
                                 {scaled(random, *test.output.scale), test.output.zero_point});
  Tensor& tensor = any_tensor(random, test);
  float& scale = tensor.scale[random.below(tensor.scale.size())];
  const bool is_of_weights_block = &tensor == &test.weights && tensor.block > 0;
  if (is_of_weights_block && (scale == 0 || random.chance(0.3))) {
    scale = random.pick({-scale, 0.0F, random.element(tensor.scale)});
  } else if (scale != 0) {
    scale = std::copysign(scaled(random, std::abs(scale)), scale);
  }
  round_scales(tensor);
}

void change_clamp(Random& random, Case& test) {
  if (!is_quantized(test.output.dtype)) return;
  const auto bound =
      static_cast<int32_t>(random.between(lowest(test.output.dtype), highest(test.output.dtype)));
  const bool is_lower = random.chance(0.5);
  for_each_output(test, [&](Output& output) { (is_lower ? output.min : output.max) = bound; });
}

void change_bias(Random& random, Case& test) {
  if (!test.bias) return;
  const size_t channel = random.below(test.bias->data.size());
  const double unit = scalings_of(test, test.input())[channel].unit;
  const double size = std::floor(
      std::exp2(random.uniform(0, random.pick({2, 8, test.has_64_bit_sums() ? 40 : 31}))));
  const double change = random.sign() * size;
  double& value = test.bias->data[channel];
  value = is_float(test.bias->dtype) ? round_to(test.bias->dtype, value + change * unit)
                                     : value + change;
}

void change_earlier_call(Random& random, const Contract& contract, Case& test) {
  if (test.earlier_calls.empty()) test.earlier_calls.push_back({test.input(), test.output});
  Call& call = test.earlier_calls[random.below(test.earlier_calls.size())];
  if (contract.reuse_across_shapes && call.input.shape.size() > 1 && random.chance(0.5)) {
    Shape shape = call.input.shape;
    int64_t& extent = shape[random.below(shape.size() - 1)];
    extent = std::max<int64_t>(extent + random.pick({-2, -1, 1, 2, 5}), 1);
    resize(call.input, shape);
  } else if (contract.reuse_across_parameters && call.output.scale) {
    call.output.scale = scaled(random, *call.output.scale);
  }
}

// Copies the donor's values. Each keeps its distance from the zero point, as far as the type
// allows.
void take_values(const Tensor& donor, Tensor& tensor) {
  if (donor.data.empty()) return;
  for (size_t i = 0; i < tensor.data.size(); ++i) {
    const double centered = donor.value(i % donor.data.size()) - donor.zero_point[0];
    tensor.set_value(i, centered + tensor.zero_point[tensor.parameter_at(i)]);
  }
}

bool is_between(double value, double low, double high) { return value >= low && value <= high; }

bool has_usual_scales(const Case& test, const Tensor& input, const Output& output) {
  const auto is_usual = [](double scale) {
    return scale == 0 || is_between(std::abs(scale), 0x1p-40, 0x1p40);
  };
  if (!std::ranges::all_of(input.scale, is_usual) || !is_usual(output.scale.value_or(1)))
    return false;
  if (!test.has_weights())
    return is_between(input.scale[0] / output.scale.value_or(1), 0x1p-32, 0x1p32);
  return std::ranges::all_of(test.weights.scale, [&](double scale) {
    return is_usual(scale) &&
           (!output.scale || is_between(input.scale[0] * scale / *output.scale, 0x1p-36, 0x1p18));
  });
}

// An input's distance from its zero point must fit int32, as an accumulator must.
bool distances_fit_int32(const Tensor& input) {
  return input.dtype != DType::s32 || std::ranges::all_of(input.data, [&](int64_t value) {
           return std::abs(value - input.zero_point[0]) <= INT32_MAX;
         });
}

}  // namespace

void resize_if_small(const CaseShape& shape, Keep keep, Case& test) {
  const OperatorGenerator& generator = generator_of(test.op);
  if (generator.work(shape) <= kMostWork) generator.resize_to(shape, keep, test);
}

void set_if_small(const Variable& variable, int64_t value, Keep keep, Case& test) {
  Case unfilled = without_data(test);
  variable.set(unfilled, value, keep);
  if (!find_shape_flaw(unfilled) && work_of(unfilled) <= kMostWork) variable.set(test, value, keep);
}

void mutate(Random& random, const Contract& contract, Case& test) {
  const int64_t choice = random.between(0, test.has_weights() ? 99 : 87);
  if (choice < 24) return change_values(random, test);
  if (choice < 48) {
    const std::vector<Edit> edits = edits_of(test);
    return random.element(edits).apply(test);
  }
  if (choice < 53) return change_zero_point(random, test);
  if (choice < 58) return change_scale(random, test);
  if (choice < 60) return change_clamp(random, test);
  if (choice < 65) return fill(random, contract, test);
  if (choice < 88) return change_dimension(random, test);
  if (choice < 92) return change_bias(random, test);
  if (choice < 95) return change_earlier_call(random, contract, test);
  if (test.bias) std::ranges::fill(test.bias->data, 0);
  draw_bias_and_output(random, test);
}

void cross_over(Random& random, const Case& donor, Case& test) {
  const bool have_weights = test.has_weights() && donor.has_weights();
  const int64_t choice = random.between(0, have_weights || test.op == donor.op ? 4 : 0);
  if (choice == 1 && have_weights) return take_values(donor.weights, test.weights);
  if (choice <= 1) return take_values(donor.input(), test.inputs[random.below(test.inputs.size())]);
  if (random.chance(0.3)) test.threads = donor.threads;
  CaseShape shape = case_shape_of(test);
  generator_of(test.op).blend_dimensions(random, case_shape_of(donor), 0.35, shape);
  resize_if_small(shape, Keep::start, test);
}

bool has_usual_numbers(const Case& test) {
  for (const Call& call : test.earlier_calls) {
    if (!has_usual_scales(test, call.input, call.output)) return false;
  }
  const auto is_usual = [&](const Tensor& input) {
    return has_usual_scales(test, input, test.output) && distances_fit_int32(input);
  };
  return test.tolerance == Tolerance::steps && std::ranges::all_of(test.inputs, is_usual);
}

bool is_fit_to_fuzz(const Case& test) {
  if (test.inputs.size() > 4 * kMostListed || test.earlier_calls.size() > kMostListed ||
      test.threads > 16)
    return false;
  if (work_of(test) > kMostWork || value_count(test) > kMostValues) return false;
  // In an empty batch the image could grow without limit, until a change gave it items again.
  if (nonempty_element_count(test.input().shape) > kMostValues) return false;
  if (std::max(test.gaps.input, test.gaps.output) > kMostGap) return false;
  for (const Call& call : test.earlier_calls) {
    if (geometry_of(test, call.input).multiply_adds() > kMostWork) return false;
  }
  const auto is_small = [](const Tensor& input) {
    return memory_extent(input) <= 16 * kMostValues;
  };
  return std::ranges::all_of(test.inputs, is_small) && has_usual_numbers(test);
}

bool repair(Case& test, const Contract& contract) {
  test.tolerance = Tolerance::steps;
  if (find_flaw(test) || !is_fit_to_fuzz(test)) return false;
  conform_weights(test, contract);
  return true;
}

}  // namespace quantcheck
