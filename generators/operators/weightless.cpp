#include "generators/operators/weightless.h"

#include <algorithm>

#include "generators/values/activations.h"
#include "oracle/operators/form.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

// Draws one of the declared types that `suits`, or `fallback` if there is none.
DType draw_declared(Random& random, std::vector<DType> types, bool (*suits)(DType),
                    DType fallback) {
  std::erase_if(types, std::not_fn(suits));
  return types.empty() ? fallback : random.element(types);
}

// Returns the share of a few outputs that lie past a clamp.
double share_clamped(Random& random, const Reference& reference, const Output& output) {
  constexpr int kSamples = 16;
  int clamped = 0;
  for (int i = 0; i < kSamples && reference.size() > 0 && output.scale; ++i) {
    const double code =
        reference.in_steps(random.below(reference.size()), output) + output.zero_point;
    clamped += code < output.lower_clamp() || code > output.upper_clamp() ? 1 : 0;
  }
  return static_cast<double>(clamped) / kSamples;
}

void set_named_clamp(Clamp clamp, Case& test) {
  test.form.activation =
      clamp == Clamp::relu6 ? Form::Activation::relu6 : Form::Activation::relu_n1_to_1;
  test.output = clamps_of(test.form.activation, test.output).front();
}

// The push changes the output's scale, so that the feature `scale_ratio` is 2^x.
Corner::Push sets_scale_ratio(double low, double high, bool is_power_of_two) {
  return edits([=](Random& random, Case& test) {
    if (!test.output.scale) return;
    for (Tensor& input : test.inputs) {
      if (is_power_of_two) input.scale[0] = std::exp2(std::round(std::log2(input.scale[0])));
    }
    const double ratio = find_feature("scale_ratio")->number({{}, test, std::nullopt, nullptr});
    test.output.scale =
        to_scale(*test.output.scale * ratio / draw_scale(random, low, high, is_power_of_two));
  });
}

}  // namespace

Choices WeightlessGenerator::draw_choices(Random& random, const Formats& formats) const {
  Choices choices = quantcheck::draw_choices(random, {});
  choices.input = draw_declared(random, formats.inputs, is_quantized, DType::s8);
  const bool may_keep = std::ranges::count(formats.outputs, choices.input) > 0;
  choices.output = may_keep && random.chance(op_ == Op::requantize ? 0.4 : 0.9)
                       ? choices.input
                       : draw_declared(random, formats.outputs, is_quantized, DType::s8);
  // The second input of a matmul has the type that weights would have.
  choices.weights = random.chance(0.6)
                        ? choices.input
                        : draw_declared(random, formats.inputs, is_quantized, DType::s8);
  if (op_ == Op::quantize) {
    choices.input = draw_declared(random, formats.inputs, is_float, DType::f32);
    choices.output = draw_declared(random, formats.outputs, is_quantized, DType::s8);
  }
  if (op_ == Op::dequantize)
    choices.output = draw_declared(random, formats.outputs, is_float, DType::f32);
  return choices;
}

void WeightlessGenerator::draw(Random& random, bool network_like, CaseShape& shape) const {
  const Choices& choices = shape.choices;
  const Operator::Operands& operands = operator_of(op_).operands;
  // The choices may have been drawn for another operator.
  const auto fitted = [](DType type, bool is_real, DType otherwise) {
    if (is_real) return is_float(type) ? type : DType::f32;
    return is_quantized(type) ? type : (is_quantized(otherwise) ? otherwise : DType::s8);
  };
  Case test{.op = op_,
            .layout = operands.has_windows ? choices.layout : Layout::nhwc,
            .inputs = {operands.has_input_list ? 2U : 1U,
                       {.dtype = fitted(choices.input, op_ == Op::quantize, choices.output)}},
            .output = {fitted(choices.output, op_ == Op::dequantize, choices.input)},
            .threads = choices.threads};
  draw_shapes(random, network_like, shape, test);
  redraw_parameters(random, test);
  if (operands.has_clamp) {
    // A model's ReLU6 is a clamp at a real number, which only some scales bring into range.
    const bool is_named = choices.clamp == Clamp::relu6 || choices.clamp == Clamp::relu_n1_to_1;
    is_named ? set_named_clamp(choices.clamp, test) : draw_clamp(random, choices.clamp, test);
  }
  shape.set_sample(std::move(test));
}

void WeightlessGenerator::redraw_parameters(Random& random, Case& test) const {
  const bool is_exact = random.chance(0.25);  // Powers of two give exact ties.
  const bool is_extreme = random.chance(0.15);
  const auto any_zero_point = [&](DType type) {
    using enum ZeroPoint;
    // Nearly every library takes s16 only with a zero point of 0.
    const int zeros = type == DType::s16 ? 300 : 15;
    return draw_zero_point(
        random, random.weighted<ZeroPoint>({{zeros, zero}, {15, middle}, {12, edge}, {58, any}}),
        type);
  };
  for (Tensor& input : test.inputs) {
    if (is_float(input.dtype)) continue;
    const double shift = bits_of(input.dtype) - 8;
    input.scale = {is_extreme ? draw_scale(random, -14 - shift, 2, is_exact)
                              : draw_scale(random, -7 - shift, -2 - shift, is_exact)};
    input.zero_point = {any_zero_point(input.dtype)};
  }
  Tensor& last = test.inputs.back();
  if (last.dtype == test.input().dtype && random.chance(0.12)) last.scale = test.input().scale;
  // A kernel may compare two scales with a tolerance, to choose a path that needs them equal.
  const auto nearly = [&](float scale) {
    return to_scale(scale * (1 + random.pick({-1, 1}) * std::exp2(-random.uniform(6, 16))));
  };
  if (test.inputs.size() > 1 && random.chance(0.06)) last.scale = {nearly(test.input().scale[0])};
  if (last.dtype == test.input().dtype && random.chance(0.12))
    last.zero_point = test.input().zero_point;

  Output& output = test.output;
  if (is_float(output.dtype)) return output.scale.reset();
  const Parameters fitted = choose_parameters(result_range(test), output.dtype);
  const double reach = random.weighted<double>({{60, 0.7}, {27, 2}, {10, 8}, {3, 20}});
  Parameters chosen{to_scale(fitted.scale * std::exp2(random.uniform(-reach, reach))),
                    output.dtype != DType::s16 && random.chance(0.5)
                        ? fitted.zero_point
                        : any_zero_point(output.dtype)};
  if (is_exact) chosen.scale = std::exp2(std::round(std::log2(chosen.scale)));
  if (output.dtype == test.input().dtype) {
    const bool keeps = random.chance(share_that_keeps());
    if (keeps || random.chance(0.08)) chosen.scale = test.input().scale[0];
    if (random.chance(0.04)) chosen.scale = nearly(test.input().scale[0]);
    if (keeps || random.chance(0.08)) chosen.zero_point = test.input().zero_point[0];
  }
  const std::optional<Parameters> fixed =
      operator_of(op_).fixed_parameters(test.input().dtype, output.dtype);
  if (fixed && random.chance(0.7)) chosen = *fixed;
  if (output.min == output.zero_point && chosen.zero_point <= output.upper_clamp())
    output.min = chosen.zero_point;
  output.scale = chosen.scale;
  output.zero_point = chosen.zero_point;
}

void WeightlessGenerator::draw_values(Random& random, Case& test) const {
  for (Tensor& input : test.inputs) draw_activations(random, input);
}

// Outputs on a clamp hide most bugs. So the inputs mostly move toward their zero points, until
// enough results are in range.
std::vector<Reference> WeightlessGenerator::fill(Random& random, const Contract& contract,
                                                 Case& test) const {
  draw_values(random, test);
  for (int tries = random.chance(0.75) && !is_float(test.input().dtype) ? 4 : 0;; --tries) {
    conform(test, contract);
    std::vector<Reference> references = references_of(test);
    if (tries == 0 || share_clamped(random, references.back(), test.output) < 0.7)
      return references;
    for (Tensor& input : test.inputs) {
      const int32_t zero = input.zero_point[0];
      const int32_t divisor = is_8_bit(input.dtype) ? 3 : 8;
      for (int32_t& code : input.data) code = zero + (code - zero) / divisor;
    }
  }
}

std::span<const Corner> WeightlessGenerator::corners() const {
  std::call_once(has_corners_, [&] {
    corners_ = own_corners();
    corners_.emplace_back("threads", "threads > 1", sets("threads", 2, 8));
    if (op_ == Op::dequantize) return;
    // Fixed-point kernels shift the other way for a ratio over 1, and run out of bits at both ends.
    corners_.emplace_back("huge scale ratio", "scale_ratio >= 64",
                          sets_scale_ratio(6.1, 15, false));
    corners_.emplace_back("results past int32", "scale_ratio >= 65536",
                          sets_scale_ratio(16.1, 33, false));
    corners_.emplace_back("tiny scale ratio", "scale_ratio * 512 <= 1",
                          sets_scale_ratio(-20, -9.1, false));
    corners_.emplace_back("ties",
                          "scale_ratio == 0.5 or scale_ratio == 0.25 or scale_ratio == 0.125",
                          sets_scale_ratio(-3, -1, true));
  });
  return corners_;
}

std::vector<Variable> WeightlessGenerator::dimensions(const Case& test) const {
  std::vector<Variable> all;
  for (size_t axis = test.input().shape.size(); axis-- > 0;) {
    all.push_back(
        {"dimension " + std::to_string(axis), test.input().shape[axis],
         [=, this](Case& t, int64_t value, Keep keep) { set_extent(t, axis, value, keep); }});
  }
  return all;
}

void WeightlessGenerator::add_edits(const Case& test, EditList& list) const {
  const int64_t rank = std::ssize(test.input().shape);
  for (int64_t axis = rank; axis-- > 0 && rank > 1;) {
    if (test.input().shape[axis] == 1)
      list.add_unnamed(Edit::Simplifies::feature,
                       [=, this](Case& t) { change_rank(t, axis, false); });
  }
  if (rank < kMaxRank) list.add("rank", rank + 1, [this](Case& t) { change_rank(t, 0, true); });
}

void WeightlessGenerator::set_extent(Case& test, size_t axis, int64_t extent, Keep keep) const {
  Shape shape = test.input().shape;
  shape[axis] = extent;
  resize(test.input(), shape, keep);
}

void WeightlessGenerator::change_rank(Case& test, int64_t axis, bool inserts) const {
  insert_or_erase(test.input().shape, axis, inserts);
}

Corner::Push WeightlessGenerator::sets_extent(int64_t axis, int64_t low, int64_t high) const {
  return edits([=, this](Random& random, Case& test) {
    set_extent(test, axis < 0 ? test.input().shape.size() + axis : axis, random.between(low, high),
               Keep::start);
  });
}

Interval WeightlessGenerator::range_of(const Tensor& input) {
  const double scale = input.scale[0];
  return {scale * (lowest(input.dtype) - input.zero_point[0]),
          scale * (highest(input.dtype) - input.zero_point[0])};
}

// A network has images, sequences of tokens, and vectors of classes.
Shape WeightlessGenerator::draw_tensor_shape(Random& random, bool network_like) {
  if (network_like) {
    const int64_t batch = random.pick({1, 1, 1, 2, 3});
    const int64_t side = random.pick({1, 2, 4, 7, 8, 14});
    const int64_t channels = random.pick({3, 8, 10, 16, 24, 32, 40, 64, 96});
    return random.weighted<Shape>(
        {{6, {batch, side, side, channels}},
         {2, {batch, side, channels}},
         {2, {batch, random.pick<int64_t>({channels, 128, 1000, 1001})}}});
  }
  Shape shape(random.weighted<size_t>({{14, 1}, {24, 2}, {20, 3}, {32, 4}, {10, 5}}));
  for (int64_t& extent : shape) extent = random.between(1, random.pick({2, 4, 4, 9}));
  if (random.chance(0.65)) {
    const int64_t limit = element_count(shape) < 12 ? random.pick({64, 300, 2100}) : 64;
    shape[random.chance(0.7) ? shape.size() - 1 : random.below(shape.size())] =
        random.chance(0.5) ? draw_edge_extent(random, limit) : random.between(1, 40);
  }
  return shape;
}

void WeightlessGenerator::insert_or_erase(Shape& list, int64_t index, bool inserts, int64_t value) {
  inserts ? list.insert(list.begin() + index, value) : list.erase(list.begin() + index);
}

}  // namespace quantcheck
