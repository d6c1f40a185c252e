// Writes a program that calls fbgemmPacked, fbgemmConv or fbgemmGroupwiseConv.
#include "models/export/program.h"

#include <utility>

namespace quantcheck {
namespace {

std::string conv_parameters(const Case& test) {
  const Geometry g = geometry_of(test);
  Shape pads = axis_values(test, &Axis::pad_begin);
  for (const Window& window : test.windows) pads.push_back(window.pad_end);
  const auto list = [&](int64_t Axis::* member) { return integer_list(axis_values(test, member)); };
  return fmt::format(
      "conv_param_t<{}>({}, {}, {}, {}, /* groups */ {}, /* window */ {},\n"
      "    /* strides */ {}, /* pads */ {}, /* dilations */ {}, {}, /* transposed */ {})",
      g.rank, g.batch, g.input_channels(), g.output_channels(), list(&Axis::size), g.groups,
      list(&Axis::kernel), list(&Axis::stride), integer_list(pads), list(&Axis::dilation),
      list(&Axis::output_padding), test.op == Op::conv_transpose);
}

// Returns code that declares `stage`, and that expects a buffer named `row_offsets`.
std::string output_stage(const Case& call) {
  const Output& output = call.output;
  if (output.dtype == DType::s32)
    return "DoNothing<int32_t, int32_t> nothing;\nmemCopy<> stage(nothing);\n";
  const size_t count = call.weights.scale.size();
  const std::string granularity = count == 1                                      ? "TENSOR"
                                  : std::cmp_equal(count, call.output_channels()) ? "OUT_CHANNEL"
                                                                                  : "GROUP";
  const Tensor& input = call.input();
  if (output.dtype == DType::f32) {
    return fmt::format(
        "const float scales[] = {};\nDoNothing<float, float> nothing;\n"
        "ReQuantizeForFloat<false, QuantizationGranularity::{}> stage(nothing, {}, scales, {},\n"
        "    w_zero.data(), row_offsets, column_offsets.data(), {}, {});\n",
        float_list(call.weights.scale), granularity, float_literal(input.scale[0]),
        input.zero_point[0], call.bias ? "bias" : "nullptr", call.output_channels());
  }
  std::vector<float> units = call.weights.scale;
  for (float& unit : units) unit *= input.scale[0];
  std::vector<float> multipliers = units;
  for (float& multiplier : multipliers) multiplier /= output.scale.value_or(1);
  return fmt::format(
      "const float units[] = {}, multipliers[] = {};\nDoNothing<> nothing;\n"
      "ReQuantizeOutput</* ReLU */ {}, QuantizationGranularity::{}, {}> stage(nothing, "
      "multipliers,\n"
      "    /* y_zero */ {}, /* x_zero */ {}, w_zero.data(), row_offsets, column_offsets.data(), "
      "bias, {}, {}, units);\n",
      float_list(units), float_list(multipliers), output.is_clamped(), granularity,
      call.has_bias(DType::f32) ? "float" : "int32_t", output.zero_point, input.zero_point[0],
      call.output_channels(), call.groups);
}

std::string fbgemm_call(const Case& call, bool is_groupwise) {
  const Geometry g = geometry_of(call);
  const int64_t stride = g.output_channels() + call.gaps.output;
  std::string text =
      call.output.dtype == DType::s32
          ? "int32_t* sums = y;\n"
          : fmt::format("auto* sums = (int32_t*)guarded(\"buffer for sums\", {}, 4);\n",
                        4 * g.rows() * stride);
  std::string before = "int32_t* row_offsets = nullptr;\n";
  std::string run = "fbgemmConv(conv, x, packed, y, sums, stage";
  if (!is_conv(call)) {
    before = fmt::format(
        "PackAWithRowOffset<uint8_t> input(matrix_op_t::NoTranspose, {0}, {1}, x, {2});\n"
        "[[maybe_unused]] int32_t* row_offsets = input.getRowOffsetBuffer();\n",
        g.rows(), g.depth(), g.depth() + call.gaps.input);
    run = fmt::format("fbgemmPacked(input, packed, y, sums, {}, stage", stride);
  } else {
    text += "const auto conv = " + conv_parameters(call) + ";\n";
  }
  if (is_groupwise) {
    before =
        "std::vector<int32_t> buffer(rowOffsetBufferSizeGConv(conv));\nint32_t* row_offsets = "
        "buffer.data();\n";
    run = fmt::format("fbgemmGroupwiseConv(conv, x, {}, row_offsets, packed, y, sums, stage",
                      call.input().zero_point[0]);
  } else if (call.op == Op::conv_transpose) {
    text += fmt::format(
        "std::vector<int32_t> channel_zeros = {};\n"
        "if (auto direct = packed.getPackedWForDirectconv())\n"
        "  direct->col_offsets_with_zero_pt_s8acc32_DirectConvT(conv, channel_zeros.data(), "
        "column_offsets, 1);\n",
        integer_list(per_channel(call, call.weights.zero_point)));
  }
  const std::string part = before + output_stage(call) + run;
  if (call.threads == 1) return text + part + ", 0, 1);\n";
  return text + fmt::format("for (int thread = 0; thread < {0}; ++thread) {{\n{1}}}\n",
                            call.threads,
                            indented(fmt::format("{}, thread, {});\n", part, call.threads)));
}

}  // namespace

Program fbgemm_program(const Case& test, const ProgramTarget& target) {
  const std::string& variant = target.variant;
  require_static_8_bit(test, "a program for FBGEMM");
  const bool is_groupwise = variant.starts_with("groupwise");
  const bool has_vnni = variant.ends_with("vnni");
  const bool has_avx512 = !variant.ends_with("avx2");
  const Geometry g = geometry_of(test);
  Program program(test);
  // A standalone FBGEMM has a date as its version, and the one in PyTorch has PyTorch's number.
  program.flags = target.version.find('.') == std::string::npos ? "-lfbgemm" : "-ltorch_cpu -lc10";
  program.head = fmt::format(
      "#include <fbgemm/Fbgemm.h>\n\nusing namespace fbgemm;\n\n"
      "// fbgemmForceIsa caps only the GEMM.\n"
      "bool fbgemm::fbgemmHasAvx512Support() {{ return {}; }}\n"
      "bool fbgemm::fbgemmHasAvx512VnniSupport() {{ return {}; }}\n",
      has_avx512, has_vnni);
  program.start = fmt::format("fbgemmForceIsa(inst_set_t::{});\n", has_vnni     ? "avx512_vnni"
                                                                   : has_avx512 ? "avx512"
                                                                                : "avx2");
  program.prepare = fmt::format(
      "std::vector<int32_t> w_zero = {0}, column_offsets({1});\n"
      "for (int c = 0; c < {1}; ++c)\n"
      "  column_offsets[c] = std::accumulate(w + c * {2}, w + (c + 1) * {2}, -{2} * w_zero[c / "
      "{3}]);\n",
      integer_list(test.weights.zero_point), g.output_channels(), g.depth(),
      g.output_channels() / std::ssize(test.weights.scale));
  const Case first = calls_of(test).front();
  if (!is_conv(test)) {
    program.prepare +=
        fmt::format("PackBMatrix<int8_t> packed(matrix_op_t::Transpose, {0}, {1}, w, {0});\n",
                    g.depth(), g.output_channels());
  } else if (is_groupwise) {
    program.prepare += fmt::format(
        "PackWeightMatrixForGConv<int8_t, int32_t, {}> packed(matrix_op_t::Transpose, {}, w);\n",
        g.rank, conv_parameters(first));
  } else {
    program.prepare +=
        fmt::format("PackWeightsForConv<{}> packed({}, w);\n", g.rank, conv_parameters(first));
  }
  program.call = [=](const Case& call) { return fbgemm_call(call, is_groupwise); };
  if (test.threads > 1) program.notes.emplace_back("the threads' parts run one after another");
  return program;
}

}  // namespace quantcheck
