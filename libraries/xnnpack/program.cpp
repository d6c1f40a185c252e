// For XNNPACK's operator API, as of February 2022.
#include <algorithm>

#include "models/export/program.h"

namespace quantcheck {
namespace {

// A 1D conv is an image of one row.
std::array<Axis, 2> image_axes(const Case& test) {
  const Geometry g = geometry_of(test);
  return g.rank == 2 ? std::array{g.axes[0], g.axes[1]} : std::array{Axis{}, g.axes[0]};
}

std::string xnnpack_operator(const Case& test) {
  constexpr std::string_view kNames[] = {"fully_connected_nc", "convolution2d_nhwc",
                                         "deconvolution2d_nhwc"};
  const bool is_per_channel = test.weights.scale.size() > 1;
  return fmt::format("{}_{}", kNames[static_cast<size_t>(test.op)],
                     test.input().dtype == DType::u8 ? "qu8"
                     : is_per_channel                ? "qc8"
                                                     : "qs8");
}

std::string xnnpack_creation(const Case& test) {
  const Geometry g = geometry_of(test);
  const auto [h, w] = image_axes(test);
  const std::string sizes =
      !test.is_conv()
          ? fmt::format("{}, {},", g.input_channels(), g.output_channels())
          : fmt::format(
                "/* pads */ {}, {}, {}, {}, /* window */ {}, {}, /* strides */ {}, {}, "
                "/* dilations */ {}, {},\n    /* groups */ {}, {}, {},",
                h.pad_begin, w.pad_end, h.pad_end, w.pad_begin, h.kernel, w.kernel, h.stride,
                w.stride, h.dilation, w.dilation, g.groups, g.group_inputs, g.group_outputs);
  std::string text = "xnn_operator_t op;\n";
  std::string weights = float_literal(test.weights.scale[0]);
  if (test.input().dtype == DType::u8) {
    weights = fmt::format("{}, {}", test.weights.zero_point[0], weights);
  } else if (test.weights.scale.size() > 1) {
    text += fmt::format("const float scales[] = {};\n", float_list(channel_scales_of(test)));
    weights = "scales";
  }
  const Output& output = test.output;
  return text + fmt::format(
                    "require(xnn_create_{}(\n    {} {}, {},\n    /* input */ {}, {}, /* weights */ "
                    "{}, w, bias, /* output */ {}, {}, {}, {}, 0, &op));\n",
                    xnnpack_operator(test), sizes, g.input_channels() + test.gaps.input,
                    g.output_channels() + test.gaps.output, test.input().zero_point[0],
                    float_literal(test.input().scale[0]), weights, output.zero_point,
                    float_literal(output.scale.value_or(1)), output.lower_clamp(),
                    output.upper_clamp());
}

std::string xnnpack_call(const Case& call) {
  const Geometry g = geometry_of(call);
  const auto [h, w] = image_axes(call);
  std::string sizes = call.is_conv() ? fmt::format("{}, {}, {}", g.batch, h.size, w.size)
                                     : std::to_string(g.rows());
  if (call.op == Op::conv_transpose)
    sizes += fmt::format(", {}, {}", h.output_padding, w.output_padding);
  return fmt::format(
      "require(xnn_setup_{}(op, {}, x, y, pool));\nrequire(xnn_run_operator(op, pool));\n",
      xnnpack_operator(call), sizes);
}

}  // namespace

Program xnnpack_program(const Case& test, const ProgramTarget& target) {
  const std::string& variant = target.variant;
  require_static_8_bit(test, "a program for XNNPACK");
  Program program(test);
  program.flags = "-lXNNPACK -lcpuinfo -lpthreadpool";
  program.input_slack = 16;  // XNN_EXTRA_BYTES
  program.head = R"(#include <cpuinfo.h>
#include <xnnpack.h>

#include <stdexcept>
#include <string>

void require(xnn_status status) {
  if (status != xnn_status_success) throw std::runtime_error("status " + std::to_string(status));
}
)";
  constexpr std::pair<std::string_view, std::string_view> kNextLevels[] = {{"sse2", "ssse3"},
                                                                           {"ssse3", "sse4_1"},
                                                                           {"sse41", "avx"},
                                                                           {"avx", "avx2"},
                                                                           {"avx2", "avx512f"}};
  program.start =
      "cpuinfo_initialize();  // XNNPACK picks its microkernels by these flags.\ncpuinfo_isa.xop "
      "= ";
  bool is_above = false;
  for (const auto& [level, next] : kNextLevels) {
    is_above |= level == variant;
    if (is_above) program.start += fmt::format("cpuinfo_isa.{} = ", next);
  }
  program.start += "false;\nrequire(xnn_initialize(nullptr));\n";
  program.prepare =
      fmt::format(
          "pthreadpool_t pool = {};\n",
          test.threads > 1 ? fmt::format("pthreadpool_create({})", test.threads) : "nullptr") +
      xnnpack_creation(test);
  program.call = xnnpack_call;
  return program;
}

}  // namespace quantcheck
