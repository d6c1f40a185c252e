#include "kernels/builtin/formats.h"
#include "kernels/builtin/operators.h"
#include "kernels/builtin/scalar.h"
#include "kernels/builtin/simd.h"

namespace quantcheck::kernels {

std::vector<Kernel> list_kernels() {
  std::vector<Kernel> all{
      scalar_kernel("builtin/scalar", QC_ROUND_F32_HALF_EVEN),
      scalar_kernel("builtin/scalar-half-away", QC_ROUND_F32_HALF_AWAY),
      scalar_kernel("builtin/scalar-fixed", QC_ROUND_FIXED_HALF_UP),
      scalar_kernel("builtin/scalar-fixed-double", QC_ROUND_FIXED_DOUBLE),
      scalar_kernel("builtin/scalar-unspecified", QC_ROUND_UNSPECIFIED),
      formats_kernel("builtin/formats", Order::forward, all_formats()),
      formats_kernel("builtin/formats-backward", Order::backward, all_formats()),
      formats_kernel("builtin/formats-by-block", Order::by_block, plain_formats()),
      formats_kernel("builtin/formats-apart", Order::apart, all_formats()),
      formats_kernel("builtin/encodings", Order::by_block, encoded_formats())};
  for (const Family& family : kFamilies)
    all.push_back(operator_kernel("builtin/" + std::string(family.name), family.operators));
#if defined(__x86_64__) || defined(__aarch64__)
  for (Kernel& kernel : simd::kernels()) all.push_back(std::move(kernel));
#endif
  return all;
}

}  // namespace quantcheck::kernels
