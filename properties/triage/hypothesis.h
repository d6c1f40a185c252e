// A hypothesis is a model of a wrong kernel. A cause is named only when its model predicts the
// kernel's output.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "oracle/judge.h"

namespace quantcheck {

// These names are released, so causes can only be added. docs/search.md lists them.
enum class Cause : uint8_t {
  int16_pair_saturation,
  narrow_accumulator,
  narrow_row_sum,
  float32_accumulator,
  accumulator_offset,
  requantizer_overflow,
  rounding,
  padding_value,
  zero_point,
  scale,
  bias,
  dropped_tail,
  halved_weights,
  clamp,
  stale_parameter,
  unwritten_outputs,
  window_geometry,
  operand_order,
  missing_requantization,
  thread_race,
  weight_packing,
  block_index,
  uninitialized_memory,
  use_after_free,
  shared_state,
  sub_scale,
  lost_sign,
  table_entry,
  quantizer,
  divisor,
  broadcast,
  attribute,
  coordinates,
};
Names names_of(Cause);

// An Observation records what a kernel wrote for a case's last call.
struct Observation {
  Case test;
  Reference reference;
  Accuracy accuracy;
  Values got;
  std::vector<size_t> wrong;
  bool ignores_rounding = false;  // Any output within the tolerance counts as right.
};

// A bug in the rounding acts on every path, and makes the model of any other bug miss the ties. So
// an error beyond the tolerance is studied without regard to the exact rounding.
Observation ignoring_rounding(Observation seen);

inline size_t count_failures(const std::vector<Observation>& runs) {
  return std::ranges::count_if(runs, [](const Observation& run) { return !run.wrong.empty(); });
}

// Misses lists, in order, the outputs that a model fails to predict. It is nullopt if the model
// does not apply.
using Misses = std::optional<std::vector<size_t>>;
using Model = std::function<Misses(const Observation&)>;

struct Hypothesis {
  Cause cause;
  std::string description;
  Model model;
  // If this is set, the model is trivial on the cases that it rejects, and agreeing with those
  // cases is no evidence.
  std::function<bool(const Case&)> is_telling;

  // True if the model predicts every wrong output. It may miss the right ones, because a bug is
  // often confined to a tail.
  bool explains(const Observation& observation) const;
};

using Hypotheses = std::vector<Hypothesis>;

std::span<const Hypothesis> all_hypotheses();

// Any gross error lands on a clamp half of the time, and many models predict an empty sum. So only
// other wrong values count as evidence.
bool is_informative(const Hypothesis& hypothesis, const std::vector<const Observation*>& explained);

// Returns the first hypothesis of each cause whose model predicts every output of the run.
std::vector<const Hypothesis*> exact_hypotheses(const Observation& seen);

// Returns the one among the run's exact hypotheses that the run alone proves, or null. The run must
// have many wrong outputs, to rule out luck.
const Hypothesis* proven_cause(const Observation& seen, std::span<const Hypothesis* const> exact);

inline double wrapped_to_int32(double value) {
  return value - 0x1p32 * std::floor(value / 0x1p32 + 0.5);
}

// Models a kernel that correctly computes a different case, which `edit` makes. `edit` returns
// false if the model does not apply.
Model model_of_case(std::function<bool(Case&)> edit);

// Adds the model of a kernel that computes with other weights, which `edit` makes.
void add_weights_edit(Hypotheses& all, Cause cause, std::string what,
                      const std::function<bool(const Case&)>& applies,
                      const std::function<void(Tensor&)>& edit);

// Models a kernel that has the sums which `edit` leaves in the reference. `edit` returns false if
// the model does not apply.
Model model_of_reference(std::function<bool(const Case&, Reference&)> edit);

// Products holds one output's raw operands, in (taps..., channel) order. The padding holds the zero
// point.
struct Products {
  const Case& test;
  std::span<const int32_t> inputs;
  std::span<const int32_t> weights;
  std::span<const int64_t> pixels;  // Each tap has a pixel, which is negative in the padding.
  int64_t input_zero;
  int64_t weight_zero;

  int64_t centered(size_t k) const { return (inputs[k] - input_zero) * (weights[k] - weight_zero); }
};

// Returns `error` of each output's products, for a case with integer operands.
Values errors_of_sums(const Case& test, const std::function<int64_t(const Products&)>& error);

// Models a kernel that adds `error` to each integer sum of products.
Model model_of_sums(std::function<int64_t(const Products&)> error);

// Models a kernel that writes `value` for each output. It does not apply to float outputs.
Model model_of_values(std::function<double(const Observation&, size_t)> value);

void add_arithmetic_hypotheses(Hypotheses& all);
void add_encoding_hypotheses(Hypotheses& all);
void add_format_hypotheses(Hypotheses& all);
void add_input_hypotheses(Hypotheses& all);
void add_operator_hypotheses(Hypotheses& all);
void add_operand_hypotheses(Hypotheses& all);

}  // namespace quantcheck
