// Reads one ONNX node as a case of an operator beyond qc_op. The node is a QLinear operator, a
// float operator between DequantizeLinear and QuantizeLinear, or an operator that moves codes.
#include <cmath>
#include <numeric>

#include "models/onnx/clamps.h"
#include "oracle/layout.h"
#include "oracle/operators/attributes.h"
#include "oracle/operators/walk.h"

namespace quantcheck::onnx_file {
namespace {

using namespace attributes;

class OnnxOperatorReader {
 public:
  OnnxOperatorReader(Operands& operands, const Node& node,
                     const std::optional<Quantization>& of_codes)
      : operands_(operands), node_(node), kind_(kind_of(node)), of_codes_(of_codes) {}

  Layer read(Op op) {
    test_.op = op;
    const bool has_windows = quantcheck::operator_of(op).operands.has_windows;
    if (has_windows && !is_channels_last(node_)) test_.layout = Layout::nchw;
    if (op == Op::quantize && operands_.dequantized(node_.input(0))) test_.op = Op::requantize;
    for (size_t i = 0; i < (quantcheck::operator_of(op).operands.has_input_list ? 2 : 1); ++i)
      add_input(i);
    read_output();
    if (op == Op::resize) read_resize();
    if (has_windows) put_channels_last();
    if (quantcheck::operator_of(op).has(kKernelShape)) read_pool();
    if (op == Op::mean || op == Op::sum) read_axes();
    if (op == Op::softmax) read_softmax();
    if (op == Op::leaky_relu) kAlpha.set_real(test_, node_.real("alpha", 0.01F));
    if (op == Op::gelu)
      kApproximate.set(test_, node_.text("approximate", "none") == "tanh" ? 1 : 0);
    if (op == Op::pad) read_pad();
    if (op == Op::rearrange) read_movement();
    return layer_;
  }

 private:
  bool is_qlinear() const { return node_.type.starts_with("QLinear"); }
  const Shape& shape() const { return test_.input().shape; }

  // Older opsets have a list as an attribute, and newer ones as an input. It may be left out.
  Shape integers(const std::string& key, size_t position) {
    if (node_.input(position).empty() || is_qlinear()) return node_.list(key);
    Shape values;
    for (const double value : operands_.values(node_.input(position), key)) {
      require(!std::isnan(value), "the {} tensor has a NaN", key);
      values.push_back(static_cast<int64_t>(std::clamp(value, -0x1p40, 0x1p40)));
    }
    return values;
  }

  Operand operand_of(size_t index) {
    if (is_qlinear() || test_.op == Op::dequantize) return operand_at(node_, 3 * index);
    if (of_codes_ || test_.op == Op::quantize) return {node_.input(index)};
    const std::optional<std::string> plain =
        test_.op == Op::batch_matmul ? operands_.untransposed(node_.input(index)) : std::nullopt;
    if (plain) (index == 0 ? kTransposeA : kTransposeB).set(test_, 1);
    const std::optional<Operand> operand =
        operands_.dequantized(plain.value_or(node_.input(index)));
    require(operand.has_value(), "input {} comes from no DequantizeLinear", index);
    return *operand;
  }

  void add_input(size_t index) {
    const Operand operand = operand_of(index);
    const Value& value = operands_.graph.value(operand.tensor);
    const Constant* constant = operands_.constant(operand.tensor);
    Tensor tensor{DType::f32};
    if (test_.op == Op::quantize) {
      require(value.type == kFloat, "the input tensor is {}", type_name(value.type));
    } else {
      tensor = tensor_of(of_codes_ ? *of_codes_ : operands_.quantization(operand, "input"));
    }
    tensor.shape =
        input_shape(operand.tensor, constant != nullptr ? constant->shape : value.shape, layer_);
    if (tensor.shape.empty()) tensor.shape = {1};
    if (constant != nullptr && !quantcheck::operator_of(test_).operands.has_windows) {
      const std::vector<double> values = operands_.values(operand.tensor, "input");
      tensor.data.resize(values.size());
      for (size_t i = 0; i < values.size(); ++i) {
        require(is_value_of(tensor.dtype, values[i]), "the constant input has the value {}",
                values[i]);
        tensor.set_value(i, values[i]);
      }
    }
    // ONNX Runtime's quantizer leaves a QuantizeLinear after a Constant node.
    const Node* quantizer = operands_.producer(operand.tensor, "QuantizeLinear");
    if (quantizer != nullptr && operands_.constant(quantizer->input(0)) != nullptr &&
        is_8_bit(tensor.dtype) && test_.windows.empty() && test_.layout == Layout::nhwc)
      tensor.data = operands_.weights(operand, 0).data;
    test_.inputs.push_back(std::move(tensor));
    layer_.inputs.push_back(operand.tensor);
  }

  void read_output() {
    std::string& result = layer_.output = node_.output();
    if (test_.op == Op::dequantize) {
      const Constant& scale = operands_.required(node_.input(1), "scale");
      require(scale.type == kFloat, "the output tensor is {}", type_name(scale.type));
      test_.output = {DType::f32, std::nullopt};
      return;
    }
    RealClamp clamp;
    if (kind_ == "Clip") {
      const std::optional<RealClamp> own = clamp_of(operands_, node_);
      require(own && own->low >= 0,
              "it is no ReLU: its lower bound is not a constant of 0 or more");
      clamp = *own;
    } else if (quantcheck::operator_of(test_).operands.has_clamp) {
      clamp = fuse_clamps(operands_, result);
    }
    const bool is_qdq = !is_qlinear() && !of_codes_;
    std::optional<Operand> operand = operands_.quantized(result);
    const size_t scale = is_qlinear() ? 3 * test_.inputs.size() : 1;
    if (is_qlinear() || kind_ == "QuantizeLinear")
      operand = {result, node_.input(scale), node_.input(scale + 1)};
    require(operand || of_codes_, "no QuantizeLinear follows it");
    const Quantization q = of_codes_ ? *of_codes_ : operands_.quantization(*operand, "output");
    if (is_qdq) result = operand->tensor;
    test_.output = {q.dtype, q.scale, q.zero_point};
    set_clamp(test_, clamp, is_qdq);
  }

  void put_channels_last() {
    require(shape().size() >= 3, "the input {} is not an image", to_string(shape()));
    test_.input().shape = from_layout(test_, shape());
    test_.windows.resize(shape().size() - 2);
  }

  void read_pool() {
    const Shape sizes(shape().begin() + 1, shape().end() - 1);
    const Shape kernel = kind_.starts_with("Global") ? sizes : node_.list("kernel_shape");
    require(kernel.size() == sizes.size() && sizes.size() <= kMaxSpatialRank,
            "kernel_shape is {} for the image {}", to_string(kernel), to_string(sizes));
    const std::vector<Axis> axes = axes_of(node_, sizes, kernel);
    for (size_t i = 0; i < axes.size(); ++i) {
      test_.windows[i] = axes[i];  // NOLINT(cppcoreguidelines-slicing): the rest is in the shapes.
      kKernelShape.set(test_, kernel[i], i);
    }
    kCeilMode.set(test_, node_.integer("ceil_mode", 0) != 0 ? 1 : 0);
    if (test_.op == Op::average_pool)
      kCountIncludePad.set(test_, node_.integer("count_include_pad", 0) != 0 ? 1 : 0);
  }

  void read_axes() {
    Shape axes = integers("axes", 1);
    require(!axes.empty() || node_.integer("noop_with_empty_axes", 0) == 0, "it reduces no axis");
    if (axes.empty()) {
      axes.resize(shape().size());
      std::iota(axes.begin(), axes.end(), 0);
    }
    set_reduced_axes(test_, axes, node_.integer("keepdims", 1) != 0);
  }

  // Before opset 13, a softmax runs over all axes from `axis` on.
  void read_softmax() {
    const bool flattens = (is_qlinear() ? node_.integer("opset", 1) : operands_.graph.opset) < 13;
    const size_t axis =
        axis_in(node_.integer("axis", flattens && !is_qlinear() ? 1 : -1), shape().size());
    test_.axis = static_cast<int64_t>(axis);
    if (!flattens) return;
    Shape& flat = test_.input().shape;
    flat[axis] = extent_between(flat, axis, flat.size());
    flat.resize(axis + 1);
  }

  template <class Enum>
  Enum choice(const Attribute& attribute, const std::string& word) const {
    const std::optional<size_t> index = find_name(attribute.choices, word);
    require(index.has_value(), "no case has the mode {}", safe_text(word));
    return static_cast<Enum>(*index);
  }

  // The model names no layout, so the axis that keeps its extent is taken for the channels.
  void read_resize() {
    const Shape& from = shape();
    const Shape to = operands_.graph.value(node_.output()).shape.value_or(Shape{});
    require(is_known(to) && to.size() == from.size() && to.size() >= 3,
            "the shape of its output cannot be worked out");
    if (to[1] != from[1]) test_.layout = Layout::nhwc;
    require(to[0] == from[0] && (to[1] == from[1] || to.back() == from.back()),
            "it resizes the batch or the channels");
    const bool is_old = operands_.graph.opset < 11;
    require(node_.integer("antialias", 0) == 0 && node_.list("axes").empty() &&
                node_.text("keep_aspect_ratio_policy", "stretch") == "stretch",
            "it has antialias, axes or keep_aspect_ratio_policy");
    if (node_.input(3).empty()) {
      const std::vector<double> scales = operands_.values(node_.input(is_old ? 1 : 2), "scales");
      for (size_t i = 0; i < scales.size() && i < to.size(); ++i)
        require(std::abs(scales[i] * static_cast<double>(from[i]) - static_cast<double>(to[i])) <=
                    0x1p-23 * static_cast<double>(to[i]),
                "its scales do not give whole sizes");
    }
    const Shape sizes = from_layout(test_, to);
    std::string mode =
        node_.text("coordinate_transformation_mode", is_old ? "asymmetric" : "half_pixel");
    // PyTorch's mode differs only for an output of one pixel.
    if (mode == "pytorch_half_pixel" && std::count(sizes.begin() + 1, sizes.end() - 1, 1) == 0)
      mode = "half_pixel";
    set_choice(test_, kCoordinates, choice<Coordinates>(kCoordinates, mode));
    set_choice(test_, kInterpolation,
               choice<Interpolation>(kInterpolation, node_.text("mode", "nearest")));
    if (interpolation_of(test_) == Interpolation::nearest)
      set_choice(
          test_, kNearestMode,
          choice<NearestMode>(kNearestMode,
                              node_.text("nearest_mode", is_old ? "floor" : "round_prefer_floor")));
    for (size_t i = 1; i + 1 < sizes.size(); ++i) kSizes.set(test_, sizes[i], i - 1);
  }

  void read_pad() {
    require(node_.text("mode", "constant") == "constant" && node_.input(3).empty(),
            "it has axes, or pads with no constant");
    const Shape pads = integers("pads", 1);
    require(pads.size() == 2 * shape().size(), "it has {} pads", pads.size());
    kPadBefore.set_list(test_, {pads.begin(), pads.begin() + std::ssize(shape())});
    kPadAfter.set_list(test_, {pads.begin() + std::ssize(shape()), pads.end()});
    double value = node_.real("value", 0);
    if (const std::optional<Operand> stored = operands_.dequantized(node_.input(2))) {
      const Quantization own = operands_.quantization(*stored, "value");
      value = (operands_.values(stored->tensor, "value").front() - own.zero_point) * own.scale;
    } else if (!node_.input(2).empty()) {
      value = operands_.values(node_.input(2), "value").front();
    }
    if (of_codes_) value = (value - of_codes_->zero_point) * of_codes_->scale;
    kPadValue.set_real(test_, static_cast<float>(value));
  }

  void read_movement() {
    if (kind_ == "Gather")
      return set_gather(test_, node_.integer("axis", 0), integers("indices", 1));
    if (kind_ == "Transpose") {
      Shape order = node_.list("perm");
      for (int64_t axis = std::ssize(shape()); node_.list("perm").empty() && axis-- > 0;)
        order.push_back(axis);
      return set_transpose(test_, order);
    }
    if (kind_ != "Slice") return set_reshape(test_, operands_.graph.value(node_.output()).shape);
    const Shape starts = integers("starts", 1);
    const Shape ends = integers("ends", 2);
    const Shape axes = integers("axes", 3);
    const Shape steps = integers("steps", 4);
    begin_slice(test_);
    for (size_t i = 0; i < std::min(starts.size(), ends.size()); ++i) {
      slice_axis(test_,
                 axis_in(i < axes.size() ? axes[i] : static_cast<int64_t>(i), shape().size()),
                 starts[i], ends[i], i < steps.size() ? steps[i] : 1);
    }
  }

  Operands& operands_;
  const Node& node_;
  std::string kind_;
  std::optional<Quantization> of_codes_;
  Layer layer_;
  Case& test_ = layer_.test;
};

}  // namespace

Layer read_onnx_operator(Operands& operands, const Node& node, Op op,
                         const std::optional<Quantization>& of_codes) {
  return OnnxOperatorReader(operands, node, of_codes).read(op);
}

}  // namespace quantcheck::onnx_file
