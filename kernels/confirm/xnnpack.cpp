#include <cpuinfo.h>
#include <xnnpack.h>

#include <cstdlib>

#include "confirm.h"

namespace {

using confirm::Problem;

confirm::Buffers compute(const Problem& p) {
  cpuinfo_initialize();
  if (p.isa == "sse41") cpuinfo_isa.avx = cpuinfo_isa.avx2 = cpuinfo_isa.avx512f = false;
  xnn_initialize(nullptr);
  const confirm::Buffers b(p, XNN_EXTRA_BYTES);
  const confirm::Axis& h = p.axes[0];
  const confirm::Axis& w = p.axes[1];
  xnn_operator_t op = nullptr;
  const auto create =
      p.transposed ? xnn_create_deconvolution2d_nhwc_qs8 : xnn_create_convolution2d_nhwc_qs8;
  if (create(h.pad_begin, w.pad_end, h.pad_end, w.pad_begin, h.kernel, w.kernel, h.stride, w.stride,
             1, 1, 1, p.inputs, p.outputs, p.inputs, p.outputs, 0, 1, p.multiplier, b.weights,
             nullptr, 0, 1, -128, 127, 0, &op) != xnn_status_success) {
    std::abort();
  }
  const auto* input = reinterpret_cast<const int8_t*>(b.input);
  auto* output = reinterpret_cast<int8_t*>(b.output);
  if (p.transposed) {
    xnn_setup_deconvolution2d_nhwc_qs8(op, 1, h.size, w.size, 0, 0, input, output, nullptr);
  } else {
    xnn_setup_convolution2d_nhwc_qs8(op, 1, h.size, w.size, input, output, nullptr);
  }
  xnn_run_operator(op, nullptr);
  return b;
}

}  // namespace

int main(int argc, char** argv) {
  return confirm::run(argc, argv,
                      {{"subconv-stray-write",
                        {{.axes = {{1, 3, 3, 1, 1}, {}}, .transposed = true, .is_signed = true},
                         [](Problem& p) { p.axes[0].size = 2; }}},
                       {"dwconv-minus-128-pair",
                        {{.isa = "sse41",
                          .axes = {{3, 3}, {3, 3}},
                          .is_signed = true,
                          .x = -128,
                          .w = -128,
                          .multiplier = 0x1p-12F},
                         [](Problem& p) { p.w = -127; }}}},
                      compute);
}
