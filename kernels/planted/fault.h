// Faulty kernels that measure the search: the scalar kernel, with one step replaced under a narrow
// condition. A fault is named planted/CAUSE/WHAT, after the cause that a diagnosis should give;
// `unmodelled` marks a mismatch that has no such cause, and `memory`, `clobber` and `abort` the
// other kinds.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/builtin/scalar.h"

namespace quantcheck::kernels::planted {

struct Call : Operands {
  Call(const qc_problem& given, const Operands* first_call)
      : Operands(given, QC_ROUND_F32_HALF_EVEN), problem(given), first(first_call) {}

  const qc_problem& problem;
  const Operands* first;  // Null during the first call itself.

  bool is(qc_op op) const { return problem.op == op; }
  bool is_signed() const { return problem.inputs[0]->dtype == QC_S8; }
  bool has_signed_weights() const { return problem.weights->dtype == QC_S8; }
  bool requantizes_exactly() const { return requantizes && float_bias.empty(); }
  const qc_tensor& input_tensor() const { return *problem.inputs[0]; }
  bool is_per_channel() const { return problem.weights->qparam_count > 1; }
  bool has_kernel(int64_t height, int64_t width) const {
    return is(QC_CONV) && layer.rank == 2 && layer.h().kernel == height &&
           layer.w().kernel == width;
  }
};

// One output of a call.
struct Site {
  const Call& call;
  int64_t row;
  int64_t channel;
  std::span<const int16_t> patch;

  int32_t weight(size_t k) const { return call.weights[channel * patch.size() + k]; }
  int32_t centered(size_t k) const {
    return (patch[k] - call.input_zero) * (weight(k) - call.weight_zero[channel]);
  }
  int64_t sum_from(size_t first) const;  // Of the centered products.
  bool in_channel_tail(int64_t tile) const {
    return channel % call.layer.group_outputs >= call.layer.group_outputs / tile * tile;
  }
};

struct Fault {
  std::string name;
  std::function<bool(const Call&)> when;
  // One of these:
  std::function<void(Call&)> edit;                        // Changes the operands, or misbehaves.
  std::function<int64_t(const Site&)> error;              // Is added to the accumulator.
  std::function<double(const Site&, int32_t sum)> value;  // Is stored.
  std::function<bool(const Site&)> skips;                 // Leaves the output unwritten.
  // For concat, in place of all the above: whether the fault is live, and then it has run.
  std::function<bool(const qc_problem&)> concat;
};

using Faults = std::vector<Fault>;

inline void read_byte(const void* data, int64_t offset) {
  static_cast<void>(static_cast<const volatile char*>(data)[offset]);
}

inline void write_byte(void* data, int64_t offset) {
  static_cast<volatile char*>(data)[offset] = 7;
}

// Replaces each element `c` of the list with the one that was at `source(c)`.
template <class T, class Index>
void reindex(std::vector<T>& list, const Index& source) {
  const std::vector<T> old = list;
  for (int64_t c = 0; c < std::ssize(list); ++c) list[c] = old[source(c)];
}

inline void read_past(const qc_tensor& tensor, int64_t distance = 0) {
  read_byte(tensor.data, byte_count(tensor) + distance);
}

// It takes every problem and names one path, so that select() gives the search no hint.
Kernel kernel_with(const std::string& name, Faults faults);

Faults arithmetic_faults();
Faults parameter_faults();
Faults geometry_faults();
Faults memory_faults();
Faults concat_faults();

// Of faults of their own, and of some of the `singles`.
void add_libraries(const Faults& singles, std::vector<Kernel>& all);
// Faults in the kernel for all number formats.
void add_format_kernels(std::vector<Kernel>& all);
// Bugs that only the worker's guards show: in the heap, between operators, in the CPU's state.
void add_guard_kernels(std::vector<Kernel>& all);
// Races and their controls, which need real threads.
void add_threaded_kernels(std::vector<Kernel>& all);
// A control and its faulty twin, for the properties that compare two runs.
void add_kernels_with_modes(std::vector<Kernel>& all);

}  // namespace quantcheck::kernels::planted
