// Turns a case of an operator without weights into calls of oneDNN 2 or 3. Most primitives take no
// zero points, so they compute with the stored codes, and post-ops give the output's codes.
#include "libraries/onednn/operator_program.h"

#include <algorithm>

#include "oracle/layout.h"
#include "oracle/operators/attributes.h"

namespace quantcheck {
namespace {

class OnednnOperatorWriter {
 public:
  OnednnOperatorWriter(const Case& test, bool is_v3)
      : test_(test),
        x_(test.input()),
        result_(output_shape(test)),
        step_(test.output.scale.value_or(1)),
        is_v3_(is_v3),
        source_(has_input_list(test) ? "x0" : "x") {}

  void add_to(Program& program) {
    text_ =
        "const engine cpu(engine::kind::cpu, 0);\nstream queue(cpu);\n"
        "primitive_attr attributes;\npost_ops after;\n"
        "std::unordered_map<int, memory> arguments;\n";
    write_primitive();
    program.prepare = text_ +
                      "if (!at_start) std::printf(\"oneDNN runs %s\\n\", chosen.impl_info_str());\n"
                      "const primitive operation(chosen.get());\n";
    call_ += fmt::format(
        "arguments[DNNL_ARG_SRC] = memory(source, cpu, {});\n"
        "arguments[DNNL_ARG_DST] = memory(result, cpu, y);\n"
        "operation.execute(queue, arguments);\nqueue.wait();\n",
        source_);
    program.call = [text = call_](const Case&) { return text; };
  }

 private:
  static void require(bool holds, std::string_view what) {
    require_part(holds, "oneDNN", "{}", what);
  }

  void write_primitive() {
    switch (test_.op) {
      case Op::add:
      case Op::sub:
      case Op::mul:
        return binary();
      case Op::average_pool:
      case Op::max_pool:
        return pool();
      case Op::mean:
      case Op::sum:
        return reduction();
      case Op::softmax:
        return softmax();
      case Op::sigmoid:
        return activation("logistic");
      case Op::tanh:
        return activation("tanh");
      case Op::hard_swish:
        return activation("hardswish", 1.0 / 6, 0.5);
      case Op::gelu:
        return activation(approximation_of(test_) == Approximation::tanh ? "gelu_tanh"
                                                                         : "gelu_erf");
      case Op::relu:
      case Op::leaky_relu:
        return relu();
      case Op::quantize:
      case Op::dequantize:
      case Op::requantize:
        return reorder(strides_of(result_));
      case Op::batch_matmul:
        return matmul();
      case Op::resize:
        return resize();
      default:
        require(test_.op == Op::rearrange, name_of(test_.op));
        return rearrange();
    }
  }

  // An empty axis must not make the strides before it 0.
  static Shape strides_of(Shape dims) {
    std::ranges::replace(dims, 0, 1);
    return row_major_strides(dims);
  }

  void declare(const char* name, const Shape& dims, DType type, const Shape& strides) {
    text_ += fmt::format("const memory::desc {}({}, Type::{}, memory::dims{});\n", name,
                         integer_list(dims), name_of(type), integer_list(strides));
  }

  void declare(const char* name, const Shape& dims, DType type) {
    declare(name, dims, type, strides_of(dims));
  }

  // The library lists the channels second in either layout.
  void declare_images() {
    const auto image = [&](const char* name, Shape dims, DType type) {
      Shape strides = strides_of(dims);
      std::rotate(dims.begin() + 1, dims.end() - 1, dims.end());
      std::rotate(strides.begin() + 1, strides.end() - 1, strides.end());
      declare(name, dims, type, is_channels_first(test_) ? strides_of(dims) : strides);
    };
    image("source", x_.shape, x_.dtype);
    image("result", result_, test_.output.dtype);
  }

  Shape at_full_rank(const Shape& shape) const {
    Shape dims(result_.size(), 1);
    std::ranges::copy_backward(shape, dims.end());
    return dims;
  }

  void add_scale(const char* tensor, double value) {
    const auto scale = static_cast<float>(value);
    if (scale == 1) return;
    if (!is_v3_) {
      text_ +=
          fmt::format("attributes.set_scales(DNNL_ARG_{}, 0, {});\n", tensor, float_list({scale}));
      return;
    }
    text_ += fmt::format(
        "attributes.set_scales_mask(DNNL_ARG_{0}, 0);\n"
        "arguments[DNNL_ARG_ATTR_SCALES | DNNL_ARG_{0}] =\n"
        "    parameters<float>(cpu, {{{{1}}, Type::f32, Tag::a}}, {1});\n",
        tensor, float_list({scale}));
  }

  // Version 2 takes one factor for all three.
  void add_scales(float source, float weights, float result) {
    if (!is_v3_) {
      text_ += fmt::format("attributes.set_output_scales(0, {});\n",
                           float_list({static_cast<float>(double{source} * weights / result)}));
      return;
    }
    add_scale("SRC", source);
    add_scale("WEIGHTS", weights);
    add_scale("DST", result);
  }

  void add_zero_point(const char* tensor, int32_t zero) {
    if (zero == 0) return;
    text_ += fmt::format(
        "attributes.set_zero_points{1}(DNNL_ARG_{0}, 0{2});\n"
        "arguments[DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_{0}] =\n"
        "    parameters<int32_t>(cpu, {{{{1}}, Type::s32, Tag::a}}, {{{3}}});\n",
        tensor, is_v3_ ? "_mask" : "", is_v3_ ? "" : ", {DNNL_RUNTIME_S32_VAL}", zero);
  }

  void add_post_op(const char* name, double alpha, double beta) {
    text_ += fmt::format("after.append_eltwise({}algorithm::eltwise_{}, {}, {});\n",
                         is_v3_ ? "" : "1, ", name, float_literal(static_cast<float>(alpha)),
                         float_literal(static_cast<float>(beta)));
    has_post_ops_ = true;
  }

  // The primitive's result times `factor` is in output steps, and is too large by `excess`.
  void add_output_stage(double factor, double excess) {
    const Output& y = test_.output;
    if (factor != 1 || excess != y.zero_point) add_post_op("linear", factor, y.zero_point - excess);
    if (y.is_clamped()) add_post_op("clip", y.lower_clamp(), y.upper_clamp());
  }

  // The primitive's result holds the input's zero point `count` times.
  void add_rescaling(int64_t count = 1) {
    const double factor = double{x_.scale[0]} / step_;
    add_output_stage(factor, static_cast<double>(count * x_.zero_point[0]) * factor);
  }

  void choose(std::string_view name, const std::string& operands) {
    if (has_post_ops_) text_ += "attributes.set_post_ops(after);\n";
    text_ += fmt::format("const {}::primitive_desc chosen(\n    {});\n", name,
                         is_v3_ ? fmt::format("cpu, {}, attributes", operands)
                                : fmt::format("{}::desc({}), attributes, cpu", name, operands));
  }

  void binary() {
    const Tensor& other = test_.inputs[1];
    const bool is_product = test_.op == Op::mul;
    require(!is_product || (x_.zero_point[0] == 0 && other.zero_point[0] == 0),
            "a product of inputs with zero points");
    declare("source", at_full_rank(x_.shape), x_.dtype);
    declare("second", at_full_rank(other.shape), other.dtype);
    declare("result", result_, test_.output.dtype);
    const double left = x_.scale[0] / step_;
    const double right = is_product ? other.scale[0] : other.scale[0] / step_;
    add_scale("SRC_0", left);
    add_scale("SRC_1", right);
    add_output_stage(
        1, left * x_.zero_point[0] + (test_.op == Op::sub ? -right : right) * other.zero_point[0]);
    choose("binary",
           fmt::format("algorithm::binary_{}, source, second, result", name_of(test_.op)));
    call_ = "arguments[DNNL_ARG_SRC_1] = memory(second, cpu, x1);\n";
  }

  // The library has no `ceil_mode`, so an extra window gets more padding.
  void pool() {
    const Geometry g = geometry_of(test_);
    const bool counts_padding =
        test_.op == Op::average_pool && attributes::kCountIncludePad.get(test_) != 0;
    Shape strides, window, holes, begins, ends;
    for (int i = 0; i < g.rank; ++i) {
      const Axis& a = g.axes[i];
      const int64_t end = (result_[i + 1] - 1) * a.stride + a.kernel_span() - a.pad_begin;
      strides.push_back(a.stride);
      window.push_back(a.kernel);
      begins.push_back(a.pad_begin);
      holes.push_back(a.dilation - 1);
      ends.push_back(std::max(a.pad_end, end - a.size));
      require(!counts_padding || (ends.back() == a.pad_end &&
                                  (x_.zero_point[0] == 0 || a.pad_begin + a.pad_end == 0)),
              "this padding of an average pool");
    }
    declare_images();
    add_rescaling();
    const char* average = counts_padding ? "avg_include_padding" : "avg_exclude_padding";
    choose(
        is_v3_ ? "pooling_forward" : "pooling_v2_forward",
        fmt::format("prop_kind::forward_inference, algorithm::pooling_{}, source, result,\n"
                    "    /* strides */ {}, /* window */ {}, /* dilations */ {}, /* pads */ {}, {}",
                    test_.op == Op::max_pool ? "max" : average, integer_list(strides),
                    integer_list(window), integer_list(holes), integer_list(begins),
                    integer_list(ends)));
  }

  void reduction() {
    Shape dims = x_.shape;
    int64_t terms = 1;
    for (const int64_t axis : attributes::kAxes.list(test_)) {
      terms *= dims[axis];
      dims[axis] = 1;
    }
    declare("source", x_.shape, x_.dtype);
    declare("result", dims, test_.output.dtype);
    add_rescaling(test_.op == Op::sum ? terms : 1);
    choose("reduction",
           fmt::format("algorithm::reduction_{}, source, result, 0.f, 0.f", name_of(test_.op)));
  }

  // No attribute scales the exponents, so unless they are the codes, a reorder makes them first.
  void softmax() {
    const float rate = x_.scale[0] * attributes::kBeta.real(test_);
    declare("source", result_, rate == 1 ? x_.dtype : DType::f32);
    declare("result", result_, test_.output.dtype);
    if (rate != 1) {
      declare("codes", result_, x_.dtype);
      add_scales(rate, 1, 1);
      add_zero_point("SRC", x_.zero_point[0]);
      text_ +=
          "const reorder to_floats(reorder::primitive_desc(cpu, codes, cpu, source, attributes));\n"
          "auto first = arguments;\narguments.clear();\nattributes = primitive_attr();\n";
      call_ = fmt::format(
          "std::vector<float> exponents({});\nfirst[DNNL_ARG_SRC] = memory(codes, cpu, x);\n"
          "first[DNNL_ARG_DST] = memory(source, cpu, exponents.data());\n"
          "to_floats.execute(queue, first);\n",
          element_count(result_));
      source_ = "exponents.data()";
    }
    add_scales(1, 1, step_);
    // The output's scale comes after the post-ops.
    if (const double zero = test_.output.zero_point; zero != 0)
      add_post_op("linear", 1, zero * step_);
    choose(
        is_v3_ ? "softmax_forward" : "softmax_v2_forward",
        fmt::format("prop_kind::forward_inference, algorithm::softmax_accurate, source, result, {}",
                    test_.axis));
  }

  // The eltwise primitive has few functions for integers. As a post-op, a function gets floats.
  void activation(const char* function, double alpha = 0, double beta = 0) {
    declare("source", result_, x_.dtype);
    declare("zero", Shape(result_.size(), 1), x_.dtype);
    declare("result", result_, test_.output.dtype);
    text_ += fmt::format("arguments[DNNL_ARG_SRC_1] = parameters<{}>(cpu, zero, {{{}}});\n",
                         element_type_of(x_.dtype), x_.zero_point[0]);
    // The kernel tests both ways to apply the input's scale, and these cases take the second.
    if (test_.op != Op::leaky_relu || x_.zero_point[0] == 0) {
      add_scale("SRC_0", x_.scale[0]);
      add_scale("SRC_1", x_.scale[0]);
    } else {
      add_post_op("linear", x_.scale[0], 0);
    }
    add_post_op(function, alpha, beta);
    add_output_stage(1.0 / step_, 0);
    choose("binary", "algorithm::binary_sub, source, zero, result");
  }

  void relu() {
    const Output& y = test_.output;
    const float slope = test_.op == Op::relu ? 0 : attributes::kAlpha.real(test_);
    if (y.dtype != x_.dtype || step_ != x_.scale[0] || x_.zero_point[0] != 0 || y.zero_point != 0 ||
        y.is_clamped())
      return activation("relu", slope);
    declare("source", result_, x_.dtype);
    declare("result", result_, y.dtype);
    choose("eltwise_forward",
           fmt::format("prop_kind::forward_inference, algorithm::eltwise_relu, source, {}{}, 0.f",
                       is_v3_ ? "result, " : "", float_literal(slope)));
  }

  void reorder(const Shape& source_strides) {
    declare("source", result_, x_.dtype, source_strides);
    declare("result", result_, test_.output.dtype);
    add_scales(x_.scale[0], 1, step_);
    add_zero_point("SRC", x_.zero_point[0]);
    add_zero_point("DST", test_.output.zero_point);
    text_ += "const reorder::primitive_desc chosen(cpu, source, cpu, result, attributes);\n";
  }

  void rearrange() {
    const Movement movement = movement_of(test_);
    require(movement != Movement::gather, "a gather");
    const Shape given = strides_of(x_.shape);
    Shape strides = strides_of(result_);
    int64_t start = 0;
    for (size_t i = 0; i < strides.size() && movement != Movement::reshape; ++i) {
      if (movement == Movement::transpose) {
        strides[i] = given[attributes::kPermutation.list(test_)[i]];
      } else {
        strides[i] = given[i] * attributes::kSteps.list(test_)[i];
        start += given[i] * attributes::kStarts.list(test_)[i];
        require(strides[i] > 0, "a slice that goes backward");
      }
    }
    if (start > 0) source_ = fmt::format("x + {}", start);
    reorder(strides);
  }

  void matmul() {
    const auto matrices = [&](const char* name, const Tensor& input, const Attribute& transposes) {
      Shape dims = at_full_rank(input.shape);
      Shape strides = strides_of(dims);
      if (transposes.get(test_) != 0) {
        std::reverse(dims.end() - 2, dims.end());
        std::reverse(strides.end() - 2, strides.end());
      }
      declare(name, dims, input.dtype, strides);
    };
    const Tensor& right = test_.inputs[1];
    matrices("source", x_, attributes::kTransposeA);
    matrices("weights", right, attributes::kTransposeB);
    declare("result", result_, test_.output.dtype);
    add_scales(x_.scale[0], right.scale[0], step_);
    add_zero_point("SRC", x_.zero_point[0]);
    add_zero_point("WEIGHTS", right.zero_point[0]);
    add_zero_point("DST", test_.output.zero_point);
    choose("matmul", "source, weights, result");
    call_ = "arguments[DNNL_ARG_WEIGHTS] = memory(weights, cpu, x1);\n";
  }

  void resize() {
    const bool is_linear = interpolation_of(test_) == Interpolation::linear;
    require(coordinates_of(test_) == Coordinates::half_pixel &&
                (is_linear || nearest_mode_of(test_) == NearestMode::round_prefer_ceil),
            "these coordinates of a resize");
    declare_images();
    add_rescaling();
    choose("resampling_forward",
           fmt::format("prop_kind::forward_inference, algorithm::resampling_{}, source, result",
                       is_linear ? "linear" : "nearest"));
  }

  const Case& test_;
  const Tensor& x_;
  Shape result_;
  float step_;
  bool is_v3_;
  bool has_post_ops_ = false;
  std::string source_;  // This is the program's expression for the primitive's source.
  std::string text_;
  std::string call_;
};

}  // namespace

void add_onednn_operator(Program& program, bool is_v3) {
  OnednnOperatorWriter(program.test, is_v3).add_to(program);
}

}  // namespace quantcheck
