// Writes a program for oneDNN 2 or 3. The two take scales, zero points and a bias in different
// ways.
#include <algorithm>
#include <cfloat>

#include "libraries/onednn/operator_program.h"
#include "models/export/program.h"
#include "oracle/formats/formats.h"

namespace quantcheck {
namespace {

class OnednnWriter {
 public:
  OnednnWriter(const Case& test, const std::string& variant)
      : test_(test),
        geometry_(geometry_of(test)),
        is_v3_(!variant.starts_with("v2-")),
        is_matmul_(variant.ends_with("-matmul") || variant.ends_with("-compressed")),
        has_nibbles_(bits_of(test.weights.dtype) == 4),
        is_scaled_(!test.output.is_accumulator()) {}

  // Version 2 adds the bias before it scales, and version 3 after.
  std::optional<Bias> bias() const {
    if (!test_.bias || is_float(test_.bias->dtype) == (is_v3_ && is_scaled_)) return test_.bias;
    Bias converted{DType::f32, test_.bias->data};
    const std::vector<float> scales = per_channel(test_, test_.weights.scale);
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
    if (const DType input = test_.input().dtype; is_float(input))
      text_ += fmt::format("attributes.set_fpmath_mode(fpmath_mode::{}, true);\n",
                           input == DType::f32 ? "strict" : name_of(input));
    describe_primitive();
    text_ += "if (!at_start) std::printf(\"oneDNN runs %s\\n\", chosen.impl_info_str());\n";
    add_weights();
    if (test_.bias) text_ += "arguments[DNNL_ARG_BIAS] = memory(biases, cpu, bias);\n";
    return text_ + "const primitive operation(chosen);\n";
  }

 private:
  static Shape joined(Shape first, const Shape& rest) {
    first.insert(first.end(), rest.begin(), rest.end());
    return first;
  }

  // No reorder moves 4-bit weights, so their layout is one of the two plain ones.
  bool has_channels_innermost() const {
    const int64_t outputs = test_.output_channels();
    return has_nibbles_ && (outputs % 4 == 0 || (geometry_.depth() % 2 == 1 && outputs > 1));
  }

  void add_weights() {
    if (!has_nibbles_) {
      text_ +=
          "memory given(weights, cpu, w), packed(chosen.weights_desc(), cpu);\n"
          "reorder(given, packed).execute(queue, given, packed);\n"
          "arguments[DNNL_ARG_WEIGHTS] = packed;\n";
      return;
    }
    const std::string index =
        has_channels_innermost()
            ? fmt::format("i % {0} * {1} + i / {0}", test_.output_channels(), geometry_.depth())
            : "i";
    text_ += fmt::format(
        "std::vector<int> codes;\nfor (long i = 0; i < {}; ++i) codes.push_back(w[{}]);\n"
        "arguments[DNNL_ARG_WEIGHTS] = nibbles(cpu, weights, codes);\n",
        test_.weights.data.size(), index);
  }

  // Declares a descriptor. Its dimensions list the channels before the image's axes, and its tag
  // gives their order in memory.
  void describe(const char* name, const Shape& dims, DType type, size_t innermost) {
    std::string tag = std::string("abcdef").substr(0, dims.size());
    std::rotate(tag.begin() + innermost, tag.begin() + innermost + 1, tag.end());
    text_ += fmt::format("const memory::desc {}({}, Type::{}, Tag::{});\n", name,
                         integer_list(dims), name_of(type), tag);
  }

  Shape leading_dims() const {
    const Shape& shape = test_.input().shape;
    if (is_matmul_ && shape.size() > 1) return {shape.begin(), shape.end() - 1};
    return {is_conv(test_) ? geometry_.batch : geometry_.rows()};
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
      innermost = ones.size() + (has_channels_innermost() ? 1 : 0);
    }
    filter = joined(filter, axis_values(test_, &Axis::kernel));
    describe("weights", filter, test_.weights.dtype, innermost);
    if (!has_nibbles_)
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

  // Returns the weights' parameters in the library's order: by block, and then by channel.
  template <class T>
  std::vector<T> spread(const std::vector<T>& own) const {
    std::vector<T> values;
    for (int64_t block = 0; block < test_.weights.blocks_per_row(); ++block) {
      for (int64_t c = 0; c < test_.output_channels(); ++c)
        values.push_back(own[test_.parameter_index(c) + block]);
    }
    return values;
  }

  // `kind` is "scales" or "zero_points". Unless the values are `common`, they vary as those of the
  // weights do.
  void add_parameters(const std::string& kind, const char* tensor, bool common, DType type,
                      size_t count, const std::string& list) {
    const int64_t block = common ? 0 : test_.weights.block;
    const int mask = common ? 0 : channel_mask() + (block > 0 ? channel_mask() / 2 : 0);
    if (!is_v3_) {
      text_ += fmt::format("attributes.set_{}(DNNL_ARG_{}, {}, {{DNNL_RUNTIME_S32_VAL}});\n", kind,
                           tensor, mask);
    } else if (block == 0 && bits_of(type) == 32) {
      text_ += fmt::format("attributes.set_{}_mask(DNNL_ARG_{}, {});\n", kind, tensor, mask);
    } else {
      text_ +=
          fmt::format("attributes.set_{}(DNNL_ARG_{}, {}, {}, Type::{});\n", kind, tensor, mask,
                      integer_list(block > 0 ? Shape{block, 1} : Shape{}), name_of(type));
    }
    text_ += fmt::format(
        "arguments[DNNL_ARG_ATTR_{} | DNNL_ARG_{}] = {}(cpu, {{{{{}}}, Type::{}, Tag::a}}, {});\n",
        is_float(type) ? "SCALES" : "ZERO_POINTS", tensor,
        bits_of(type) == 4 ? "nibbles" : fmt::format("parameters<{}>", element_type_of(type)),
        count, name_of(type), list);
  }

  void add_scales() {
    if (!is_scaled_) return;
    const Tensor& weights = test_.weights;
    const bool common = weights.scale.size() == 1 && weights.block == 0;
    std::vector<float> scales = common ? std::vector{weights.scale[0]} : spread(weights.scale);
    if (!is_v3_) {
      for (float& scale : scales)
        scale = static_cast<float>(double{scale} * test_.input().scale[0] /
                                   test_.output.scale.value_or(1));
      text_ += fmt::format("attributes.set_output_scales({}, {});\n", common ? 0 : channel_mask(),
                           float_list(scales));
      return;
    }
    const auto add_one = [&](const char* tensor, float scale) {
      add_parameters("scales", tensor, true, DType::f32, 1, float_list({scale}));
    };
    if (!is_float(test_.input().dtype)) add_one("SRC", test_.input().scale[0]);
    add_parameters("scales", "WEIGHTS", common, weights.scale_type, scales.size(),
                   float_list(scales));
    if (test_.output.scale) add_one("DST", *test_.output.scale);
  }

  // The JIT code for blocks or 4 bits takes only zero points of their tensors' own types. The
  // library takes 4-bit zero points only if both sizes are even.
  void add_zero_points() {
    const bool is_grouped = has_nibbles_ || test_.weights.block > 0;
    const auto add = [&](const char* tensor, std::vector<int32_t> zeros, DType own) {
      if (are_all_equal(zeros)) zeros.resize(1);
      if (zeros == std::vector{0}) return;
      const bool keeps_type = is_grouped || (zeros.size() > 1 && !is_static_8_bit(test_));
      add_parameters("zero_points", tensor, zeros.size() == 1, keeps_type ? own : DType::s32,
                     zeros.size(), integer_list(zeros));
    };
    DType type = test_.weights.dtype;
    if (test_.output_channels() % 2 == 1 || geometry_.depth() % 2 == 1)
      type = lowest(type) == 0 ? DType::u8 : DType::s8;
    add("SRC", test_.input().zero_point, test_.input().dtype);
    add("WEIGHTS", spread(test_.weights.zero_point), type);
    add("DST", {test_.output.zero_point}, DType::s32);
  }

  // A post-op comes before the output's zero point and, in version 3, before its scale.
  void add_clamp() {
    const Output& output = test_.output;
    if (!output.is_clamped()) return;
    const auto bound = [&](double stored) {
      if (is_float(output.dtype) && (stored == INT32_MIN || stored == INT32_MAX))
        return float_literal(stored < 0 ? -FLT_MAX : FLT_MAX);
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
    std::string operands =
        fmt::format("source, {}weights, biases, result", has_nibbles_ ? "" : "any_");
    if (is_conv(test_)) {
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
  bool has_nibbles_;
  bool is_scaled_;
  std::string text_;
};

std::string_view onednn_isa(const std::string& variant) {
  constexpr std::pair<std::string_view, std::string_view> kLevels[] = {
      {"-sse41-", "sse41"},
      {"-avx2-vnni-", "avx2_vnni"},
      {"-avx2-", "avx2"},
      {"-avx512-bf16-", "avx512_core_bf16"},
      {"-avx512-vnni-", "avx512_core_vnni"}};
  for (const auto& [part, isa] : kLevels) {
    if ((variant + "-").find(part) != std::string::npos) return isa;
  }
  return "avx512_core";
}

void add_onednn_layer(Program& program, const std::string& variant) {
  const Case& test = program.test;
  if (!variant.ends_with("-compressed")) require_static_8_bit(test, "onednn/" + variant);
  require_part(test.weights.offset.empty(), "oneDNN", "offsets");
  require_part(bits_of(test.weights.dtype) >= 4, "oneDNN", "2-bit weights");
  OnednnWriter writer(test, variant);
  program.bias = writer.bias();
  program.prepare = writer.preparation();
  program.call = [](const Case&) {
    return "arguments[DNNL_ARG_SRC] = memory(source, cpu, x);\n"
           "arguments[DNNL_ARG_DST] = memory(result, cpu, y);\n"
           "operation.execute(queue, arguments);\nqueue.wait();\n";
  };
}

}  // namespace

Program onednn_program(const Case& test, const ProgramTarget& target) {
  const std::string& variant = target.variant;
  const bool is_for_operators = variant.find("-operators-") != std::string::npos;
  require_part(is_for_operators != test.has_weights(), "onednn/" + variant, "op {}",
               name_of(test.op));
  require_part(test.input().dtype != DType::s16 && test.output.dtype != DType::s16, "oneDNN",
               "s16");
  Program program(test);
  if (is_for_operators) {
    add_onednn_operator(program, !variant.starts_with("v2-"));
  } else {
    add_onednn_layer(program, variant);
  }
  program.flags = "-ldnnl -fopenmp";
  program.head = R"(#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>

using namespace dnnl;
using Tag = memory::format_tag;
using Type = memory::data_type;
)";
  if (program.prepare.find("parameters<") != std::string::npos)
    program.head += R"(
template <class T>
memory parameters(const engine& cpu, const memory::desc& layout, const std::vector<T>& values) {
  memory all(layout, cpu);
  std::copy(values.begin(), values.end(), (T*)all.get_data_handle());
  return all;
}
)";
  if (program.prepare.find("nibbles(") != std::string::npos)
    program.head += R"(
memory nibbles(const engine& cpu, const memory::desc& layout, const std::vector<int>& codes) {
  memory all(layout, cpu);
  auto* bytes = (uint8_t*)all.get_data_handle();
  for (size_t i = 0; i < codes.size(); ++i)
    bytes[i / 2] = i % 2 == 0 ? codes[i] & 15 : bytes[i / 2] | codes[i] << 4;
  return all;
}
)";
  program.start = fmt::format("set_max_cpu_isa(cpu_isa::{});\nomp_set_num_threads({});\n",
                              onednn_isa(variant), test.threads);
  return program;
}

}  // namespace quantcheck
