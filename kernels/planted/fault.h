// Kernels with planted bugs, which measure the search. Most are the scalar kernel with one step
// replaced under a narrow condition.
//
// A kernel is named planted/CAUSE/WHAT, after the cause that a diagnosis should give. `unmodelled`
// marks a mismatch that has no such cause, and `memory`, `clobber` and `abort` mark the other kinds
// of failure. The kernels with several bugs pick them from the lists below by position, so a new
// entry in a list changes those kernels.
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
  const Operands* first;  // These are the first call's operands, or null during that call.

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

// A Site is one output of a call.
struct Site {
  const Call& call;
  int64_t row;
  int64_t channel;
  std::span<const int16_t> patch;

  int32_t weight(size_t k) const { return call.weights[channel * patch.size() + k]; }
  int32_t centered(size_t k) const {
    return (patch[k] - call.input_zero) * (weight(k) - call.weight_zero[channel]);
  }
  int64_t sum_from(size_t first) const;  // Sums the centered products from `first` on.
  bool in_channel_tail(int64_t tile) const {
    return channel % call.layer.group_outputs >= call.layer.group_outputs / tile * tile;
  }
};

struct Fault {
  std::string name;
  std::function<bool(const Call&)> when;

  // A bug sets one of the next four functions, which acts on each call for which `when` holds.

  // `edit` changes the operands before the call, or misbehaves in some other way.
  std::function<void(Call&)> edit;
  // The result of `error` is added to the accumulator.
  std::function<int64_t(const Site&)> error;
  // The result of `value` is stored in place of the right output.
  std::function<double(const Site&, int32_t sum)> value;
  // An output for which `skips` is true stays unwritten.
  std::function<bool(const Site&)> skips;
  // A bug in concat sets only this function. It either runs the problem wrongly and returns true,
  // or returns false.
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

// The kernel takes every problem and names one path, so that select() gives the search no hint.
Kernel kernel_with(const std::string& name, Faults faults);

Faults arithmetic_faults();
Faults parameter_faults();
Faults geometry_faults();
Faults memory_faults();
Faults concat_faults();

// Adds the libraries with eight bugs each. Two have bugs of their own, and two take theirs from
// `singles`.
void add_libraries(const Faults& singles, std::vector<Kernel>& all);
// Adds the bugs in the operators without weights, other than concat.
void add_operator_kernels(std::vector<Kernel>& all);
// Adds the bugs that are planted in the kernel for all number formats.
void add_format_kernels(std::vector<Kernel>& all);
// Adds the bugs in the encodings, tables and quantized inputs of language models.
void add_language_model_kernels(std::vector<Kernel>& all);
// Adds the bugs that only the worker's guards show: in the heap, between operators and in the CPU's
// state.
void add_guard_kernels(std::vector<Kernel>& all);
// Adds data races and their controls, which need real threads.
void add_threaded_kernels(std::vector<Kernel>& all);
// Adds a control and a wrong kernel like it, for the properties that compare equivalent runs.
void add_kernels_with_modes(std::vector<Kernel>& all);

}  // namespace quantcheck::kernels::planted
