// Controls and names the code that FBGEMM runs, whether quantcheck or PyTorch calls it.
#pragma once

#include <fbgemm/Fbgemm.h>

#include <algorithm>
#include <string>

#include "kernels/layer.h"

namespace quantcheck::kernels {

// Caps the whole process at avx2, avx512 or avx512-vnni. This must come before any call of FBGEMM.
void cap_fbgemm(std::string_view isa);

// Returns the path that fbgemmConv takes.
std::string fbgemm_conv_path(const qc_problem& p);

template <int kRank>
fbgemm::conv_param_t<kRank> conv_of(const qc_problem& p) {
  const Layer layer(p);
  const auto of = [&](int64_t Extent::* member) {
    std::array<int, kRank> values{};
    std::ranges::copy(layer.per_axis(member), values.begin());
    return values;
  };
  std::array<int, size_t{2} * kRank> pads{};
  std::ranges::copy(of(&Extent::pad_end),
                    std::ranges::copy(of(&Extent::pad_begin), pads.begin()).out);
  return fbgemm::conv_param_t<kRank>(layer.batch, layer.inputs(), layer.outputs(), of(&Extent::in),
                                     layer.groups, of(&Extent::kernel), of(&Extent::stride), pads,
                                     of(&Extent::dilation), of(&Extent::output_padding),
                                     layer.transposed);
}

template <class Action>
auto with_conv(const qc_problem& p, const Action& action) {
  const int rank = p.weights->rank - 2;
  if (rank == 1) return action(conv_of<1>(p));
  return rank == 2 ? action(conv_of<2>(p)) : action(conv_of<3>(p));
}

}  // namespace quantcheck::kernels
