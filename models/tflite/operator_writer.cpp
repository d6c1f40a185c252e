// Writes a case of an operator beyond qc_op as a TFLite model, if the quantization specification
// allows that case.
#include <map>

#include "models/tflite/builder.h"
#include "models/tflite/operators.h"
#include "models/tflite/writer.h"
#include "oracle/operators/attributes.h"

namespace quantcheck {
namespace {

using namespace attributes;

// A version is the least that has the type. The types are u8, s8 and s16.
struct Versions {
  std::string_view type;
  std::array<int32_t, 3> of_type;
};

const std::map<Op, Versions>& simple_builtins() {
  using enum Op;
  static const std::map<Op, Versions> all{{add, {"ADD", {1, 2, 4}}},
                                          {sub, {"SUB", {1, 2, 3}}},
                                          {mul, {"MUL", {1, 2, 4}}},
                                          {average_pool, {"AVERAGE_POOL_2D", {1, 2, 3}}},
                                          {max_pool, {"MAX_POOL_2D", {1, 2, 3}}},
                                          {mean, {"MEAN", {1, 2, 3}}},
                                          {sum, {"SUM", {1, 2, 2}}},
                                          {softmax, {"SOFTMAX", {1, 2, 3}}},
                                          {sigmoid, {"LOGISTIC", {1, 2, 3}}},
                                          {tanh, {"TANH", {1, 2, 3}}},
                                          {hard_swish, {"HARD_SWISH", {1, 1, 1}}},
                                          {leaky_relu, {"LEAKY_RELU", {1, 1, 2}}},
                                          {gelu, {"GELU", {2, 2, 2}}},
                                          {relu, {"RELU", {1, 2, 3}}},
                                          {quantize, {"QUANTIZE", {1, 1, 2}}},
                                          {requantize, {"QUANTIZE", {1, 1, 2}}},
                                          {dequantize, {"DEQUANTIZE", {1, 2, 3}}},
                                          {batch_matmul, {"BATCH_MATMUL", {2, 2, 3}}}};
  return all;
}

Versions builtin_of(const Case& test) {
  if (test.op == Op::resize) {
    const bool is_linear = interpolation_of(test) == Interpolation::linear;
    return {is_linear ? "RESIZE_BILINEAR" : "RESIZE_NEAREST_NEIGHBOR", {3, 3, 4}};
  }
  if (test.op == Op::pad) return {kPadValue.real(test) == 0 ? "PAD" : "PADV2", {1, 2, 3}};
  if (test.op == Op::relu && test.output.upper_clamp() != highest(test.output.dtype))
    return {"RELU6", {1, 2, 3}};
  if (test.op != Op::rearrange) return simple_builtins().at(test.op);
  const Movement movement = movement_of(test);
  if (movement == Movement::reshape) return {"RESHAPE", {1, 1, 1}};
  if (movement == Movement::transpose) return {"TRANSPOSE", {1, 2, 5}};
  if (movement == Movement::gather) return {"GATHER", {1, 2, 4}};
  const Shape& steps = kSteps.list(test);
  return {std::ranges::count(steps, 1) == std::ssize(steps) ? "SLICE" : "STRIDED_SLICE", {1, 2, 4}};
}

void require_specified_parameters(const Case& test) {
  const DType type = test.input().dtype;
  const Output& output = test.output;
  const bool converts = test.op == Op::quantize || test.op == Op::dequantize ||
                        test.op == Op::requantize ||
                        (test.op == Op::softmax && output.dtype == DType::s16);
  require_part(!is_half(type) && !is_half(output.dtype), kTfliteFormat,
               "a conversion of 16-bit floats");
  for (const Tensor& input : test.inputs) {
    require_part(converts || input.dtype == output.dtype, kTfliteFormat,
                 "an input of {} with an output of {}", name_of(input.dtype),
                 name_of(output.dtype));
    require_part(input.dtype != DType::s16 || input.zero_point[0] == 0, kTfliteFormat,
                 "the zero_point of an s16 input: it must be 0");
  }
  const Operator& op = operator_of(test);
  require_part(!op.should_keep_parameters() || keeps_parameters(test), kTfliteFormat,
               "a change of the scale or the zero_point in {}", name_of(test.op));
  if (const std::optional<Parameters> fixed = op.fixed_parameters(type, output.dtype)) {
    return require_part(output.scale == fixed->scale && output.zero_point == fixed->zero_point,
                        kTfliteFormat, "this output of a {}: it has scale 1/{} and zero_point {}",
                        name_of(test.op), 1 / fixed->scale, fixed->zero_point);
  }
  require_part(output.dtype != DType::s16 || output.zero_point == 0, kTfliteFormat,
               "the zero_point of an s16 output: it must be 0");
}

void require_tflite_windows(const Case& test) {
  require_part(test.windows.size() <= 2, kTfliteFormat, "3 spatial axes");
  if (test.op == Op::resize) {
    const NearestMode own = coordinates_of(test) == Coordinates::asymmetric
                                ? NearestMode::floor
                                : NearestMode::round_prefer_ceil;
    return require_part(
        interpolation_of(test) == Interpolation::linear || nearest_mode_of(test) == own,
        kTfliteFormat, "this nearest_mode with these coordinates");
  }
  padding_of(test);
  require_part(kDivisorOverride.get(test) == 0, kTfliteFormat, "divisor_override");
  for (const Window& window : test.windows) {
    require_part(window.dilation == 1, kTfliteFormat, "dilations in a pool");
    require_part(kCountIncludePad.get(test) == 0 || window.pad_begin + window.pad_end == 0,
                 kTfliteFormat, "count_include_pad");
  }
}

class TfliteOperatorWriter : TfliteBuilder {
 public:
  TfliteOperatorWriter(Case test, const TfliteOptions& options)
      : TfliteBuilder(begin_model(test, kTfliteFormat)), test_(std::move(test)) {
    const DType type = is_float(test_.input().dtype) ? test_.output.dtype : test_.input().dtype;
    const size_t place = type == DType::s16 ? 2 : static_cast<size_t>(type);
    op_ = {tflite_facts::find_operator(tflite_builtin_for(test_)).code,
           options.is_for_reference ? 1 : builtin_of(test_).of_type[place], ""};
    if (test_.layout == Layout::nchw) file_.notes.emplace_back("the tensors are now NHWC");
    if (test_.windows.size() == 1) add_height();
  }

  Export write() {
    for (const Tensor& input : test_.inputs)
      inputs_.push_back(add_tensor(input_name(test_, inputs_.size()), input, {}));
    operands_ = inputs_;
    add_options();
    if (test_.op == Op::resize) add_resize();
    if (test_.op == Op::pad) add_pads();
    if (test_.op == Op::rearrange) add_movement();
    const bool is_scalar =
        kAxes.count(test_) == test_.input().shape.size() && kKeepDims.get(test_) == 0;
    return finish_model(op_, test_.output, is_scalar ? Shape{} : output_shape(test_));
  }

 private:
  template <class Options>
  void set_options(flatbuffers::Offset<Options> options) {
    op_.options_type = fb::OptionsTraits<Options>::enum_value;
    op_.options = options.Union();
  }

  void add_integers(const std::string& name, const Shape& values, Shape shape = {}) {
    if (shape.empty()) shape = {std::ssize(values)};
    operands_.push_back(
        add_constant(name, {DType::s32, shape, {}, {}, {values.begin(), values.end()}}));
  }

  void add_height() {
    const Attribute& sizes = test_.op == Op::resize ? kSizes : kKernelShape;
    sizes.set(test_, sizes.get(test_), 1);
    sizes.set(test_, 1, 0);
    test_.input().shape.insert(test_.input().shape.begin() + 1, 1);
    test_.windows.insert(test_.windows.begin(), Window{});
    file_.notes.emplace_back("the 1D image is now a 2D image of height 1");
  }

  void add_options() {
    const auto fused = [&] { return static_cast<fb::Activation>(tflite_activation_for(test_)); };
    const auto flag = [&](const Attribute& attribute) { return attribute.get(test_) != 0; };
    // With the second option, an s16 add would take only scales that are powers of two.
    if (test_.op == Op::add) set_options(fb::CreateAdd(builder_, fused(), false));
    if (test_.op == Op::sub) set_options(fb::CreateSub(builder_, fused(), false));
    if (test_.op == Op::mul) set_options(fb::CreateMul(builder_, fused()));
    if (test_.op == Op::softmax) set_options(fb::CreateSoftmax(builder_, kBeta.real(test_)));
    if (test_.op == Op::leaky_relu) set_options(fb::CreateLeakyRelu(builder_, kAlpha.real(test_)));
    if (test_.op == Op::gelu) set_options(fb::CreateGelu(builder_, flag(kApproximate)));
    if (test_.op == Op::batch_matmul)
      set_options(fb::CreateMatMul(builder_, flag(kTransposeA), flag(kTransposeB)));
    if (kAxes.count(test_) > 0) {
      add_integers("axes", kAxes.list(test_));
      set_options(fb::CreateReduce(builder_, flag(kKeepDims)));
    }
    if (!operator_of(test_).has(kKernelShape)) return;
    const auto& [h, w, unused] = geometry_of(test_).axes;
    set_options(fb::CreatePool(builder_, padding_of(test_), static_cast<int32_t>(w.stride),
                               static_cast<int32_t>(h.stride), static_cast<int32_t>(w.kernel),
                               static_cast<int32_t>(h.kernel), fused()));
  }

  void add_resize() {
    add_integers("sizes", {kSizes.get(test_, 0), kSizes.get(test_, 1)});
    const bool aligns = coordinates_of(test_) == Coordinates::align_corners;
    const bool is_half_pixel = coordinates_of(test_) == Coordinates::half_pixel;
    interpolation_of(test_) == Interpolation::linear
        ? set_options(fb::CreateBilinear(builder_, aligns, is_half_pixel))
        : set_options(fb::CreateNearest(builder_, aligns, is_half_pixel));
  }

  void add_pads() {
    const Tensor& input = test_.input();
    Shape pads;
    for (size_t i = 0; i < input.shape.size(); ++i)
      pads.insert(pads.end(), {kPadBefore.get(test_, i), kPadAfter.get(test_, i)});
    add_integers("pads", pads, {std::ssize(input.shape), 2});
    if (kPadValue.real(test_) == 0) return;
    const int32_t code =
        quantize(kPadValue.real(test_), {input.scale[0], input.zero_point[0]}, input.dtype);
    operands_.push_back(
        add_constant("value", {input.dtype, {}, input.scale, input.zero_point, {code}}));
  }

  void add_movement() {
    const std::string_view type = builtin_of(test_).type;
    if (type == "RESHAPE") return add_integers("shape", kNewShape.list(test_));
    if (type == "TRANSPOSE") return add_integers("permutation", kPermutation.list(test_));
    if (type == "GATHER") {
      add_integers("indices", kIndices.list(test_));
      return set_options(fb::CreateGather(builder_, static_cast<int32_t>(kGatherAxis.get(test_))));
    }
    add_integers("starts", kStarts.list(test_));
    if (type == "SLICE") return add_integers("sizes", kNewShape.list(test_));
    Shape ends;
    for (size_t i = 0; i < kStarts.count(test_); ++i)
      ends.push_back(slice_end(test_, i, -test_.input().shape[i] - 1));
    add_integers("ends", ends);
    add_integers("steps", kSteps.list(test_));
    set_options(fb::CreateStridedSlice(builder_));
  }

  Case test_;
  Builtin op_{};
};

}  // namespace

std::string_view tflite_builtin_for(const Case& test) {
  require_specified_parameters(test);
  if (!test.windows.empty()) require_tflite_windows(test);
  require_part(test.op != Op::batch_matmul || test.input().dtype != DType::u8, kTfliteFormat,
               "a batch_matmul of u8");
  require_part(test.op != Op::softmax || test.axis + 1 == std::ssize(test.input().shape),
               kTfliteFormat, "a softmax along any axis but the last");
  if (test.op == Op::relu) {
    // A ReLU has no results below its zero point, so only a higher bound is a clamp.
    Case clamped = test;
    clamped.output.min = std::max(test.output.lower_clamp(), test.output.zero_point);
    require_part(tflite_activation_for(clamped) != Form::Activation::relu_n1_to_1, kTfliteFormat,
                 "a relu with this output.max");
  } else if (test.output.is_clamped()) {
    tflite_activation_for(test);
  }
  return builtin_of(test).type;
}

Export write_tflite_operator(Case test, const TfliteOptions& options) {
  return TfliteOperatorWriter(std::move(test), options).write();
}

}  // namespace quantcheck
