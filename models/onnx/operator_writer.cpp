// Writes a case of an operator beyond qc_op as an ONNX model. Its inputs and its output are codes.
#include <map>
#include <numeric>
#include <utility>

#include "models/onnx/builder.h"
#include "models/onnx/writer.h"
#include "oracle/layout.h"
#include "oracle/operators/attributes.h"

namespace quantcheck {
namespace {

using namespace attributes;

bool is_pool(const Case& test) { return operator_of(test).has(kKernelShape); }

bool is_global_average(const Case& test) {
  if (test.op != Op::average_pool) return false;
  const Geometry geometry = geometry_of(test);
  return std::ranges::all_of(geometry.used_axes(), [](const Axis& a) {
    return a.kernel == a.size && a.dilation == 1 && a.pad_begin == 0 && a.pad_end == 0;
  });
}

bool is_dilated(const Case& test) {
  return std::ranges::any_of(test.windows, [](const Window& w) { return w.dilation > 1; });
}

std::string float_node_for(const Case& test) {
  using enum Op;
  static const std::map<Op, const char*> names{{add, "Add"},
                                               {sub, "Sub"},
                                               {mul, "Mul"},
                                               {average_pool, "AveragePool"},
                                               {max_pool, "MaxPool"},
                                               {mean, "ReduceMean"},
                                               {sum, "ReduceSum"},
                                               {softmax, "Softmax"},
                                               {sigmoid, "Sigmoid"},
                                               {tanh, "Tanh"},
                                               {hard_swish, "HardSwish"},
                                               {leaky_relu, "LeakyRelu"},
                                               {gelu, "Gelu"},
                                               {relu, "Relu"},
                                               {quantize, "QuantizeLinear"},
                                               {dequantize, "DequantizeLinear"},
                                               {requantize, "QuantizeLinear"},
                                               {batch_matmul, "MatMul"},
                                               {resize, "Resize"},
                                               {pad, "Pad"}};
  constexpr const char* kMovers[] = {"Reshape", "Transpose", "Slice", "Gather"};
  if (test.op == rearrange) return kMovers[kMovement.get(test)];
  return is_global_average(test) ? "GlobalAveragePool" : names.at(test.op);
}

std::string node_on_codes_for(const Case& test) {
  constexpr std::string_view kStyle = "an ONNX operator on codes";
  constexpr std::string_view kQLinear[] = {"Add",     "Mul",     "AveragePool", "GlobalAveragePool",
                                           "Softmax", "Sigmoid", "LeakyRelu",   "MatMul"};
  std::string name = float_node_for(test);
  const DType type = test.input().dtype;
  require_part(is_8_bit(type) && test.output.dtype == type, kStyle, "these types");
  if (std::ranges::count(kQLinear, name) > 0) {
    require_part(!is_dilated(test), kStyle, "dilations");
    require_part(kTransposeA.get(test) + kTransposeB.get(test) == 0, kStyle, "a transposed matrix");
    require_part(test.inputs.back().dtype == type || test.inputs.back().dtype == DType::s8, kStyle,
                 "these types");
    return "QLinear" + name;
  }
  require_part(operator_of(test).should_keep_parameters() && keeps_parameters(test) &&
                   interpolation_of(test) == Interpolation::nearest,
               kStyle, "this {}", name_of(test.op));
  const bool is_nhwc = is_pool(test) && test.layout == Layout::nhwc;
  require_part(!is_nhwc || !is_dilated(test), kStyle, "dilations in NHWC");
  return is_nhwc ? "NhwcMaxPool" : name;
}

class OnnxOperatorWriter : onnx_file::GraphBuilder {
 public:
  OnnxOperatorWriter(Case test, OnnxStyle style)
      : GraphBuilder(begin_model(test, "ONNX")),
        test_(std::move(test)),
        type_(onnx_node_for(test_, style)),
        is_qdq_(style == OnnxStyle::qdq) {
    const Layout layout = onnx_layout_for(test_, style);
    if (std::exchange(test_.layout, layout) != layout)
      file_.notes.emplace_back("the tensors are now NCHW");
    const auto is_wide = [](const Tensor& input) { return input.dtype == DType::s16; };
    if (std::ranges::any_of(test_.inputs, is_wide) || test_.output.dtype == DType::s16)
      needs_opset(21);
  }

  Export write() {
    const Output& output = test_.output;
    const bool is_qlinear = type_.starts_with("QLinear");
    std::vector<std::string> operands;
    for (const Tensor& input : test_.inputs) {
      const std::string name = graph_.inputs.emplace_back(input_name(test_, graph_.inputs.size()));
      graph_.values[name] = {onnx_file::code_of(input.dtype), to_layout(test_, input.shape)};
      if (!is_float(input.dtype))
        add_parameters(name, input.dtype, input.scale[0], input.zero_point[0]);
      const bool is_dequantized = is_qdq_ && !is_float(input.dtype);
      append(operands,
             is_qlinear
                 ? triple(name)
                 : std::vector{is_dequantized ? convert("DequantizeLinear", name, name).output()
                                              : name});
    }
    if (output.scale) add_parameters("output", output.dtype, *output.scale, output.zero_point);
    if (is_qlinear) append(operands, {"output_scale", "output_zero_point"});
    if (!type_.ends_with("uantizeLinear")) {
      add_operator(std::move(operands));
      add_clamp(output, form_of(test_).activation, is_qdq_ ? DType::f32 : output.dtype);
    }
    if (is_qdq_ && output.scale)
      convert("QuantizeLinear", graph_.nodes.empty() ? "input" : last_result(), "output");
    graph_.nodes.back().outputs = graph_.outputs = {"output"};
    const bool is_scalar =
        kAxes.count(test_) == test_.input().shape.size() && kKeepDims.get(test_) == 0;
    graph_.values["output"] = {onnx_file::code_of(output.dtype),
                               is_scalar ? Shape{} : to_layout(test_, output_shape(test_))};
    file_.bytes = serialize(graph_);
    return std::move(file_);
  }

 private:
  void needs_opset(int64_t opset) { graph_.opset = std::max(graph_.opset, opset); }

  void add_parameters(const std::string& name, DType type, float scale, int32_t zero_point) {
    graph_.annotations[name] = {constant(name + "_scale", DType::f32, {}, {scale}),
                                constant(name + "_zero_point", type, {}, {1.0 * zero_point})};
  }

  std::string integers(const std::string& name, const Shape& values) {
    return constant(name, DType::s64, {std::ssize(values)}, {values.begin(), values.end()});
  }

  void add_operator(std::vector<std::string> operands) {
    for (size_t i = 0; i < 2 && test_.op == Op::batch_matmul; ++i) {
      if ((i == 0 ? kTransposeA : kTransposeB).get(test_) == 0) continue;
      onnx_file::Node& swap = node("Transpose", {operands[i]});
      Shape& order = swap.lists["perm"] = Shape(test_.inputs[i].shape.size());
      std::iota(order.begin(), order.end(), 0);
      std::swap(order.back(), order[order.size() - 2]);
      operands[i] = swap.output();
    }
    const bool is_contributed =
        type_ == "NhwcMaxPool" || (type_.starts_with("QLinear") && type_ != "QLinearMatMul");
    onnx_file::Node& op =
        node(type_, std::move(operands), is_contributed ? onnx_file::kMicrosoft : "");
    if (is_pool(test_)) add_windows(op);
    if (kAxes.count(test_) > 0) add_axes(op);
    if (test_.op == Op::softmax) op.integers["axis"] = test_.axis;
    if (type_ == "QLinearSoftmax") op.integers["opset"] = graph_.opset;
    if (test_.op == Op::hard_swish) needs_opset(14);
    if (test_.op == Op::leaky_relu) op.floats["alpha"] = kAlpha.real(test_);
    if (test_.op == Op::gelu) {
      needs_opset(20);
      op.texts["approximate"] = kApproximate.choices[kApproximate.get(test_)];
    }
    if (test_.op == Op::resize) add_sizes(op);
    if (test_.op == Op::pad) add_pads(op);
    if (test_.op == Op::rearrange) add_movement(op);
  }

  void add_windows(onnx_file::Node& op) {
    if (type_.starts_with("QLinear"))
      op.integers["channels_last"] = test_.layout == Layout::nhwc ? 1 : 0;
    if (is_global_average(test_)) return;
    const Geometry geometry = geometry_of(test_);
    for (const Axis& axis : geometry.used_axes()) {
      op.lists["kernel_shape"].push_back(axis.kernel);
      op.lists["strides"].push_back(axis.stride);
      op.lists["pads"].push_back(axis.pad_begin);
      if (is_dilated(test_)) op.lists["dilations"].push_back(axis.dilation);
    }
    for (const Axis& axis : geometry.used_axes()) op.lists["pads"].push_back(axis.pad_end);
    op.integers["ceil_mode"] = kCeilMode.get(test_);
    // Until opset 22, ONNX's shapes kept a last window that starts in the end padding.
    const Shape outputs = output_shape(test_);
    for (int i = 0; i < geometry.rank && kCeilMode.get(test_) != 0; ++i) {
      const Axis& a = geometry.axes[i];
      if ((outputs[i + 1] - 1) * a.stride + a.kernel_span() < a.size + a.pad_begin + a.pad_end)
        needs_opset(22);
    }
    if (test_.op != Op::average_pool) return;
    op.integers["count_include_pad"] = kCountIncludePad.get(test_);
    if (is_dilated(test_)) needs_opset(19);
  }

  void add_axes(onnx_file::Node& op) {
    op.integers["keepdims"] = kKeepDims.get(test_);
    if (test_.op == Op::mean && graph_.opset < 18) {
      op.lists["axes"] = kAxes.list(test_);
    } else {
      op.inputs.push_back(integers("axes", kAxes.list(test_)));
    }
  }

  // A Resize takes any axes, so it keeps the case's layout.
  void add_sizes(onnx_file::Node& op) {
    append(op.inputs, {"", "", integers("sizes", to_layout(test_, output_shape(test_)))});
    op.texts["mode"] = kInterpolation.choices[kInterpolation.get(test_)];
    op.texts["coordinate_transformation_mode"] = kCoordinates.choices[kCoordinates.get(test_)];
    op.texts["nearest_mode"] = kNearestMode.choices[kNearestMode.get(test_)];
  }

  void add_pads(onnx_file::Node& op) {
    Shape pads = kPadBefore.list(test_);
    std::ranges::copy(kPadAfter.list(test_), std::back_inserter(pads));
    const Output& output = test_.output;
    const double value = kPadValue.real(test_);
    const double code =
        quantize(value, {output.scale.value_or(1), output.zero_point}, output.dtype);
    append(op.inputs,
           {integers("pads", pads),
            constant("value", is_qdq_ ? DType::f32 : output.dtype, {}, {is_qdq_ ? value : code})});
  }

  void add_movement(onnx_file::Node& op) {
    const Movement movement = movement_of(test_);
    if (movement == Movement::reshape) {
      op.inputs.push_back(integers("shape", kNewShape.list(test_)));
      needs_opset(14);
      op.integers["allowzero"] = kNewShape.get(test_) == 0 ? 1 : 0;
    } else if (movement == Movement::transpose) {
      op.lists["perm"] = kPermutation.list(test_);
    } else if (movement == Movement::gather) {
      op.inputs.push_back(integers("indices", kIndices.list(test_)));
      op.integers["axis"] = kGatherAxis.get(test_);
    } else {
      Shape ends;
      Shape axes;
      for (size_t i = 0; i < kStarts.count(test_); ++i) {
        ends.push_back(slice_end(test_, i, -test_.input().shape[i] - 1));
        axes.push_back(static_cast<int64_t>(i));
      }
      append(op.inputs, {integers("starts", kStarts.list(test_)), integers("ends", ends),
                         integers("axes", axes), integers("steps", kSteps.list(test_))});
    }
  }

  Case test_;
  std::string type_;
  bool is_qdq_;
};

}  // namespace

std::string onnx_node_for(const Case& test, OnnxStyle style) {
  require_part(kDivisorOverride.get(test) == 0, "ONNX", "divisor_override");
  require_part(kBeta.real(test) == 1, "ONNX", "a beta other than 1");
  require_part(!is_half(test.input().dtype) && !is_half(test.output.dtype), "ONNX",
               "a 16-bit float beside a float32 scale");
  return style == OnnxStyle::qdq ? float_node_for(test) : node_on_codes_for(test);
}

Layout onnx_layout_for(const Case& test, OnnxStyle style) {
  return is_pool(test) && style == OnnxStyle::qdq ? Layout::nchw : test.layout;
}

Export write_onnx_operator(Case test, OnnxStyle style) {
  return OnnxOperatorWriter(std::move(test), style).write();
}

}  // namespace quantcheck
