// For oneDNN 2 and 3, whose ways to give scales, zero points and a bias differ.
#include <algorithm>

#include "models/export/programs/program.h"

namespace quantcheck {
namespace {

class OnednnWriter {
 public:
  OnednnWriter(const Case& test, const std::string& variant)
      : test_(test),
        geometry_(geometry_of(test)),
        is_v3_(!variant.starts_with("v2-")),
        is_matmul_(variant.ends_with("-matmul")),
        is_scaled_(!test.output.is_accumulator()) {}

  // Version 2 adds it before it scales, and version 3 after.
  std::optional<Bias> bias() const {
    if (!test_.bias || test_.has_bias(is_v3_ && is_scaled_ ? DType::f32 : DType::s32))
      return test_.bias;
    Bias converted{DType::f32, test_.bias->data};
    const std::vector<float> scales = channel_scales_of(test_);
    for (size_t c = 0; c < scales.size(); ++c) {
      const double unit = double{scales[c]} * test_.input().scale[0];
      converted.data[c] =
          static_cast<float>(is_v3_ ? converted.data[c] * unit : converted.data[c] / unit);
    }
    return converted;
  }

  std::string preparation() {
    text_ = "const engine cpu(engine::kind::cpu, 0);\nstream queue(cpu);\n";
    describe_tensors();
    text_ += "primitive_attr attributes;\nstd::unordered_map<int, memory> arguments;\n";
    add_scales();
    add_zero_points();
    add_clamp();
    describe_primitive();
    text_ +=
        "if (!at_start) std::printf(\"oneDNN runs %s\\n\", chosen.impl_info_str());\n"
        "memory given(weights, cpu, w), packed(chosen.weights_desc(), cpu);\n"
        "reorder(given, packed).execute(queue, given, packed);\n"
        "arguments[DNNL_ARG_WEIGHTS] = packed;\n";
    if (test_.bias) text_ += "arguments[DNNL_ARG_BIAS] = memory(biases, cpu, bias);\n";
    return text_ + "const primitive operation(chosen);\n";
  }

 private:
  static Shape joined(Shape first, const Shape& rest) {
    first.insert(first.end(), rest.begin(), rest.end());
    return first;
  }

  // Its dimensions count the channels before the image's, and the tag gives their order in memory.
  void describe(const char* name, const Shape& dims, DType type, size_t innermost) {
    std::string tag = std::string("abcdef").substr(0, dims.size());
    std::rotate(tag.begin() + innermost, tag.begin() + innermost + 1, tag.end());
    text_ += fmt::format("const memory::desc {}({}, Type::{}, Tag::{});\n", name,
                         integer_list(dims), name_of(type), tag);
  }

  Shape leading_dims() const {
    const Shape& shape = test_.input().shape;
    if (is_matmul_ && shape.size() > 1) return {shape.begin(), shape.end() - 1};
    return {test_.is_conv() ? geometry_.batch : geometry_.rows()};
  }

  void describe_tensors() {
    const Geometry& g = geometry_;
    const Shape leading = leading_dims();
    const Shape ones(leading.size() - 1, 1);
    Shape out = axis_values(test_, &Axis::size);
    for (int i = 0; i < std::ssize(out); ++i) out[i] = g.output_size(i);
    const size_t skipped = test_.layout == Layout::nchw ? out.size() : 0;
    describe("source",
             joined(joined(leading, {g.input_channels()}), axis_values(test_, &Axis::size)),
             test_.input().dtype, leading.size() + skipped);
    describe("result", joined(joined(leading, {g.output_channels()}), out), test_.output.dtype,
             leading.size() + skipped);
    Shape filter = g.groups > 1 ? Shape{g.groups, g.group_outputs, g.group_inputs}
                                : Shape{g.group_outputs, g.group_inputs};
    size_t innermost = filter.size() - 1 + skipped;
    if (is_matmul_) {
      filter = joined(ones, {g.group_inputs, g.group_outputs});
      innermost = ones.size();
    }
    filter = joined(filter, axis_values(test_, &Axis::kernel));
    describe("weights", filter, test_.weights.dtype, innermost);
    text_ += fmt::format("const memory::desc any_weights({}, Type::{}, Tag::any);\n",
                         integer_list(filter), name_of(test_.weights.dtype));
    const Shape dims =
        joined(is_matmul_ ? Shape(leading.size(), 1) : Shape{}, {g.output_channels()});
    if (test_.bias) describe("biases", dims, bias()->dtype, dims.size() - 1);
    if (!test_.bias) text_ += "const memory::desc biases;\n";
  }

  int channel_mask() const {
    if (is_matmul_) return 1 << leading_dims().size();
    if (!is_v3_) return 2;
    return geometry_.groups > 1 ? 3 : 1;
  }

  void add_argument(const char* kind, const char* tensor, const char* type,
                    const std::string& list) {
    text_ += fmt::format("arguments[DNNL_ARG_ATTR_{} | DNNL_ARG_{}] = parameters<{}>(cpu, {});\n",
                         kind, tensor, type, list);
  }

  void add_scales() {
    if (!is_scaled_) return;
    const int mask = test_.weights.scale.size() > 1 ? channel_mask() : 0;
    std::vector<float> scales = mask != 0 ? channel_scales_of(test_) : test_.weights.scale;
    if (!is_v3_) {
      for (float& scale : scales)
        scale = static_cast<float>(double{scale} * test_.input().scale[0] /
                                   test_.output.scale.value_or(1));
      text_ += fmt::format("attributes.set_output_scales({}, {});\n", mask, float_list(scales));
      return;
    }
    const auto add = [&](const char* tensor, int own_mask, const std::vector<float>& values) {
      text_ += fmt::format("attributes.set_scales_mask(DNNL_ARG_{}, {});\n", tensor, own_mask);
      add_argument("SCALES", tensor, "float", float_list(values));
    };
    add("SRC", 0, test_.input().scale);
    add("WEIGHTS", mask, scales);
    if (test_.output.scale) add("DST", 0, {*test_.output.scale});
  }

  void add_zero_points() {
    const auto add = [&](const char* tensor, Shape zeros) {
      if (std::ranges::count(zeros, zeros[0]) == std::ssize(zeros)) zeros.resize(1);
      if (zeros == Shape{0}) return;
      const int mask = zeros.size() > 1 ? channel_mask() : 0;
      text_ +=
          is_v3_ ? fmt::format("attributes.set_zero_points_mask(DNNL_ARG_{}, {});\n", tensor, mask)
                 : fmt::format(
                       "attributes.set_zero_points(DNNL_ARG_{}, {}, {{DNNL_RUNTIME_S32_VAL}});\n",
                       tensor, mask);
      add_argument("ZERO_POINTS", tensor, "int32_t", integer_list(zeros));
    };
    add("SRC", {test_.input().zero_point[0]});
    add("WEIGHTS", channel_zero_points_of(test_));
    add("DST", {test_.output.zero_point});
  }

  // A post-op comes before the output's zero point and, in version 3, before its scale.
  void add_clamp() {
    const Output& output = test_.output;
    if (output.dtype == DType::f32 || !output.is_clamped()) return;
    const auto bound = [&](double stored) {
      return float_literal((stored - output.zero_point) * (is_v3_ ? output.scale.value_or(1) : 1));
    };
    const bool is_relu =
        output.lower_clamp() == output.zero_point && output.upper_clamp() == highest(output.dtype);
    text_ += fmt::format(
        "post_ops clamp;\nclamp.append_eltwise({}algorithm::eltwise_{}, {}, {});\n"
        "attributes.set_post_ops(clamp);\n",
        is_v3_ ? "" : "1, ", is_relu ? "relu" : "clip", bound(output.lower_clamp()),
        is_relu ? "0" : bound(output.upper_clamp()));
  }

  void describe_primitive() {
    std::string name = is_matmul_ ? "matmul" : "inner_product_forward";
    std::string operands = "source, any_weights, biases, result";
    if (test_.is_conv()) {
      const std::string conv = test_.op == Op::conv ? "convolution" : "deconvolution";
      Shape holes;
      Shape ends;
      for (const Window& window : test_.windows) {
        holes.push_back(window.dilation - 1);
        ends.push_back(window.pad_end - window.output_padding);
      }
      name = conv + "_forward";
      operands = fmt::format(
          "algorithm::{}_direct,\n    {},\n    /* strides */ {}, /* dilations */ {}, /* pads */ "
          "{}, {}",
          conv, operands, integer_list(axis_values(test_, &Axis::stride)), integer_list(holes),
          integer_list(axis_values(test_, &Axis::pad_begin)), integer_list(ends));
    }
    if (!is_matmul_) operands = "prop_kind::forward_inference, " + operands;
    text_ += fmt::format(
        "const {}::primitive_desc chosen(\n    {});\n", name,
        is_v3_ ? "cpu, " + operands + ", attributes" : "{" + operands + "}, attributes, cpu");
  }

  const Case& test_;
  Geometry geometry_;
  bool is_v3_;
  bool is_matmul_;
  bool is_scaled_;
  std::string text_;
};

std::string_view onednn_isa(const std::string& variant) {
  constexpr std::pair<std::string_view, std::string_view> kLevels[] = {
      {"-sse41-", "sse41"},
      {"-avx2-vnni-", "avx2_vnni"},
      {"-avx2-", "avx2"},
      {"-avx512-vnni-", "avx512_core_vnni"}};
  for (const auto& [part, isa] : kLevels) {
    if (variant.find(part) != std::string::npos) return isa;
  }
  return "avx512_core";
}

}  // namespace

Program onednn_program(const Case& test, const std::string& variant) {
  OnednnWriter writer(test, variant);
  Program program(test);
  program.bias = writer.bias();
  program.flags = "-ldnnl -fopenmp";
  if (!variant.starts_with("v2-")) {
    program.framework = "onnxruntime";
    program.flags = std::string(kFlagsOfPrefix) + " -ldnnl -lgomp";
  }
  program.prepare = writer.preparation();
  program.head = R"(#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>

using namespace dnnl;
using Tag = memory::format_tag;
using Type = memory::data_type;
)";
  if (program.prepare.find("parameters<") != std::string::npos)
    program.head += R"(
template <class T>
memory parameters(const engine& cpu, const std::vector<T>& values) {
  memory all({{(long)values.size()}, std::is_integral_v<T> ? Type::s32 : Type::f32, Tag::a}, cpu);
  std::copy(values.begin(), values.end(), (T*)all.get_data_handle());
  return all;
}
)";
  program.start = fmt::format("set_max_cpu_isa(cpu_isa::{});\nomp_set_num_threads({});\n",
                              onednn_isa(variant), test.threads);
  program.call = [](const Case&) {
    return "arguments[DNNL_ARG_SRC] = memory(source, cpu, x);\n"
           "arguments[DNNL_ARG_DST] = memory(result, cpu, y);\n"
           "operation.execute(queue, arguments);\nqueue.wait();\n";
  };
  return program;
}

}  // namespace quantcheck
