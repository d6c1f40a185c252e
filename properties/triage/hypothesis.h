// Models of wrong kernels. A cause is named only when its model predicts the kernel's output.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "oracle/judge.h"

namespace quantcheck {

// Released names only grow: docs/search.md lists them.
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
};
Names names_of(Cause);

// What a kernel wrote for a case's last call.
struct Observation {
  Case test;
  Reference reference;
  Rounding rounding;
  Values got;
  std::vector<size_t> wrong;
};

// The outputs that a model gets wrong, in order; nothing where the model does not apply.
using Misses = std::optional<std::vector<size_t>>;
using Model = std::function<Misses(const Observation&)>;

struct Hypothesis {
  Cause cause;
  std::string description;
  Model model;
  // If set, the model is trivial on other cases, and agreeing with those is no evidence.
  std::function<bool(const Case&)> is_telling;

  // Predicts every wrong output. Others may be right: faults are often confined to a tail.
  bool explains(const Observation& observation) const;
};

std::span<const Hypothesis> all_hypotheses();

// The kernel is right, but for the case that `edit` makes. It returns false where it does not
// apply.
Model model_of_case(std::function<bool(Case&)> edit);

// The same, for the sums that `edit` leaves in the reference.
Model model_of_reference(std::function<bool(const Case&, Reference&)> edit);

// One output's raw operands, in (taps..., channel) order, with the padding at the zero point.
struct Products {
  const Case& test;
  std::span<const int32_t> inputs;
  std::span<const int32_t> weights;
  std::span<const int64_t> pixels;  // Per tap; negative for padding.
  int64_t input_zero;
  int64_t weight_zero;

  int64_t centered(size_t k) const { return (inputs[k] - input_zero) * (weights[k] - weight_zero); }
};

// The kernel adds `error` to each integer sum of products.
Model model_of_sums(std::function<int64_t(const Products&)> error);

// The kernel writes `value` for each output of a quantized result.
Model model_of_values(std::function<double(const Observation&, size_t)> value);

void add_arithmetic_hypotheses(std::vector<Hypothesis>& all);
void add_format_hypotheses(std::vector<Hypothesis>& all);
void add_operand_hypotheses(std::vector<Hypothesis>& all);

}  // namespace quantcheck
