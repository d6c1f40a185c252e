// Runs gemmlowp's GEMM and output pipeline. The library picks its instruction set at compile time,
// so each instruction set is a plugin.
#include <public/gemmlowp.h>
#include <quantcheck/helpers.h>

#include "kernels/adapter.h"
#include "kernels/layer.h"

namespace quantcheck::kernels {
namespace {

using gemmlowp::MapOrder;
using gemmlowp::VectorShape;
using Column = gemmlowp::VectorMap<const int32_t, VectorShape::Col>;

// The per-channel output stage does not compile with SSE4.1 or later.
#ifdef __SSE4_1__
constexpr bool kScalesPerChannel = false;
#else
constexpr bool kScalesPerChannel = true;
#endif

std::string select(const qc_problem& p) {
  if (p.op != QC_FULLY_CONNECTED || p.inputs[0]->dtype != QC_U8 || p.weights->dtype != QC_U8 ||
      has_bias(p, QC_F32))
    return "";
  if (p.output->dtype == QC_S32 && p.output->qparam_count == 0) return "accumulators";
  if (p.output->dtype != QC_U8) return "";
  if (p.weights->qparam_count == 1) return "per-tensor";
  return kScalesPerChannel ? "per-channel" : "";
}

// The weights are the left side, so that an output channel is a row of the result.
template <class Output, class... Stages>
void multiply(const qc_problem& p, const Stages&... stages) {
  static gemmlowp::GemmContext context;
  context.set_max_num_threads(p.threads);
  const Layer layer(p);
  const int channels = static_cast<int>(layer.outputs());
  const int depth = static_cast<int>(layer.depth());
  const int rows = static_cast<int>(layer.rows());
  std::vector<int32_t> offsets = channel_zero_points(p);
  for (int32_t& offset : offsets) offset = -offset;
  const std::vector<int32_t> no_bias(channels);
  const Column bias(p.bias != nullptr ? static_cast<const int32_t*>(p.bias->data) : no_bias.data(),
                    channels);
  const gemmlowp::MatrixMap<const uint8_t, MapOrder::RowMajor> left(
      static_cast<const uint8_t*>(p.weights->data), channels, depth);
  const gemmlowp::MatrixMap<const uint8_t, MapOrder::ColMajor> right(
      static_cast<const uint8_t*>(p.inputs[0]->data), depth, rows,
      static_cast<int>(qc_row_stride(p.inputs[0])));
  gemmlowp::MatrixMap<Output, MapOrder::ColMajor> result(static_cast<Output*>(p.output->data),
                                                         channels, rows,
                                                         static_cast<int>(qc_row_stride(p.output)));
  gemmlowp::GemmWithOutputPipelinePC<uint8_t, Output, gemmlowp::DefaultL8R8BitDepthParams>(
      &context, left, right, &result, Column(offsets.data(), channels),
      gemmlowp::VectorDup<const int32_t, VectorShape::Row>(-zero_point_of(*p.inputs[0]), rows),
      std::make_tuple(gemmlowp::OutputStageBiasAddition<Column>{bias}, stages...));
}

void run(const qc_problem& p) {
  const gemmlowp::OutputStageClamp clamp{p.output_min, p.output_max};
  if (p.output->dtype == QC_S32) return multiply<int32_t>(p, clamp);
  std::vector<int32_t> mantissas;
  std::vector<int32_t> exponents;
  for (int64_t channel = 0; channel < p.weights->shape[0]; ++channel) {
    const auto [mantissa, shift] = qc_multiplier_q31(&p, channel);
    if (shift < -31 || shift > 30) throw Unsupported("the library's shifts go from -31 to 30");
    mantissas.push_back(mantissa);
    exponents.push_back(shift);
  }
  const gemmlowp::OutputStageSaturatingCastToUint8 cast;
  const int32_t zero_point = zero_point_of(*p.output);
  if (p.weights->qparam_count == 1) {
    const gemmlowp::OutputStageScaleInt32ByFixedPointAndExponent scale{mantissas[0], exponents[0],
                                                                       zero_point};
    return multiply<uint8_t>(p, scale, clamp, cast);
  }
#ifndef __SSE4_1__
  const int channels = static_cast<int>(mantissas.size());
  const gemmlowp::OutputStageScaleInt32ByFixedPointAndExponentPC<VectorShape::Col> scale{
      Column(mantissas.data(), channels), Column(exponents.data(), channels), zero_point};
  multiply<uint8_t>(p, scale, clamp, cast);
#endif
}

}  // namespace

std::vector<Kernel> list_kernels() {
  const std::string isa = QUANTCHECK_ISA;
  return {{.name = "gemmlowp/" + isa,
           .rounding = QC_ROUND_FIXED_DOUBLE,
           .flags = QC_REUSE_ACROSS_SHAPES | QC_REUSE_ACROSS_QPARAMS | QC_TAKES_ROW_STRIDES,
           .version = QUANTCHECK_LIBRARY_VERSION,
           .isa = isa,
           .unavailable = isa == "scalar" ? "" : missing_isa(isa),
           // fixedpoint.h says that Add does not saturate, and leaves a ShiftLeft that overflows to
           // the implementation. The scalar ShiftLeft saturates.
           .domain = isa == "scalar"
                         ? "output_type != u8 or output_zero_point == 0 or max_scaled < 2147483000"
                         : "output_type != u8 or max_scaled < 1073741824",
           .select = select,
           .prepare = [](const qc_problem&) { return run; }}};
}

}  // namespace quantcheck::kernels
