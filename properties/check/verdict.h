// A Verdict is what check() has found out about one case on one kernel.
#pragma once

#include <bitset>
#include <functional>

#include "corpus/signature.h"
#include "worker/worker.h"

namespace quantcheck {

struct Solved;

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
  std::string detail;  // The message for the user.
  // The site tells failures of one kind apart. It is an overrun's buffer, a crash's place, an
  // error's words, the step that hangs (empty for run()), or the comparison that outputs fail.
  std::string site;
  std::string symptom;  // The message without the case's own numbers, for a title.
  size_t call = 0;
  // A mismatch has the call's outputs, channels last, and the indices of the wrong ones.
  Values got;
  Values expected;
  std::vector<size_t> wrong;
  bool is_wild_access = false;  // The kernel crashed at an address far from null and any buffer.
  FailedRun run = FailedRun::ordinary;
  std::shared_ptr<const Case> equivalent;  // The equivalent case that failed, if the case passed.
  std::shared_ptr<const Stop> stop;        // This holds the kernel's stack and what it printed.
  bool is_proven = true;                   // A timeout after a brief wait is not proven.
  Access access = Access::unknown;

  Signature signature() const { return signature_of(kind, site, access); }
  // A hang takes seconds to show, so a search can afford only a few.
  bool is_slow() const { return signature().kind == Kind::timeout; }
  // True if the failure is slow, or if the kernel takes seconds to start again after it.
  bool is_expensive() const { return is_slow() || (stop && stop->restarts_slowly); }
  // True if the oracle rejects the outputs. Other mismatches only differ from another run.
  bool has_wrong_values() const {
    return property == Property::close_to_oracle || property == Property::exact_rounding;
  }
};

struct Verdict {
  enum class State : uint8_t {
    passed,
    failed,
    declined,          // select() does not take the case.
    refused,           // prepare() or run() has returned QC_UNSUPPORTED.
    outside_contract,  // The case has not run, or its failure does not count.
    cut_short,         // The time was up, or the user has interrupted the run.
    known              // A known finding excuses the failure, or has kept the case from running.
  };

  State state = State::passed;
  std::string reason;  // Why the case did not run.
  std::optional<Failure> failure;
  std::vector<Failure> behind;  // The case's further failures: overruns, or a clobbered register.
  std::optional<Failure> before_stop;  // The kernel gave these wrong outputs before it stopped.
  History runs;  // The runs that the check has made. A null case stands for the checked one.
  // The model of cost leaves these runs out. They are the thorough ones, and those with overlapping
  // threads, whose number depends on timing.
  int64_t uncharged_runs = 0;
  // A companion of the case has failed by itself. The case is not to blame.
  std::optional<std::pair<std::shared_ptr<const Solved>, Failure>> failed_companion;
  std::shared_ptr<const Stop> leak;  // The heap grew when the case ran again.
  std::string not_compared;          // Why the baseline gave no outputs.
  bool has_baseline_failed = false;
  std::string other_path;  // The case has also passed on this path, as another operator.
  Values got;              // After a pass, these are the outputs of the last call.
  std::string printed;     // What the kernel printed in the first run.
  std::bitset<kPropertyCount> exercised;
  int64_t outputs = 0;
  int64_t clamped = 0;
  bool has_missed_overlap = false;  // The kernel cannot run with its buffers closed.
  bool has_8_bit_outputs = false;
  double largest_error = 0;  // This is in steps, and counts only 8-bit outputs.

  bool passed() const { return state == State::passed; }
  bool ran() const { return state == State::passed || state == State::failed; }

  void mark(std::initializer_list<Property> properties);
  Failure& fail(Failure why);
  // Moves the first wanted failure into `failure`. Returns false if no failure is wanted.
  bool bring_forward(const std::function<bool(const Failure&)>& is_wanted);
};

}  // namespace quantcheck
