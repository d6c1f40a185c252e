// Writes a program for XNNPACK's operator API. The API has no version numbers, so the program
// follows the dates on which its arguments changed. A version that is not a date sorts last, and
// gets the newest API.
#include "models/export/program.h"

#include <algorithm>

#include "libraries/xnnpack/operator_program.h"
#include "oracle/formats/formats.h"

namespace quantcheck {
namespace {

constexpr std::string_view kFirstWithCaches = "2022-03-23";
constexpr std::string_view kFirstWithTwoCaches = "2023-04-12";
constexpr std::string_view kFirstWithReshape = "2023-06-06";
constexpr std::string_view kFirstWithOneCache = "2025-05-14";
constexpr std::string_view kFirstWithoutAlignment = "2025-05-27";
constexpr std::string_view kFirstWithFcWorkspace = "2025-06-06";
constexpr std::string_view kFirstWithRowSums = "2025-11-14";
constexpr int64_t kExtraBytes = 16;  // This is XNN_EXTRA_BYTES.

// A 1D conv is an image of one row.
std::array<Axis, 2> image_axes(const Case& test) {
  const Geometry g = geometry_of(test);
  return g.rank == 2 ? std::array{g.axes[0], g.axes[1]} : std::array{Axis{}, g.axes[0]};
}

class XnnpackWriter {
 public:
  XnnpackWriter(const Case& test, std::string version)
      : test_(test),
        version_(std::move(version)),
        is_float_(is_float(test.input().dtype)),
        is_dynamic_(test.quantizer != Quantizer::none),
        has_nibbles_(bits_of(test.weights.dtype) == 4) {}

  std::string creation() const {
    std::string text = "xnn_operator_t op;\n";
    const std::string arguments = is_float_ ? float_arguments(text) : static_arguments(text);
    const bool has_two_caches = version_ >= kFirstWithTwoCaches && version_ < kFirstWithOneCache;
    text += fmt::format("require(xnn_create_{}(\n    {},\n    {}, 0, {}&op));\n", name(),
                        geometry(), arguments,
                        has_two_caches                 ? "nullptr, nullptr, "
                        : version_ >= kFirstWithCaches ? "nullptr, "
                                                       : "");
    if (!is_dynamic_) return text;
    return text + "xnn_operator_t convert;\nrequire(xnn_create_convert_nc_f32_qd8(0, &convert));\n";
  }

  std::string call(const Case& one) const {
    const Geometry g = geometry_of(one);
    const auto [h, w] = image_axes(one);
    std::string sizes = is_conv(one) ? fmt::format("{}, {}, {}", g.batch, h.size, w.size)
                                     : std::to_string(g.rows());
    if (one.op == Op::conv_transpose)
      sizes += fmt::format(", {}, {}", h.output_padding, w.output_padding);
    const std::string run = "require(xnn_run_operator(op, pool));\n";
    if (version_ < kFirstWithReshape)
      return fmt::format("require(xnn_setup_{}(op, {}, x, y, pool));\n", name(), sizes) + run;

    std::string text = is_dynamic_ ? quantization(one) : "";
    std::string buffers = is_dynamic_ ? "codes, y" : "x, y";
    if (one.op == Op::conv) {
      const bool has_alignment = version_ < kFirstWithoutAlignment;
      text += has_alignment ? "size_t bytes = 0, alignment = 0;\n" : "size_t bytes = 0;\n";
      sizes += has_alignment ? ", &bytes, &alignment" : ", &bytes";
      buffers = "workspace(bytes), " + buffers;
    } else if (one.op == Op::fully_connected && is_dynamic_ && version_ >= kFirstWithFcWorkspace) {
      text += "size_t bytes = 0;\n";
      sizes += ", &bytes";
      buffers += ", workspace(bytes)";
    }
    return text +
           fmt::format(
               "require(xnn_reshape_{0}(op, {1}{2}, pool));\nrequire(xnn_setup_{0}(op, {3}{4}));\n",
               name(), sizes, is_conv(one) ? ", nullptr, nullptr" : "", buffers,
               is_dynamic_ ? ", parameters" : "") +
           run;
  }

 private:
  std::string name() const {
    if (!is_conv(test_)) return "fully_connected_nc_" + types();
    return (test_.op == Op::conv ? "convolution2d_nhwc_" : "deconvolution2d_nhwc_") + types();
  }

  std::string types() const {
    if (is_float_) {
      return std::string(is_dynamic_ ? "qd8_f32_" : "f32_") + (test_.weights.block > 0 ? "qb4w"
                                                               : has_nibbles_          ? "qc4w"
                                                                                       : "qc8w");
    }
    if (test_.input().dtype == DType::u8) return "qu8";
    if (test_.weights.scale.size() == 1) return "qs8";
    return version_ < kFirstWithReshape ? "qc8" : "qs8_qc8w";
  }

  std::string geometry() const {
    const Geometry g = geometry_of(test_);
    const auto [h, w] = image_axes(test_);
    const std::string row_strides =
        fmt::format("{}, {}", g.input_channels() + (is_dynamic_ ? 0 : test_.gaps.input),
                    g.output_channels() + test_.gaps.output);
    if (!is_conv(test_))
      return fmt::format("{}, {}, {}", g.input_channels(), g.output_channels(), row_strides);
    return fmt::format(
        "/* pads */ {}, {}, {}, {}, /* window */ {}, {}, /* strides */ {}, {}, "
        "/* dilations */ {}, {},\n    /* groups */ {}, {}, {}, {}",
        h.pad_begin, w.pad_end, h.pad_end, w.pad_begin, h.kernel, w.kernel, h.stride, w.stride,
        h.dilation, w.dilation, g.groups, g.group_inputs, g.group_outputs, row_strides);
  }

  // Each of these two returns the arguments after the geometry, and declares what they need.
  std::string static_arguments(std::string& declarations) const {
    std::string weights = float_literal(test_.weights.scale[0]);
    if (test_.input().dtype == DType::u8) {
      weights = fmt::format("{}, {}", test_.weights.zero_point[0], weights);
    } else if (test_.weights.scale.size() > 1) {
      declarations += fmt::format("const float scales[] = {};\n",
                                  float_list(per_channel(test_, test_.weights.scale)));
      weights = "scales";
    }
    const Output& output = test_.output;
    return fmt::format("/* input */ {}, {}, /* weights */ {}, w, bias, /* output */ {}, {}, {}, {}",
                       test_.input().zero_point[0], float_literal(test_.input().scale[0]), weights,
                       output.zero_point, float_literal(output.scale.value_or(1)),
                       output.lower_clamp(), output.upper_clamp());
  }

  std::string float_arguments(std::string& declarations) const {
    const Tensor& weights = test_.weights;
    std::string arguments = "scales, w";
    if (weights.block > 0) {
      Shape halves;
      for (const float scale : weights.scale)
        halves.push_back(std::bit_cast<uint32_t>(scale) >> 16);
      declarations += fmt::format("const uint16_t scales[] = {};  // bf16\n", integer_list(halves));
    } else {
      declarations += fmt::format("const float scales[] = {};\n",
                                  float_list(per_channel(test_, test_.weights.scale)));
    }
    if (has_nibbles_) {
      const bool takes_signed = is_dynamic_ && weights.block == 0 && weights.dtype == DType::s4;
      const int zero_point = takes_signed ? 0 : 8;
      declarations += fmt::format(
          "std::vector<uint8_t> nibbles;  // Each channel starts at a byte.\n"
          "for (long c = 0; c < {0}; ++c) {{\n"
          "  auto code = [&](long k) {{ return (k < {1} ? w[c * {1} + k] + {2} : {3}) & 15; }};\n"
          "  for (long k = 0; k < {1}; k += 2) nibbles.push_back(code(k) | code(k + 1) << 4);\n"
          "}}\nnibbles.resize(nibbles.size() + XNN_EXTRA_BYTES);\n",
          test_.output_channels(), geometry_of(test_).depth(), zero_point - weights.zero_point[0],
          is_dynamic_ ? zero_point : 0);
      arguments =
          fmt::format("{}{}, scales, nibbles.data()",
                      weights.block > 0 ? fmt::format("{}, ", weights.block) : "", zero_point);
    }
    const Output& output = test_.output;
    return fmt::format("/* weights */ {}, {}, /* output */ {}, {}", arguments,
                       test_.bias ? "bias" : "nullptr",
                       output.min ? float_literal(*output.min) : "-INFINITY",
                       output.max ? float_literal(*output.max) : "INFINITY");
  }

  // The library's own operator quantizes each row of an FC, or each image of a conv.
  std::string quantization(const Case& one) const {
    const Geometry g = geometry_of(one);
    const int64_t rows = is_conv(one) ? g.batch : g.rows();
    const Shape& shape = one.input().shape;
    const int64_t length =
        is_conv(one) ? element_count(Shape(shape.begin() + 1, shape.end())) : shape.back();
    return fmt::format(
        "static auto* codes = (int8_t*)guarded(\"quantized input\", {0} * {1}, 1, "
        "XNN_EXTRA_BYTES);\n"
        "static auto* parameters = (xnn_quantization_params*)guarded(\"quantization parameters\",\n"
        "    ({0} + XNN_EXTRA_QUANTIZATION_PARAMS) * sizeof(xnn_quantization_params), 4);\n"
        "require(xnn_reshape_convert_nc_f32_qd8(convert, {0}, {1}, {2}, {1}, pool));\n"
        "require(xnn_setup_convert_nc_f32_qd8(convert, x, codes, {3}parameters));\n"
        "require(xnn_run_operator(convert, pool));\n",
        rows, length, length + one.gaps.input, version_ >= kFirstWithRowSums ? "nullptr, " : "");
  }

  Case test_;
  std::string version_;
  bool is_float_;
  bool is_dynamic_;
  bool has_nibbles_;
};

// Returns the statements that cap the library at the kernel's instruction set.
std::string xnnpack_cap(const std::string& variant, const std::string& version) {
  const bool has_family = variant.starts_with("float-") || variant.starts_with("operators-");
  const std::string level = variant.substr(has_family ? variant.find('-') + 1 : 0);
  const bool is_current = version >= kFirstWithReshape;
  std::vector<std::string_view> flags;
  const auto clear = [&](std::string_view flag, bool is_above) {
    if (is_above) flags.push_back(flag);
  };
  if (level.starts_with("neon")) {
    clear("dot", level == "neon");
    clear("i8mm", is_current && level != "neon-i8mm");
  } else if (level != "native") {
    const bool has_avx2 = level.starts_with("avx2") || level.starts_with("avx512");
    clear("xop", true);
    clear("ssse3", level == "sse2");
    clear("sse4_1", level == "sse2" || level == "ssse3");
    clear("avx", !level.starts_with("avx"));
    for (const char* flag : {"avx2", "fma3", "f16c"}) clear(flag, !has_avx2);
    clear("avx512f", !level.starts_with("avx512"));
    clear("avxvnni", is_current && level != "avx2-vnni");
    clear("avx512vnni", is_current && level != "avx512-vnni");
    for (const char* flag : {"avx_vnni_int8", "amx_int8"}) clear(flag, is_current);
  }
  std::string text;
  for (const std::string_view flag : flags) text += fmt::format("cpuinfo_isa.{} = false;\n", flag);
  return text;
}

}  // namespace

Program xnnpack_program(const Case& test, const ProgramTarget& target) {
  const bool is_float_kernel = target.variant.starts_with("float-");
  const std::string kernel = "xnnpack/" + target.variant;
  require_part(target.variant.starts_with("operators-") != test.has_weights(), kernel, "op {}",
               name_of(test.op));
  if (test.has_weights()) {
    if (!is_float_kernel) require_static_8_bit(test, "a program for XNNPACK");
    require_part(is_float_kernel == is_float(test.input().dtype), kernel, "input.dtype {}",
                 name_of(test.input().dtype));
  }
  Program program(test);
  if (test.bias && is_float_kernel && test.quantizer == Quantizer::none) {
    // The weight-only operators add the bias before they scale.
    const std::vector<float> scales = per_channel(test, test.weights.scale);
    program.bias = Bias{DType::f32, test.bias->data};
    for (size_t c = 0; c < scales.size(); ++c)
      program.bias->data[c] = static_cast<float>(test.bias->data[c] / scales[c]);
  }
  program.flags = "-lXNNPACK -lcpuinfo -lpthreadpool";
  program.input_slack = kExtraBytes;
  program.weight_slack = target.version < kFirstWithReshape ? 0 : kExtraBytes;
  program.head =
      R"(// The calls suit the version above. `quantcheck export --kernel` writes them for an installed one.
#include <cpuinfo.h>
#include <xnnpack.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

void require(xnn_status status) {
  if (status != xnn_status_success) throw std::runtime_error("status " + std::to_string(status));
}
)";
  if (target.version >= kFirstWithReshape) {
    program.head +=
        "\nvoid* workspace(size_t bytes) { return std::aligned_alloc(64, bytes / 64 * 64 + 128); "
        "}\n";
  }
  program.start = "cpuinfo_initialize();  // XNNPACK picks its microkernels by these flags.\n" +
                  xnnpack_cap(target.variant, target.version) +
                  "require(xnn_initialize(nullptr));\n";
  program.prepare = fmt::format(
      "pthreadpool_t pool = {};\n",
      test.threads > 1 ? fmt::format("pthreadpool_create({})", test.threads) : "nullptr");
  if (!test.has_weights()) {
    const XnnpackCalls calls = xnnpack_operator_calls(test);
    if (test.op == Op::max_pool) program.output_slack = kExtraBytes;
    program.prepare += calls.creation;
    program.call = [calls](const Case&) { return calls.call; };
    return program;
  }
  const XnnpackWriter writer(test, target.version);
  program.prepare += writer.creation();
  program.call = [writer](const Case& call) { return writer.call(call); };
  return program;
}

}  // namespace quantcheck
