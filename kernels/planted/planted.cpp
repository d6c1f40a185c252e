#include <algorithm>
#include <atomic>
#include <cmath>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "kernels/planted/fault.h"

namespace quantcheck::kernels {
namespace planted {

int64_t Site::sum_from(size_t first) const {
  int64_t sum = 0;
  for (size_t k = first; k < patch.size(); ++k) sum += centered(k);
  return sum;
}

namespace {

void run(const Faults& faults, const qc_problem& problem, std::optional<Operands>& first) {
  if (problem.op == QC_CONCAT) {
    const auto has_run = [&](const Fault& fault) { return fault.concat && fault.concat(problem); };
    if (std::ranges::none_of(faults, has_run)) run_scalar(problem, QC_ROUND_F32_HALF_EVEN);
    return;
  }
  Call call(problem, first ? &*first : nullptr);
  if (!first) first = call;
  std::vector<const Fault*> live;
  for (const Fault& fault : faults) {
    if (fault.when && fault.when(call)) live.push_back(&fault);
  }
  const Layer true_layer = call.layer;
  for (const Fault* fault : live) {
    if (fault->edit) fault->edit(call);
  }
  for_each_output(call, [&](int64_t row, int64_t channel, std::span<const int16_t> patch) {
    const Site site{call, row, channel, patch};
    int32_t sum = call.accumulate(patch, channel);
    for (const Fault* fault : live) {
      if (fault->skips && fault->skips(site)) return;
      if (fault->error) sum = static_cast<int32_t>(sum + fault->error(site));
    }
    double value = call.result(sum, channel);
    for (const Fault* fault : live) {
      if (fault->value) value = fault->value(site, sum);
    }
    store(*problem.output, true_layer.output_offset(row, channel), value);
  });
}

}  // namespace

Kernel kernel_with(const std::string& name, Faults faults) {
  Kernel kernel = scalar_kernel("planted/" + name, QC_ROUND_F32_HALF_EVEN);
  kernel.prepare =
      [shared = std::make_shared<const Faults>(std::move(faults))](const qc_problem&) -> Run {
    return [shared, first = std::optional<Operands>()](const qc_problem& problem) mutable {
      run(*shared, problem, first);
    };
  };
  return kernel;
}

namespace {

// Controls are right kernels that do things which a careless harness would take for bugs.
void add_controls(std::vector<Kernel>& all) {
  const auto always = [](const Call&) { return true; };
  all.push_back(kernel_with("control/plain", {}));

  // oneDNN treats an int32 bias like this: it converts both the sum and the bias to float before
  // adding them.
  const auto float_sum = [](const Site& s, int32_t sum) {
    const Call& c = s.call;
    if (!c.requantizes_exactly()) return c.result(sum, s.channel);
    const float total = static_cast<float>(int64_t{sum} - c.bias[s.channel]) +
                        static_cast<float>(c.bias[s.channel]);
    return c.finish(std::rint(total * static_cast<float>(c.multiplier(s.channel))));
  };
  all.push_back(kernel_with("control/float-sum", {{.when = always, .value = float_sum}}));
  all.back().rounding = QC_ROUND_UNSPECIFIED;

  const auto read_past_end = [](Call& c) {
    read_past(c.input_tensor(), 15);
    if (reinterpret_cast<uintptr_t>(c.input_tensor().data) % 32 != 0)
      throw std::runtime_error("misaligned");
  };
  all.push_back(kernel_with("control/declared-slack", {{.when = always, .edit = read_past_end}}));
  all.back().overread_bytes = 16;
  all.back().alignment = 32;

  const auto halve = [](Call& c) {
    for (int16_t& weight : c.weights) weight = static_cast<int16_t>(std::max(weight / 2 * 2, -126));
  };
  all.push_back(kernel_with("control/declared-weights", {{.when = always, .edit = halve}}));
  all.back().flags |= QC_NEEDS_EVEN_WEIGHTS | QC_NEEDS_NARROW_WEIGHTS;

  // Pairs the first product with the last, the second with the last but one, and so on.
  const auto saturate_far_pairs = [](const Site& s) {
    const int32_t x_shift = s.call.is_signed() ? 128 : 0;
    const int32_t w_shift = s.call.problem.weights->dtype == QC_U8 ? -128 : 0;
    const auto product = [&](size_t k) { return (s.patch[k] + x_shift) * (s.weight(k) + w_shift); };
    int64_t error = 0;
    for (size_t k = 0; k < s.patch.size() / 2; ++k) {
      const int32_t pair = product(k) + product(s.patch.size() - 1 - k);
      error += std::clamp(pair, INT16_MIN, INT16_MAX) - pair;
    }
    return error;
  };
  all.push_back(kernel_with("control/any-pair", {{.when = always, .error = saturate_far_pairs}}));
  all.back().saturation = QC_SATURATES_ANY_PAIR;

  // This kernel outlasts the default timeout once in each process, as a kernel that compiles a
  // large layer can.
  const auto is_one_large_layer = [](const Call& c) {
    return c.layer.batch == 41 && c.layer.inputs() == 41 && c.layer.outputs() == 41;
  };
  const auto compile = [](Call&) {
    static std::once_flag once;
    std::call_once(once, [] { std::this_thread::sleep_for(std::chrono::seconds(6)); });
  };
  all.push_back(
      kernel_with("control/slow-to-start", {{.when = is_one_large_layer, .edit = compile}}));

  all.push_back(kernel_with("control/one-layer-only", {}));
  all.back().select = [](const qc_problem& p) {
    if (p.op != QC_CONV || p.layout != QC_NHWC || p.threads != 1 || !has_bias(p, QC_S32) ||
        p.weights->qparam_count != 1)
      return "";
    const Layer l(p);
    const auto fits = [](const Extent& a) {
      return a.kernel == 5 && a.stride == 2 && a.dilation == 1 && a.pad_begin == 2 &&
             a.pad_end == 2;
    };
    const bool is_u8 =
        p.inputs[0]->dtype == QC_U8 && p.weights->dtype == QC_U8 && p.output->dtype == QC_U8;
    return is_u8 && l.rank == 2 && l.is_depthwise() && l.groups % 8 == 0 && fits(l.h()) &&
                   fits(l.w())
               ? "5x5s2"
               : "";
  };
}

// Each of these kernels has bugs on one path that are easily mistaken for each other.
void add_lookalikes(std::vector<Kernel>& all) {
  const auto with_rows = [](int64_t rows, int32_t least_threads = 1) {
    return [=](const Call& c) {
      return c.is(QC_FULLY_CONNECTED) && c.layer.batch == rows &&
             c.problem.threads >= least_threads;
    };
  };
  const auto one = [](const Site&) -> int64_t { return 1; };
  const auto by_row = [](const Site& s) { return 37 * s.row; };
  all.push_back(
      kernel_with("three-faults/alike",
                  {{.when = with_rows(2), .skips = [](const Site& s) { return s.row > 0; }},
                   {.when = with_rows(3), .error = one},
                   {.when = with_rows(4), .error = by_row}}));
  all.push_back(
      kernel_with("three-faults/one-with-threads", {{.when = with_rows(2), .error = by_row},
                                                    {.when = with_rows(23, 2), .error = by_row},
                                                    {.when = with_rows(29), .error = by_row}}));
  const auto is_second_run = [](const Call&) {
    static std::atomic<int64_t> runs = 0;
    return ++runs == 2;
  };
  all.push_back(kernel_with("three-faults/second-run", {{.when = is_second_run, .error = one}}));
  const auto is_square = [=](const Call& c) {
    return with_rows(3)(c) && c.layer.group_inputs == 3 && c.layer.group_outputs == 3;
  };
  const auto is_strided = [](const Call& c) { return c.is(QC_CONV) && c.layer.w().stride == 3; };
  const auto is_wide = [=](const Call& c) { return with_rows(2)(c) && c.layer.outputs() > 1; };
  const auto is_long = [=](const Call& c) {
    return with_rows(2)(c) && c.layer.outputs() == 1 && c.layer.inputs() > 1;
  };
  const auto has_strided_rows = [=](const Call& c) { return is_strided(c) && c.layer.rows() > 1; };
  all.push_back(
      kernel_with("three-faults/side-by-side", {{.when = is_wide, .error = by_row},
                                                {.when = is_long, .error = by_row},
                                                {.when = has_strided_rows, .error = by_row}}));
  all.push_back(kernel_with("three-faults/one-symptom", {{.when = is_square, .error = one},
                                                         {.when = with_rows(1, 2), .error = one},
                                                         {.when = is_strided, .error = one}}));
  const auto is_deep = [](const Call& c) { return c.layer.rows() > 0 && c.layer.inputs() > 4; };
  const auto lacks_bias = [](const Call& c) {
    return c.layer.inputs() == 23 && c.problem.bias == nullptr;
  };
  const auto overrun = [](Call& c) { read_past(c.input_tensor()); };
  all.push_back(
      kernel_with("three-faults/null-within-overrun",
                  {{.when = lacks_bias, .edit = [](Call& c) { read_byte(c.problem.bias, 0); }},
                   {.when = is_deep, .edit = overrun},
                   {.when = with_rows(2), .error = one}}));
  const auto has_rows = [](const Call& c) { return c.is(QC_FULLY_CONNECTED) && c.layer.batch > 1; };
  const Fault ties_away{.when = [](const Call& c) { return c.is(QC_FULLY_CONNECTED); },
                        .edit = [](Call& c) { c.rounding = QC_ROUND_F32_HALF_AWAY; }};
  all.push_back(kernel_with(
      "three-faults/within-an-offset",
      {ties_away, {.when = has_rows, .error = one}, {.when = with_rows(23), .error = by_row}}));
  const auto scales_down = [=](const Call& c) {
    return with_rows(23)(c) && c.problem.output->scale != nullptr && c.problem.output->scale[0] > 1;
  };
  all.push_back(kernel_with("three-faults/beside-a-tie",
                            {ties_away, {.when = scales_down, .error = by_row}}));
  const auto far_overrun = [](Call& c) {
    read_byte(c.input_tensor().data, c.layer.batch < 10 ? -1 : -(int64_t{1} << 46));
  };
  all.push_back(kernel_with("three-faults/far-overrun",
                            {{.when = with_rows(29), .edit = [](Call&) { std::abort(); }},
                             {.when = has_rows, .edit = far_overrun},
                             {.when = is_strided, .error = one}}));
  const auto share_scale_in_tail = [](Call& c) {
    const int64_t tail = c.layer.outputs() / 4 * 4;
    reindex(c.weight_scale, [&](int64_t i) { return std::min(i, tail); });
  };
  const auto has_tile = [](const Call& c) { return c.layer.outputs() > 4; };
  all.push_back(kernel_with("three-faults/tail-shares-a-scale",
                            {{.when = has_tile, .edit = share_scale_in_tail}}));
  const auto past_the_input = [](const Site& s, int32_t) -> double {
    return qc_load(&s.call.input_tensor(), element_count(s.call.input_tensor()));
  };
  all.push_back(kernel_with("three-faults/copies-its-slack",
                            {{.when = with_rows(1), .value = past_the_input}}));
  all.back().overread_bytes = 16;
}

}  // namespace
}  // namespace planted

std::vector<Kernel> list_kernels() {
  using namespace planted;
  Faults faults;
  for (const auto list :
       {arithmetic_faults, parameter_faults, geometry_faults, memory_faults, concat_faults})
    std::ranges::copy(list(), std::back_inserter(faults));
  std::vector<Kernel> all;
  for (const Fault& fault : faults) all.push_back(kernel_with(fault.name, {fault}));
  add_operator_kernels(all);
  add_format_kernels(all);
  add_language_model_kernels(all);
  add_guard_kernels(all);
  add_controls(all);
  add_threaded_kernels(all);
  add_kernels_with_modes(all);

  // These kernels have three bugs each, to test that the search tells bugs apart. Hangs are left
  // out because they are slow.
  std::erase_if(faults,
                [](const Fault& fault) { return fault.name.find("hang") != std::string::npos; });
  const size_t third = faults.size() / 3;
  for (size_t i = 0; i < third; i += 2) {
    all.push_back(kernel_with("three-faults/" + std::to_string(i / 2),
                              {faults[i], faults[i + third], faults[i + 2 * third]}));
  }
  add_lookalikes(all);
  add_libraries(faults, all);
  return all;
}

}  // namespace quantcheck::kernels
