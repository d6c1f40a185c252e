// Libraries with eight planted bugs at once, which measure how many entries each bug gets. A
// library has three builds, whose vectors differ in width. planted/library-N/BUILD has all eight
// bugs. planted/library-N/BUILD/BUG has only one, and so tells which bug a finding shows.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels::planted {
namespace {

constexpr size_t kFaultsOfLibrary = 8;

void overrun_output(Call& c) { write_byte(c.problem.output->data, byte_count(*c.problem.output)); }

void overrun_scratch(Call& c) {
  std::vector<char> row(c.layer.outputs());
  write_byte(row.data(), c.layer.outputs());
}

Faults gemm_faults(int64_t lanes) {
  const auto is_fc = [](const Call& c) { return c.is(QC_FULLY_CONNECTED) && c.layer.rows() > 0; };
  const auto has_tail_of_3 = [=](const Call& c) {
    return c.layer.transposed && c.layer.rows() > 0 && c.layer.outputs() % lanes == 3;
  };
  return {
      {.name = "packs-pairs-swapped",
       .when = [=](const Call& c) { return is_fc(c) && c.layer.depth() == 2 * lanes; },
       .error =
           [](const Site& s) {
             const auto input = [&](size_t k) { return s.patch[k] - s.call.input_zero; };
             return (input(2) - input(5)) * (s.weight(5) - s.weight(2));
           }},
      {.name = "zero-point-term-lacks-the-tail",
       .when =
           [=](const Call& c) {
             return is_fc(c) && c.is_signed() && c.layer.depth() > lanes &&
                    c.layer.depth() % lanes == 1;
           },
       .error =
           [](const Site& s) {
             return s.call.input_zero *
                    (s.weight(s.patch.size() - 1) - s.call.weight_zero[s.channel]);
           }},
      {.name = "row-offset-in-int16",
       .when =
           [=](const Call& c) {
             return is_fc(c) && (c.layer.rows() - 1) * c.layer.depth() > INT16_MAX;
           },
       .error =
           [](const Site& s) {
             return s.row * s.call.layer.depth() > INT16_MAX ? -s.sum_from(0) : 0;
           }},
      {.name = "stores-a-whole-vector", .when = has_tail_of_3, .edit = overrun_output},
      {.name = "scratch-lacks-the-tail", .when = has_tail_of_3, .edit = overrun_scratch},
      {.name = "last-row-of-a-tile-unwritten",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.layer.channels_first && c.layer.rows() % 6 == 5;
           },
       .skips = [](const Site& s) { return s.row + 1 == s.call.layer.rows(); }},
      {.name = "asserts-on-dilated-groups",
       .when =
           [](const Call& c) {
             return c.is(QC_CONV) && c.layer.groups == 3 && c.layer.is_dilated();
           },
       .edit = [](Call&) { std::abort(); }},
      {.name = "shifts-left-in-int32",
       .when = &Call::requantizes_exactly,
       .value =
           [](const Site& s, int32_t sum) {
             const bool overflows = std::abs(int64_t{sum}) >= 1 << 30;
             return s.call.result(overflows ? sum / -2 : sum, s.channel);
           }},
  };
}

Faults conv_faults(int64_t lanes) {
  const auto is_depthwise = [=](const Call& c) {
    return c.is(QC_CONV) && c.layer.is_depthwise() && c.layer.groups >= lanes;
  };
  return {
      {.name = "taps-transposed",
       .when = [](const Call& c) { return c.has_kernel(2, 2) && c.layer.group_inputs == 1; },
       .edit =
           [](Call& c) {
             for (size_t k = 0; k < c.weights.size(); k += 4)
               std::swap(c.weights[k + 1], c.weights[k + 2]);
           }},
      {.name = "lanes-of-the-bias-permuted",
       .when = [=](const Call& c) { return is_depthwise(c) && has_bias(c.problem, QC_S32); },
       .edit = [=](Call& c) { std::swap(c.bias[1], c.bias[lanes / 2]); }},
      {.name = "first-scale-in-the-tail",
       .when =
           [=](const Call& c) {
             return c.layer.transposed && c.is_per_channel() && c.layer.outputs() > lanes;
           },
       .edit =
           [=](Call& c) {
             std::fill(c.weight_scale.begin() + c.layer.outputs() / lanes * lanes,
                       c.weight_scale.end(), c.weight_scale[0]);
           }},
      {.name = "loads-a-whole-vector",
       .when =
           [=](const Call& c) {
             return c.is(QC_CONV) && c.layer.rows() > 0 && c.layer.is_strided() &&
                    c.layer.inputs() % lanes == lanes - 1;
           },
       .edit = [](Call& c) { read_past(c.input_tensor()); }},
      {.name = "weights-read-past-their-end",
       .when =
           [=](const Call& c) {
             return c.is(QC_FULLY_CONNECTED) && c.layer.outputs() % lanes == 2 &&
                    c.layer.rows() == 1;
           },
       .edit = [](Call& c) { read_past(*c.problem.weights); }},
      {.name = "stride-taken-for-1-in-3d",
       .when =
           [](const Call& c) { return c.is(QC_CONV) && c.layer.rank == 3 && c.layer.groups > 1; },
       .edit = [](Call& c) { c.layer.axes[0].stride = 1; }},
      {.name = "null-bias-with-threads",
       .when =
           [](const Call& c) {
             return c.is(QC_FULLY_CONNECTED) && c.problem.bias == nullptr && c.problem.threads == 4;
           },
       .edit = [](Call& c) { read_byte(c.problem.bias, 0); }},
      {.name = "second-image-lacks-a-channel",
       .when =
           [](const Call& c) {
             return c.layer.rank == 1 && c.layer.batch > 1 && c.layer.group_inputs == 3;
           },
       .error =
           [](const Site& s) { return s.row >= s.call.layer.out_pixels() ? -s.centered(2) : 0; }},
  };
}

}  // namespace

void add_libraries(const Faults& singles, std::vector<Kernel>& all) {
  constexpr std::pair<const char*, int64_t> kBuilds[] = {{"sse", 4}, {"avx2", 8}, {"avx512", 16}};
  const auto every_eighth = [&](size_t first) {
    Faults faults;
    for (size_t i = 0; i < kFaultsOfLibrary; ++i) {
      Fault& fault = faults.emplace_back(singles[first + i * (singles.size() / kFaultsOfLibrary)]);
      std::ranges::replace(fault.name, '/', '-');
    }
    return faults;
  };
  for (const auto& [build, lanes] : kBuilds) {
    const std::array libraries{gemm_faults(lanes), conv_faults(lanes), every_eighth(2),
                               every_eighth(7)};
    for (size_t i = 0; i < libraries.size(); ++i) {
      const std::string name = "library-" + std::to_string(i) + "/" + build;
      all.push_back(kernel_with(name, libraries[i]));
      for (const Fault& fault : libraries[i])
        all.push_back(kernel_with(name + "/" + fault.name, {fault}));
    }
  }
}

}  // namespace quantcheck::kernels::planted
