// Writes an operator without weights in PyTorch's public Python interface. It shares no code with
// the adapter, so that a script is a second opinion on a finding.
#include "libraries/torch/operator_script.h"

#include "libraries/torch/qnnpack_accuracy.h"
#include "models/export/script.h"
#include "oracle/layout.h"
#include "oracle/operators/attributes.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

template <class... Arguments>
void require_in_torch(bool holds, fmt::format_string<Arguments...> part, Arguments&&... arguments) {
  require_part(holds, "PyTorch", "{}", fmt::format(part, std::forward<Arguments>(arguments)...));
}

std::string_view torch_flag(const Case& test, const Attribute& flag) {
  return flag.get(test) != 0 ? "True" : "False";
}

std::string torch_sizes(const Case& test, const Attribute& attribute) {
  Shape values;
  for (size_t i = 0; i < test.windows.size(); ++i) values.push_back(attribute.get(test, i));
  return python_list(values);
}

std::string torch_parameters(const Output& output) {
  return fmt::format("{}, {}", double{output.scale.value_or(1)}, output.zero_point);
}

// For an operator that takes no output parameters, the case must have those that PyTorch chooses.
void require_torch_parameters(const Case& test, float scale, int32_t zero_point) {
  require_in_torch(test.output.scale == scale && test.output.zero_point == zero_point,
                   "this output.scale and zero_point: its {} writes scale {} and zero point {}",
                   name_of(test.op), scale, zero_point);
}

std::string keeping_torch_parameters(const Case& test, std::string expression) {
  require_torch_parameters(test, test.input().scale[0], test.input().zero_point[0]);
  return expression;
}

bool torch_fuses_relu(const Case& test) {
  return (test.op == Op::add || test.op == Op::mul) && test.output.min == test.output.zero_point &&
         test.output.zero_point > lowest(test.output.dtype);
}

std::string torch_pool(const Case& test, bool uses_qnnpack) {
  using namespace attributes;
  const size_t rank = test.windows.size();
  const bool is_max = test.op == Op::max_pool;
  const bool counts_dilation =
      uses_qnnpack && rank == 2 && test.input().dtype == DType::u8 && kCeilMode.get(test) == 0;
  for (size_t i = 0; i < rank; ++i) {
    const Window& window = test.windows[i];
    const int64_t span = (kKernelShape.get(test, i) - 1) * (counts_dilation ? window.dilation : 1);
    require_in_torch(window.pad_begin == window.pad_end, "pads_begin that differ from pads_end");
    require_in_torch(is_max || window.dilation == 1, "dilations in an average pool");
    require_in_torch(window.pad_begin <= (span + 1) / 2, "a pad of over half of kernel_shape");
  }
  require_in_torch(!is_max || rank < 3 || !uses_qnnpack, "a 3D max pool on the QNNPACK engine");
  std::string text = fmt::format("F.{}_pool{}d(x, {}, {}, {}, ceil_mode={}", is_max ? "max" : "avg",
                                 rank, torch_sizes(test, kKernelShape), torch_sizes(test, kStrides),
                                 torch_sizes(test, kPadsBegin), torch_flag(test, kCeilMode));
  if (is_max) return text + fmt::format(", dilation={})", torch_sizes(test, kDilations));
  if (const int64_t divisor = kDivisorOverride.get(test); divisor > 0) {
    require_in_torch(rank > 1, "divisor_override in a 1D pool");
    text += fmt::format(", divisor_override={}", divisor);
  }
  return text + fmt::format(", count_include_pad={})", torch_flag(test, kCountIncludePad));
}

std::string torch_relu(const Case& test) {
  const Output& output = test.output;
  if (form_of(test).activation == Form::Activation::relu6) return "ops.relu6(x)";
  if (output.lower_clamp() <= output.zero_point && output.upper_clamp() == highest(output.dtype))
    return "torch.relu(x)";
  const auto real = [&](int32_t code) {
    return double{test.input().scale[0]} * (code - output.zero_point);
  };
  return fmt::format(
      "torch.clamp(x, {}, {})",
      real(std::clamp(output.zero_point, output.lower_clamp(), output.upper_clamp())),
      real(output.upper_clamp()));
}

std::string torch_resize(const Case& test) {
  const size_t rank = test.windows.size();
  const Coordinates coordinates = coordinates_of(test);
  const std::string start =
      fmt::format("F.interpolate(x, {}, mode=", torch_sizes(test, attributes::kSizes));
  if (interpolation_of(test) == Interpolation::linear) {
    require_in_torch(rank == 2, "a linear resize in {}D", rank);
    require_in_torch(coordinates != Coordinates::asymmetric, "a linear, asymmetric resize");
    return start + fmt::format("\"bilinear\", align_corners={})",
                               coordinates == Coordinates::align_corners ? "True" : "False");
  }
  require_in_torch(rank > 1, "a resize in 1D");
  require_in_torch(rank < 3 || test.input().shape[0] > 0, "a 3D resize of an empty batch");
  const NearestMode mode = nearest_mode_of(test);
  if (coordinates == Coordinates::asymmetric && mode == NearestMode::floor)
    return start + "\"nearest\")";
  require_in_torch(coordinates == Coordinates::half_pixel && mode == NearestMode::round_prefer_ceil,
                   "these coordinates and nearest_mode: it has asymmetric with floor, and "
                   "half_pixel with round_prefer_ceil");
  return start + "\"nearest-exact\")";
}

std::string torch_pad(const Case& test) {
  Shape pads;  // PyTorch lists the last axis first.
  for (size_t axis = test.input().shape.size(); axis-- > 0;) {
    pads.push_back(attributes::kPadBefore.list(test)[axis]);
    pads.push_back(attributes::kPadAfter.list(test)[axis]);
  }
  return fmt::format("F.pad(x, {}, value={})", python_list(pads),
                     double{attributes::kPadValue.real(test)});
}

// PyTorch's steps are positive, so an axis that is read backwards is flipped afterwards.
std::string torch_slice(const Case& test) {
  std::string ranges;
  Shape backwards;
  const Shape& sizes = attributes::kNewShape.list(test);
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    const int64_t step = attributes::kSteps.list(test)[axis];
    const int64_t length = sizes[axis] == 0 ? 0 : (sizes[axis] - 1) * std::abs(step) + 1;
    const int64_t first = attributes::kStarts.list(test)[axis] - (step < 0 ? length - 1 : 0);
    ranges +=
        fmt::format("{}{}:{}:{}", axis > 0 ? ", " : "", first, first + length, std::abs(step));
    if (step < 0) backwards.push_back(axis);
  }
  if (backwards.empty()) return fmt::format("x[{}].contiguous()", ranges);
  return fmt::format("x[{}].flip({})", ranges, python_list(backwards));
}

std::string torch_rearrangement(const Case& test) {
  using namespace attributes;
  const Movement movement = movement_of(test);
  if (movement == Movement::slice) return torch_slice(test);
  if (movement == Movement::reshape)
    return fmt::format("x.reshape({})", python_list(kNewShape.list(test)));
  if (movement == Movement::transpose)
    return fmt::format("x.permute({}).contiguous()", python_list(kPermutation.list(test)));
  return fmt::format("x.index_select({}, torch.tensor({}))", kGatherAxis.get(test),
                     python_list(kIndices.list(test)));
}

// Returns an expression in the inputs, which are `x` and perhaps `x2`.
std::string torch_expression(const Case& test, bool uses_qnnpack) {
  using namespace attributes;
  const std::string parameters = torch_parameters(test.output);
  const bool is_unsigned = test.output.dtype == DType::u8;
  switch (test.op) {
    case Op::add:
    case Op::mul:
      return fmt::format("ops.{}{}(x, x2, {})", name_of(test.op),
                         torch_fuses_relu(test) ? "_relu" : "", parameters);
    case Op::average_pool:
    case Op::max_pool:
      return keeping_torch_parameters(test, torch_pool(test, uses_qnnpack));
    case Op::mean:
      return keeping_torch_parameters(
          test, fmt::format("torch.atleast_1d(x.mean({}, keepdim={}))",
                            python_list(kAxes.list(test)), torch_flag(test, kKeepDims)));
    case Op::softmax:
      require_in_torch(kBeta.real(test) == 1, "a beta other than 1");
      return fmt::format("ops.softmax(x, {}, {})", test.axis, parameters);
    case Op::sigmoid:
      if (uses_qnnpack && is_unsigned) require_torch_parameters(test, 0x1p-8F, 0);
      return fmt::format("ops.sigmoid(x, {})", parameters);
    case Op::tanh:
      require_torch_parameters(test, 0x1p-7F, is_unsigned ? 128 : 0);
      return "torch.tanh(x)";
    case Op::hard_swish:
      return fmt::format("ops.hardswish(x, {})", parameters);
    case Op::leaky_relu:
      return fmt::format("ops.leaky_relu(x, {}, False, {})", double{kAlpha.real(test)}, parameters);
    case Op::gelu:
      return keeping_torch_parameters(test,
                                      fmt::format("F.gelu(x, approximate=\"{}\")",
                                                  kApproximate.choices[kApproximate.get(test)]));
    case Op::relu:
      return keeping_torch_parameters(test, torch_relu(test));
    case Op::quantize:
      return fmt::format("torch.quantize_per_tensor(x, {}, torch.q{})", parameters,
                         python_type(test.output.dtype));
    case Op::dequantize:
      return "x.dequantize()";
    case Op::batch_matmul:
      return fmt::format("ops.matmul(x{}, x2{}, {})", kTransposeA.get(test) != 0 ? ".mT" : "",
                         kTransposeB.get(test) != 0 ? ".mT" : "", parameters);
    case Op::resize:
      return keeping_torch_parameters(test, torch_resize(test));
    case Op::pad:
      return keeping_torch_parameters(test, torch_pad(test));
    case Op::rearrange:
      return keeping_torch_parameters(test, torch_rearrangement(test));
    default:
      require_in_torch(false, "op {}: it has no such operator for quantized tensors",
                       name_of(test.op));
      return "";
  }
}

}  // namespace

std::string torch_operator_statements(const Case& test, bool uses_qnnpack) {
  require_static_8_bit(test, "a script for PyTorch");
  const Output& output = test.output;
  const std::string expression = torch_expression(test, uses_qnnpack);
  const bool moves_channels = !test.windows.empty() && test.layout == Layout::nhwc;
  std::string text = "F = torch.nn.functional\n\n";
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    const Tensor& input = test.inputs[i];
    require_in_torch(input.dtype == output.dtype || is_float(input.dtype) || is_float(output.dtype),
                     "inputs and an output of different dtype");
    const std::string_view name = i == 0 ? "x" : "x2";
    text += fmt::format("{} = torch.tensor({}, dtype=torch.{}).reshape({})\n", name,
                        python_list(values_in_layout(test, input)), python_type(input.dtype),
                        to_string(to_layout(test, input.shape)));
    if (is_float(input.dtype)) continue;
    text += fmt::format("{0} = quantized({0}, {1}, {2}){3}\n", name, double{input.scale[0]},
                        input.zero_point[0], moves_channels ? ".movedim(-1, 1)" : "");
  }
  text += fmt::format("y = {}{}\n", expression, is_float(output.dtype) ? "" : ".int_repr()");
  const bool is_fused = test.op == Op::relu ||
                        (torch_fuses_relu(test) && output.upper_clamp() == highest(output.dtype));
  if (output.is_clamped() && !is_fused)
    text += fmt::format("y = y.clamp({}, {})\n", output.lower_clamp(), output.upper_clamp());
  if (moves_channels) text += "y = y.movedim(1, -1)\n";
  const Accuracy accuracy(Rounding::unspecified, uses_qnnpack ? kQnnpackAccuracy : "");
  return text + python_comparison(answer_of(test, accuracy));
}

}  // namespace quantcheck
