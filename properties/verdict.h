// What came of one case on one kernel.
#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "oracle/judge.h"

namespace quantcheck {

enum class Kind : uint8_t { mismatch, out_of_bounds, crash, timeout, error };
Names names_of(Kind);

enum class Property : uint8_t {
  close_to_oracle,
  exact_rounding,
  same_when_reused,
  same_in_both_layouts,
  same_at_any_thread_count,
  same_at_any_address,
  every_output_written,
  inputs_unchanged,
  stays_in_bounds,
  completes,
  right_when_threads_overlap,
};
inline constexpr size_t kPropertyCount = 11;
Names names_of(Property);

struct Failure {
  Kind kind = Kind::mismatch;
  Property property = Property::close_to_oracle;
  std::string detail;
  std::string site;  // What tells two failures of one kind apart: the buffer, or the step.
  size_t call = 0;
  // For a mismatch, channels last.
  Values got;
  Values expected;
  std::vector<size_t> wrong;
  bool is_wild_access = false;  // A crash at an address that is neither null nor near a buffer.

  // It takes seconds to come about, so a run can afford only a few.
  bool is_slow() const { return kind == Kind::timeout || site == "memory"; }

  // The outputs are wrong in themselves, and not merely different from another run's.
  bool has_wrong_values() const {
    return property == Property::close_to_oracle || property == Property::exact_rounding;
  }
};

struct Verdict {
  enum class Outcome : uint8_t { passed, failed, declined, refused, outside_contract };

  Outcome outcome = Outcome::passed;
  std::string reason;  // Why it did not run.
  std::optional<Failure> failure;
  // A plainer form of the case that failed by itself, so that the comparison with it said nothing.
  std::optional<Case> failing_twin;
  Values got;  // The last call's output, after a pass.
  std::bitset<kPropertyCount> exercised;
  int64_t outputs = 0;
  int64_t clamped = 0;
  bool has_8_bit_outputs = false;
  double largest_error = 0;  // Of those, in steps.

  bool ran() const { return outcome == Outcome::passed || outcome == Outcome::failed; }
};

bool is_same_failure(const Failure& a, const Failure& b);
// Whether a smaller case may stand for a larger one. An access that missed every guard page in the
// larger often hits one in the smaller, which says more.
bool shrinks_to(const Failure& larger, const Failure& smaller);
// Looser: one fault can show as either. A stray pointer hits a guard page or an unmapped one.
bool is_same_family(const Failure& a, const Failure& b);

}  // namespace quantcheck
