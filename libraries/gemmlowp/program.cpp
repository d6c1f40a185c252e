// Writes a program for gemmlowp. The weights are on the left, so that an output channel is a row of
// the result.
#include <cmath>

#include "models/export/program.h"

namespace quantcheck {
namespace {

// Returns code that declares `scale`.
std::string scale_stage(const Case& call) {
  Shape mantissas;
  Shape exponents;
  for (const double scale : per_channel(call, call.weights.scale)) {
    int exponent = 0;
    const double fraction =
        std::frexp(scale * call.input().scale[0] / *call.output.scale, &exponent);
    mantissas.push_back(std::min<int64_t>(std::llround(std::ldexp(fraction, 31)), INT32_MAX));
    exponents.push_back(exponent);
  }
  if (call.weights.scale.size() == 1)
    return fmt::format("const OutputStageScaleInt32ByFixedPointAndExponent scale{{{}, {}, {}}};\n",
                       mantissas[0], exponents[0], call.output.zero_point);
  return fmt::format(
      "const int32_t mantissas[] = {0}, exponents[] = {1};\n"
      "const OutputStageScaleInt32ByFixedPointAndExponentPC<VectorShape::Col> scale{{\n"
      "    Column(mantissas, {2}), Column(exponents, {2}), {3}}};\n",
      integer_list(mantissas), integer_list(exponents), call.output_channels(),
      call.output.zero_point);
}

std::string gemmlowp_call(const Case& call) {
  const Geometry g = geometry_of(call);
  const bool is_scaled = call.output.scale.has_value();
  return (is_scaled ? scale_stage(call) : "") +
         fmt::format(
             "const MatrixMap<const uint8_t, MapOrder::ColMajor> input(x, {0}, {1}, {10});\n"
             "MatrixMap<{2}, MapOrder::ColMajor> result(y, {3}, {1}, {11});\n"
             "GemmWithOutputPipelinePC<uint8_t, {2}, DefaultL8R8BitDepthParams>(\n"
             "    &context, weights, input, &result, Column(offsets, {3}),\n"
             "    VectorDup<const int32_t, VectorShape::Row>({4}, {1}),\n"
             "    std::make_tuple({5}{6}OutputStageClamp{{{7}, {8}}}{9}));\n",
             g.depth(), g.rows(), c_type_of(call.output.dtype), g.output_channels(),
             -call.input().zero_point[0],
             call.bias ? fmt::format("OutputStageBiasAddition<Column>{{Column(bias, {})}}, ",
                                     g.output_channels())
                       : "",
             is_scaled ? "scale, " : "", call.output.lower_clamp(), call.output.upper_clamp(),
             is_scaled ? ", OutputStageSaturatingCastToUint8()" : "", g.depth() + call.gaps.input,
             g.output_channels() + call.gaps.output);
}

}  // namespace

Program gemmlowp_program(const Case& test, const ProgramTarget& target) {
  const std::string& variant = target.variant;
  require_static_8_bit(test, "a program for gemmlowp");
  Program program(test);
  program.flags = std::string("-O1 -I/usr/include/gemmlowp -pthread ") +
                  (variant == "avx2"    ? "-mavx2 -DGEMMLOWP_ENABLE_AVX2"
                   : variant == "sse41" ? "-msse4.1"
                   : variant == "neon"  ? ""
                                        : "-DGEMMLOWP_ALLOW_SLOW_SCALAR_FALLBACK");
  program.head = R"(#include <public/gemmlowp.h>

using namespace gemmlowp;
using Column = VectorMap<const int32_t, VectorShape::Col>;
)";
  std::vector<int32_t> offsets = per_channel(test, test.weights.zero_point);
  for (int32_t& offset : offsets) offset = -offset;
  program.prepare = fmt::format(
      "GemmContext context;\ncontext.set_max_num_threads({});\nconst int32_t offsets[] = {};\n"
      "const MatrixMap<const uint8_t, MapOrder::RowMajor> weights(w, {}, {});\n",
      test.threads, integer_list(offsets), test.output_channels(), geometry_of(test).depth());
  program.call = gemmlowp_call;
  program.answer = [](const Case& call) { return answer_of(call, Rounding::fixed_double); };
  return program;
}

}  // namespace quantcheck
