#include "libraries/fbgemm/dispatch.h"

namespace {
fbgemm::inst_set_t capped_isa = fbgemm::inst_set_t::avx2;
}

// fbgemmForceIsa caps only the GEMM. The groupwise code asks the CPU through these two functions. A
// plugin comes first in its own symbol scope, so the library calls the definitions here.
bool fbgemm::fbgemmHasAvx512Support() { return capped_isa != inst_set_t::avx2; }
bool fbgemm::fbgemmHasAvx512VnniSupport() { return capped_isa == inst_set_t::avx512_vnni; }

namespace quantcheck::kernels {
namespace {

// The im2col has a loop of its own for a network's first layer, which ConvFastPath does not name.
bool is_rgb_stem(const Layer& layer) {
  const auto halves = [](const Extent& axis) {
    return axis.stride == 2 && axis.dilation == 1 && axis.pad_begin == (axis.kernel - 1) / 2;
  };
  return !layer.transposed && layer.rank == 2 && layer.groups == 1 && layer.inputs() == 3 &&
         halves(layer.h()) && halves(layer.w());
}

}  // namespace

void cap_fbgemm(std::string_view isa) {
  using enum fbgemm::inst_set_t;
  capped_isa = isa == "avx512-vnni" ? avx512_vnni : isa == "avx512" ? avx512 : avx2;
  fbgemm::fbgemmForceIsa(capped_isa);
}

std::string fbgemm_conv_path(const qc_problem& p) {
  switch (with_conv(p, [](const auto& conv) { return fbgemm::ConvFastPath(conv); })) {
    case fbgemm::optimized_conv_t::depthwise:
      return "depthwise";
    case fbgemm::optimized_conv_t::groupwise:
      return "groupwise";
    case fbgemm::optimized_conv_t::pointwise:
      return "pointwise";
    case fbgemm::optimized_conv_t::directconv:
      return "directconv";
    case fbgemm::optimized_conv_t::fastpath1d:
      return "fastpath1d";
    default:
      return is_rgb_stem(Layer(p)) ? "im2col-stem" : "im2col";
  }
}

}  // namespace quantcheck::kernels
