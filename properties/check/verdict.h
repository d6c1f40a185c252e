// What came of one case on one kernel.
#pragma once

#include <bitset>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "corpus/signature.h"

namespace quantcheck {

struct Solved;
struct Stop;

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
  keeps_registers,
  right_beside_other_operators,
  same_as_baseline,
};
inline constexpr size_t kPropertyCount = 14;
Names names_of(Property);

struct Failure {
  Kind kind = Kind::mismatch;
  Property property = Property::close_to_oracle;
  std::string detail;
  // An overrun's buffer, a crash's place, an error's words, the step that hangs unless it is run(),
  // or how outputs are wrong if not in value.
  std::string site;
  size_t call = 0;
  // For a mismatch, channels last.
  Values got;
  Values expected;
  std::vector<size_t> wrong;
  bool is_wild_access = false;  // A crash at an address that is neither null nor near a buffer.
  std::shared_ptr<const Case> equivalent;  // That failed by itself, after the case had passed.
  std::shared_ptr<const Stop> stop;        // With the kernel's stack and what it printed.
  bool is_proven = true;                   // False for a timeout after a brief wait.
  Access access = Access::unknown;

  Signature signature() const { return signature_of(kind, site, access); }
  // It takes seconds to come about, so a run can afford only a few.
  bool is_slow() const { return signature().kind == Kind::timeout; }
  // It is slow, or the kernel then takes seconds to start again.
  bool is_expensive() const;

  // The outputs are wrong in themselves, and not merely different from another run's.
  bool has_wrong_values() const {
    return property == Property::close_to_oracle || property == Property::exact_rounding;
  }
};

struct Verdict {
  enum class State : uint8_t {
    passed,
    failed,
    declined,
    refused,
    outside_contract,
    cut_short,
    known
  };

  State state = State::passed;
  std::string reason;  // Why it did not run.
  std::optional<Failure> failure;
  // The case's further failures: other overruns, and a clobbered register.
  std::vector<Failure> behind;
  std::optional<Failure> before_stop;  // Of outputs that came before a run's fatal stop.
  History runs;  // That the check made. A null case stands for the one checked.
  // Of those, the ones with threads held and their controls. Timing decides how many there are.
  int64_t overlap_runs = 0;
  int64_t thorough_runs = 0;  // Of those too: the ones that only a thorough check makes.
  // One of those other operators, if it fails by itself. That is no failure of this case.
  std::optional<std::pair<std::shared_ptr<const Solved>, Failure>> failed_companion;
  std::shared_ptr<const Stop> leak;  // The heap grew when the case ran again.
  std::string not_compared;          // Why the baseline gave no outputs.
  bool has_baseline_failed = false;
  std::string other_path;  // On which it also passed, as another operator.
  Values got;              // The last call's output, after a pass.
  std::string printed;     // By the kernel, in one run.
  std::bitset<kPropertyCount> exercised;
  int64_t outputs = 0;
  int64_t clamped = 0;
  bool has_missed_overlap = false;  // Closed buffers upset the kernel.
  bool has_8_bit_outputs = false;
  double largest_error = 0;  // Of those, in steps.

  bool ran() const { return state == State::passed || state == State::failed; }

  // Makes the first failure that is wanted the verdict's own. False if there is none.
  bool bring_forward(const std::function<bool(const Failure&)>& is_wanted);
};

}  // namespace quantcheck
