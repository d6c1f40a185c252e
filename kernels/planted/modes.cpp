// Kernels that switch to other code for threads, NCHW, reuse or a misaligned output, while select()
// still names one path.
#include <cmath>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {
namespace {

bool runs_other_code(const Call& c) {
  const bool is_misaligned = reinterpret_cast<uintptr_t>(c.problem.output->data) % 16 != 0;
  return c.problem.threads > 1 || c.problem.layout == QC_NCHW || c.first != nullptr ||
         (is_misaligned && c.layer.batch > 1);
}

// Computes the output as some frameworks do: it dequantizes, adds the bias and quantizes again.
double by_way_of_real_values(const Site& s, int32_t sum) {
  const Call& c = s.call;
  if (c.output_type == QC_S32) return c.result(sum, s.channel);
  const float real = static_cast<float>(sum) * (c.input_scale * c.weight_scale[s.channel]) +
                     (c.float_bias.empty() ? 0 : c.float_bias[s.channel]);
  return c.output_type == QC_F32 ? real : c.finish(std::rint(real * (1 / c.output_scale)));
}

void round_ties_away(Call& c) { c.rounding = QC_ROUND_F32_HALF_AWAY; }

}  // namespace

void add_kernels_with_modes(std::vector<Kernel>& all) {
  all.push_back(kernel_with("control/float-order-by-mode",
                            {{.when = runs_other_code, .value = by_way_of_real_values}}));
  all.back().rounding = QC_ROUND_UNSPECIFIED;
  all.push_back(kernel_with("three-faults/ties-by-mode",
                            {{.when = runs_other_code, .edit = round_ties_away}}));
  all.back().rounding = QC_ROUND_UNSPECIFIED;
}

}  // namespace quantcheck::kernels::planted
