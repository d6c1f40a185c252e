// oneDNN 3's matmul with compressed weights: of 4 bits, in blocks, or for a float input.
#include "libraries/onednn/adapter.h"

namespace quantcheck::kernels::onednn {

std::vector<Kernel> compressed_kernels() {
  constexpr Level kCompressedLevels[] = {{"avx2", dnnl::cpu_isa::avx2, true},
                                         {"avx512-bf16", dnnl::cpu_isa::avx512_core_bf16, false}};
  constexpr uint32_t kFloats = bits(QC_F32, QC_F16, QC_BF16);
  std::vector<Kernel> all;
  for (const Level& level : kCompressedLevels) {
    all.push_back(make_kernel(level, "compressed", true, [](const qc_problem& p) {
      return p.op == QC_FULLY_CONNECTED && is_compressed(p);
    }));
    all.back().formats = {.inputs = kFloats | bits(QC_U8, QC_S8),
                          .weights = bits(QC_U8, QC_S8, QC_U4, QC_S4),
                          .biases = kFloats | bits(QC_S32),
                          .outputs = kFloats | bits(QC_U8, QC_S8, QC_S32),
                          .scales = kFloats,
                          .blocks = 1};
  }
  return all;
}

}  // namespace quantcheck::kernels::onednn
