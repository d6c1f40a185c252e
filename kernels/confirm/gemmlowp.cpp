// Built with SSE4.1, which takes four channels at a time and the rest one by one.
#include <public/gemmlowp.h>

#include "confirm.h"

namespace {

using confirm::Problem;

confirm::Buffers compute(const Problem& p) {
  using namespace gemmlowp;
  const confirm::Buffers b(p);
  int exponent = 0;
  const auto mantissa = static_cast<int32_t>(std::frexp(double{p.multiplier}, &exponent) * 0x1p31);
  const MatrixMap<const uint8_t, MapOrder::RowMajor> weights(reinterpret_cast<uint8_t*>(b.weights),
                                                             p.outputs, p.inputs);
  const MatrixMap<const uint8_t, MapOrder::ColMajor> input(b.input, p.inputs, 1);
  MatrixMap<uint8_t, MapOrder::ColMajor> output(b.output, p.outputs, 1);
  using Column = VectorMap<const int32_t, VectorShape::Col>;
  GemmContext context;
  GemmWithOutputPipeline<uint8_t, uint8_t, DefaultL8R8BitDepthParams>(
      &context, weights, input, &output, 0, 0,
      std::make_tuple(OutputStageBiasAddition<Column>{Column(b.bias, p.outputs)},
                      OutputStageScaleInt32ByFixedPointAndExponent{mantissa, exponent, p.y_zero},
                      OutputStageSaturatingCastToUint8()));
  return b;
}

}  // namespace

int main(int argc, char** argv) {
  return confirm::run(argc, argv,
                      {{"left-shift-overflow",
                        {{.outputs = 4, .bias = 1 << 30}, [](Problem& p) { p.outputs = 1; }}},
                       {"zero-point-overflow",
                        {{.bias = 1 << 24, .multiplier = 255.99998F, .y_zero = 200},
                         [](Problem& p) { p.y_zero = 0; }}}},
                      compute);
}
