#include "properties/check/check.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "oracle/operators/form.h"
#include "properties/check/baseline.h"
#include "properties/check/failure.h"
#include "properties/check/interleave.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

constexpr std::array<unsigned char, WIRE_PLACEMENTS> kFills WIRE_FILLS;

std::vector<size_t> differences(const Values& a, const Values& b) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) indices.push_back(i);
  }
  return indices;
}

// What an output holds before the call, in each placement.
Values fills_of(const Case& test) {
  Values fills;
  Case flat;
  flat.output = test.output;
  for (const unsigned char fill : kFills) {
    fills.push_back(decode_output(flat, {}, std::string(4, static_cast<char>(fill))).front());
  }
  return fills;
}

bool may_be_unwritten(const Case& test, const Failure& failure) {
  const double fill = fills_of(test).front();
  return std::ranges::any_of(failure.wrong, [&](size_t i) { return failure.got[i] == fill; });
}

// The outputs that hold each placement's fill, which no written value can do.
std::vector<size_t> find_unwritten(const Case& test, const std::vector<Values>& placements) {
  const Values fills = fills_of(test);
  std::vector<size_t> unwritten;
  for (size_t i = 0; i < placements[0].size(); ++i) {
    const auto value = [&](const Values& values) { return values[i]; };
    if (std::ranges::equal(placements, fills, {}, value)) unwritten.push_back(i);
  }
  return unwritten;
}

// The bits of RunOptions::unguarded that allow an overrun.
uint32_t allowing(int32_t buffer, bool is_write) {
  return WIRE_MAY_READ_PAST(buffer) | (is_write ? WIRE_MAY_WRITE_PAST(buffer) : 0);
}

uint32_t allowing(const Stop& overrun) {
  if (overrun.reason == WIRE_USED_AFTER_FREE) return WIRE_MAY_WRITE_FREED;
  return allowing(overrun.buffer, overrun.access == WIRE_WRITE);
}

// Those that allow the overruns which one bug is likely to bring along with this one. A loop that
// runs too far seldom reads just one operand.
uint32_t allowing_all_like(const Stop& overrun) {
  if (overrun.reason == WIRE_USED_AFTER_FREE) return allowing(overrun);
  uint32_t bits = 0;
  for (int32_t buffer = 0; buffer < WIRE_BUFFERS; ++buffer) {
    if (buffer == overrun.buffer || std::max(buffer, overrun.buffer) < WIRE_RESULT)
      bits |= allowing(buffer, true);
  }
  return bits;
}

bool is_fatal(const Stop& stop) { return stop.reason > WIRE_CUT_SHORT; }

bool is_overrun(const std::optional<Stop>& stop) {
  return stop && wire_is_bad_access(stop->reason) != 0;
}

class Checker {
 public:
  Checker(Worker& worker, const Case& test, std::span<const Reference> references,
          const CheckOptions& options)
      : worker_(worker), test_(test), references_(references), options_(options) {}

  Verdict run() {
    if (options_.skips_excused_overruns) allow_excused_overruns();
    const bool is_full = options_.depth == Depth::full;
    const RunOutput execution =
        execute({.placements = is_full ? WIRE_PLACEMENTS : 1, .options = options_.worker_options});
    verdict_.printed = execution.printed;
    if (execution.leak) verdict_.leak = std::make_shared<const Stop>(*execution.leak);
    if (execution.stop || !is_full) {
      judge_as_answered(execution);
    } else {
      for (size_t call = 0; call < references_.size() && !verdict_.failure; ++call)
        judge_placements(execution, call);
    }
    if (is_overrun(execution.stop)) look_behind(*execution.stop);
    if (execution.stop) return conclude();
    mark(verdict_, {Property::completes, Property::stays_in_bounds, Property::inputs_unchanged});
    if (!is_full && verdict_.failure && may_be_unwritten(test_, *verdict_.failure))
      tell_if_unwritten();
    if (options_.depth != Depth::once) run_in_other_ways(execution);
    if (options_.has_baseline)
      compare_with_baseline(worker_, test_, references_, execution, plain_run(), verdict_);
    return conclude();
  }

 private:
  size_t last_call() const { return references_.size() - 1; }

  RunOptions plain_run() const {
    return {.unguarded = excused_overruns_, .wait = options_.wait, .deadline = options_.deadline};
  }

  void run_in_other_ways(const RunOutput& first) {
    const bool is_full = options_.depth == Depth::full;
    if (first.is_parallel && (is_full || test_.threads <= tuning::kFewThreads)) {
      const ptrdiff_t before = std::ssize(verdict_.runs);
      judge_overlapping();
      verdict_.overlap_runs = std::ssize(verdict_.runs) - before;
    }
    if (is_full && !test_.earlier_calls.empty())
      compare(Property::same_when_reused, "a fresh operator",
              [](Case& t) { t.earlier_calls.clear(); });
    if (is_full && test_.layout == Layout::nchw)
      compare(Property::same_in_both_layouts, "NHWC", [](Case& t) { t.layout = Layout::nhwc; });
    // Threads make a kernel cut its blocks smaller, which hides the faults of large ones.
    if (test_.threads > 1)
      compare(Property::same_at_any_thread_count, "one thread", [](Case& t) { t.threads = 1; });
    if (is_full) run_as_other_operator();
    if (!is_full || !options_.is_thorough) return;
    const ptrdiff_t before = std::ssize(verdict_.runs);
    if (first.uses_heap) judge_on_zeroed_heap();
    if (!verdict_.failure)
      interleave_operators(worker_, test_, references_.back(), plain_run(), options_.may_interleave,
                           verdict_);
    verdict_.thorough_runs = std::ssize(verdict_.runs) - before;
  }

  // Every fill of the heap is true when it is read as a flag, but fresh memory mostly holds zeros.
  void judge_on_zeroed_heap() {
    if (verdict_.failure || got_.empty()) return;
    const auto failure_with = [&](int32_t options) {
      return judge_other(test_, execute({.options = options})).failure;
    };
    const int32_t zeroes = WIRE_ZEROES_NEW_BLOCKS | WIRE_ZEROES_FREED_BLOCKS |
                           (options_.worker_options & WIRE_KEEPS_FREED_BLOCKS);
    std::optional<Failure> failure = failure_with(zeroes);
    if (!failure) return;
    // A flaky bug can show in any run, and is then an ordinary failure.
    bool needs_zeros = !failure_with(0);
    for (int i = 0; needs_zeros && !failure->is_slow() && i < tuning::kRepeatsToBlame; ++i)
      needs_zeros = failure_with(zeroes) && !failure_with(0);
    if (needs_zeros) {
      failure->site = kZeroedHeapSite;
      failure->detail += " (when new and freed heap blocks hold zeros)";
    }
    fail(verdict_, std::move(*failure));
  }

  // After an excused overrun, this run and all later ones of the check allow just that overrun.
  RunOutput execute(const RunOptions& how, const std::shared_ptr<const Case>& twin = nullptr) {
    for (;;) {
      RunOptions allowing_excused = how;
      allowing_excused.unguarded |= excused_overruns_;
      RunOutput execution = execute_once(allowing_excused, twin);
      if (!execution.stop || !is_fatal(*execution.stop) || !options_.is_excused) return execution;
      Failure failure = failure_of(*execution.stop);
      if (failure.is_wild_access && excused_overruns_ != 0) {
        // An overrun that is allowed may run on into unmapped memory. The guards tell if it has.
        RunOutput guarded = execute_once(how, twin);
        return is_overrun(guarded.stop) ? guarded : execution;
      }
      if (!is_overrun(execution.stop) || !options_.is_excused(failure.signature()))
        return execution;
      const uint32_t bits = allowing(*execution.stop);
      if ((allowing_excused.unguarded & bits) == bits) return execution;
      excused_overruns_ |= bits;
      if (!first_excused_) first_excused_ = std::move(failure);
    }
  }

  void allow_excused_overruns() {
    if (options_.is_excused({Kind::out_of_bounds, std::string(kFreedBlockSite), Access::write}))
      excused_overruns_ |= WIRE_MAY_WRITE_FREED;
    for (int32_t buffer = 0; buffer < WIRE_BUFFERS; ++buffer) {
      for (const Access access : {Access::read, Access::write}) {
        if (options_.is_excused({Kind::out_of_bounds, std::string(kBufferNames[buffer]), access}))
          excused_overruns_ |= allowing(buffer, access == Access::write);
      }
    }
  }

  RunOutput execute_once(RunOptions how, std::shared_ptr<const Case> twin) {
    how.wait = options_.wait;
    how.deadline = options_.deadline;
    RunOutput execution = worker_.run(twin ? *twin : test_, how);
    if (execution.checks_registers) mark(verdict_, {Property::keeps_registers});
    if (execution.clobber && !clobber_) {
      clobber_ = failure_of(*execution.clobber);
      clobber_->equivalent = twin;
      if (twin) clobber_->call = last_call();
    }
    verdict_.runs.push_back({std::move(twin), how.placements});
    return execution;
  }

  Verdict conclude() {
    if (verdict_.failure && verdict_.failure->kind == Kind::timeout)
      verdict_.failure->is_proven &=
          worker_.timeout_for(test_, options_.wait) == worker_.timeout_for(test_);
    // Neither of these has ended the check, and whatever did comes first.
    for (const std::optional<Failure>& other : {first_excused_, clobber_}) {
      if (other && verdict_.failure) verdict_.behind.push_back(*other);
      if (other && !verdict_.failure) fail(verdict_, *other);
    }
    verdict_.got = std::move(got_);
    return std::move(verdict_);
  }

  // A refusal takes back nothing that the kernel has already answered.
  void judge_as_answered(const RunOutput& execution) {
    if (execution.stop && !is_fatal(*execution.stop)) record_stop(*execution.stop, verdict_);
    for (size_t i = 0; i < execution.outputs.size() && !verdict_.failure; ++i) {
      const size_t call = i % references_.size();
      got_ = decode_output(test_, references_[call].shape, execution.outputs[i]);
      judge_call(test_, call, references_[call], got_, worker_.contract().rounding, verdict_);
    }
    if (!execution.stop || !is_fatal(*execution.stop)) return;
    verdict_.before_stop = std::exchange(verdict_.failure, {});
    record_stop(*execution.stop, verdict_);
  }

  // Only the other placements' fills can tell. If they fail in no way, the first failure stands.
  void tell_if_unwritten() {
    CheckOptions in_full = options_;
    in_full.depth = Depth::full;
    in_full.is_thorough = false;
    in_full.has_baseline = false;
    Verdict again = Checker(worker_, test_, references_, in_full).run();
    if (again.failure && again.failure->kind != Kind::clobber)
      std::swap(verdict_.failure, again.failure);
    if (verdict_.failure->kind != Kind::mismatch) verdict_.before_stop = std::move(again.failure);
    std::ranges::move(again.runs, std::back_inserter(verdict_.runs));
  }

  // An overrun ends the run, and would hide one of another buffer that the same cases have.
  void look_behind(const Stop& first) {
    uint32_t unguarded = allowing_all_like(first);
    for (;;) {
      const std::optional<Stop> stop =
          execute({.placements = first.placement + 1, .unguarded = unguarded}).stop;
      if (!is_overrun(stop) || (unguarded & allowing_all_like(*stop)) != 0) return;
      unguarded |= allowing_all_like(*stop);
      verdict_.behind.push_back(failure_of(*stop));
    }
  }

  void judge_placements(const RunOutput& execution, size_t call) {
    const Reference& reference = references_[call];
    const Rounding rounding = worker_.contract().rounding;
    const auto bytes = [&](size_t placement) -> const std::string& {
      return execution.outputs[placement * references_.size() + call];
    };
    got_ = decode_output(test_, reference.shape, bytes(0));
    if (reference.size() > 0)
      mark(verdict_, {Property::every_output_written, Property::same_at_any_address});
    if (bytes(0) == bytes(1) && bytes(0) == bytes(2)) {
      return judge_call(test_, call, reference, got_, rounding, verdict_);
    }
    std::vector<Values> placements{got_};
    for (size_t i = 1; i < WIRE_PLACEMENTS; ++i)
      placements.push_back(decode_output(test_, reference.shape, bytes(i)));
    if (std::vector<size_t> unwritten = find_unwritten(test_, placements); !unwritten.empty()) {
      return fail(
          verdict_,
          {Kind::mismatch, Property::every_output_written,
           fmt::format("{} of {} outputs are never written", unwritten.size(), reference.size()),
           "unwritten", call, got_, right_values(output_of(test_, call), reference), unwritten});
    }
    constexpr std::string_view kPlaces[] = {"end at a page border", "start at a page border",
                                            "are misaligned"};
    for (size_t i = 0; i < placements.size(); ++i) {
      judge_call(test_, call, reference, placements[i], rounding, verdict_);
      if (!verdict_.failure) continue;
      verdict_.failure->detail +=
          fmt::format(" in the run whose buffers {}; another run gives another result", kPlaces[i]);
      return;
    }
    for (size_t i = 1; i < placements.size() && !verdict_.failure; ++i) {
      report_differences(Property::same_at_any_address, "another run at other addresses", call,
                         placements[i]);
    }
  }

  // Closed buffers kill a thread that blocks SIGSEGV, and fail a system call that is handed one.
  bool is_upset_by_closed_buffers(const Stop& stop) {
    if (stop.reason == WIRE_REFUSED || stop.follows_efault != 0) return true;
    if (wire_is_bad_access(stop.reason) != 0) return false;
    if (stop.reason == WIRE_SIGNALLED && stop.code == SIGSEGV) return stop.is_caught == 0;
    if (stop.reason != WIRE_SIGNALLED && stop.held < 2) return true;
    worker_.refresh();
    return execute({.schedule = WIRE_CLOSED}).stop.has_value();
  }

  void judge_overlapping() {
    if (verdict_.failure || got_.empty() ||
        worker_.aborted_overlaps >= tuning::kMostAbortedOverlaps)
      return;
    const RunOutput execution = execute({.schedule = WIRE_OVERLAPPED});
    if (execution.stop && execution.stop->reason == WIRE_CUT_SHORT) return;
    if (execution.stop && is_upset_by_closed_buffers(*execution.stop)) {
      worker_.aborted_overlaps +=
          execution.stop->reason == WIRE_TIMED_OUT ? tuning::kMostAbortedOverlaps : 1;
      verdict_.has_missed_overlap = true;
      return worker_.refresh();
    }
    if (execution.stop) {
      fail(verdict_, failure_of(*execution.stop));
      verdict_.failure->detail += " (when the threads overlap)";
      return;
    }
    worker_.aborted_overlaps = 0;
    if (!execution.is_parallel) return;
    mark(verdict_, {Property::right_when_threads_overlap});
    Verdict alone = judge_other(test_, execution);
    if (!alone.failure) return;
    // A kernel that reads stale memory may have gone wrong by now, whatever its threads do.
    const RunOutput after = execute({});
    if (!after.stop && judge_other(test_, after).got == got_) {
      alone.failure->property = Property::right_when_threads_overlap;
      alone.failure->site = "overlap";
      alone.failure->detail += " when the threads overlap";
    }
    fail(verdict_, std::move(*alone.failure));
  }

  // The last call of a further run, which needs no judging if it is what the first run gave.
  Verdict judge_other(const Case& other, const RunOutput& execution) const {
    Verdict alone;
    if (execution.stop) {
      record_stop(*execution.stop, alone);
      return alone;
    }
    alone.got = decode_output(other, references_.back().shape, execution.outputs.back());
    if (alone.got != got_)
      judge_call(test_, last_call(), references_.back(), alone.got, worker_.contract().rounding,
                 alone);
    return alone;
  }

  void report_differences(Property property, std::string_view other_name, size_t call,
                          const Values& other) {
    std::vector<size_t> wrong = differences(got_, other);
    // The other run may take other code, whatever select() says, and order its floats differently.
    std::erase_if(wrong, [&](size_t i) {
      return depends_on_float_error(test_, output_of(test_, call), references_[call], i);
    });
    if (wrong.empty()) return;
    const Values right = right_values(output_of(test_, call), references_[call]);
    const bool is_others_fault =
        std::ranges::all_of(wrong, [&](size_t i) { return got_[i] == right[i]; });
    fail(verdict_,
         {Kind::mismatch, property,
          fmt::format("{} of {} outputs differ from those of {}{}", wrong.size(), got_.size(),
                      other_name,
                      is_others_fault ? ", and it is those that the oracle disagrees with" : ""),
          std::string(name_of(property)), call, got_, other, wrong});
  }

  // Its outputs, if it ran and passed.
  std::optional<Values> run_twin(const std::shared_ptr<const Case>& twin, std::string_view name) {
    if (find_domain_breach(worker_.contract(), *twin,
                           references_.last(twin->earlier_calls.size() + 1)))
      return std::nullopt;
    if (options_.avoids_equivalent && options_.avoids_equivalent(*twin)) return std::nullopt;
    Verdict alone = judge_other(*twin, execute({}, twin));
    if (!alone.failure) return alone.ran() ? std::optional(std::move(alone.got)) : std::nullopt;
    alone.failure->detail += fmt::format(" (in the run with {} that follows)", name);
    alone.failure->call = last_call();
    alone.failure->equivalent = twin;
    fail(verdict_, std::move(*alone.failure));
    return std::nullopt;
  }

  template <class Edit>
  void compare(Property property, std::string_view twin_name, const Edit& edit) {
    if (verdict_.failure || got_.empty()) return;
    const auto twin = std::make_shared<Case>(test_);
    edit(*twin);
    const std::optional<Values> got = run_twin(twin, twin_name);
    if (!got) return;
    mark(verdict_, {property});
    report_differences(property, twin_name, last_call(), *got);
  }

  // Two operators may round differently, so this twin is held to the oracle alone.
  void run_as_other_operator() {
    const std::optional<Form::Operator> other = other_operator(test_);
    if (verdict_.failure || !other) return;
    const auto twin = std::make_shared<Case>(test_);
    twin->form.op = *other;
    const std::optional<std::string> path = worker_.select(*twin);
    if (!path || path == (options_.path ? options_.path : worker_.select(test_))) return;
    if (run_twin(twin, name_of(*other))) verdict_.other_path = *path;
  }

  Worker& worker_;
  const Case& test_;
  std::span<const Reference> references_;
  const CheckOptions& options_;
  Values got_;  // Of the call judged last.
  std::optional<Failure> clobber_;
  std::optional<Failure> first_excused_;
  uint32_t excused_overruns_ = 0;
  Verdict verdict_;
};

}  // namespace

Verdict check(Worker& worker, const Case& test, std::span<const Reference> references,
              const CheckOptions& options) {
  Contract in_doubt = worker.contract();
  if (options.is_conformed) in_doubt.saturation = Saturation::none;
  std::optional<std::string> breach = find_breach(in_doubt, test, references);
  if (!breach) {
    Verdict verdict = Checker(worker, test, references, options).run();
    if (verdict.failure && options.is_conformed)
      breach = find_breach(worker.contract(), test, references);
    if (!breach) return verdict;
  }
  if (!find_domain_breach(worker.contract(), test) && !worker.select(test))
    return {Verdict::State::declined, "select() does not take it"};
  return {Verdict::State::outside_contract, std::move(*breach)};
}

}  // namespace quantcheck
