#include "properties/check/checker.h"

#include <fmt/format.h>

#include <algorithm>

namespace quantcheck {
namespace {

// Returns the bits of RunOptions::unguarded that allow an overrun.
uint32_t allowing(int32_t buffer, bool is_write) {
  return WIRE_MAY_READ_PAST(buffer) | (is_write ? WIRE_MAY_WRITE_PAST(buffer) : 0);
}

uint32_t allowing(const Stop& overrun) {
  if (overrun.reason == WIRE_USED_AFTER_FREE) return WIRE_MAY_WRITE_FREED;
  return allowing(overrun.buffer, overrun.access == WIRE_WRITE);
}

// Also allows the overruns that the same bug is likely to cause. A loop that runs too far seldom
// reads just one operand.
uint32_t allowing_all_like(const Stop& overrun) {
  if (overrun.reason == WIRE_USED_AFTER_FREE) return allowing(overrun);
  uint32_t bits = 0;
  for (int32_t buffer = 0; buffer < WIRE_BUFFERS; ++buffer) {
    if (buffer == overrun.buffer || std::max(buffer, overrun.buffer) < WIRE_RESULT)
      bits |= allowing(buffer, true);
  }
  return bits;
}

}  // namespace

Checker::Checker(Worker& its_worker, const Case& checked, std::span<const Reference> answers,
                 const CheckOptions& given)
    : worker(its_worker), test(checked), references(answers), options(given) {
  if (!options.skips_excused_overruns) return;
  if (options.is_excused({Kind::out_of_bounds, std::string(kFreedBlockSite), Access::write}))
    excused_overruns_ |= WIRE_MAY_WRITE_FREED;
  for (int32_t buffer = 0; buffer < WIRE_BUFFERS; ++buffer) {
    for (const Access access : {Access::read, Access::write}) {
      if (options.is_excused({Kind::out_of_bounds, std::string(kBufferNames[buffer]), access}))
        excused_overruns_ |= allowing(buffer, access == Access::write);
    }
  }
}

RunOptions Checker::complete(RunOptions how) const {
  how.unguarded |= excused_overruns_;
  how.wait = options.wait;
  how.deadline = options.deadline;
  return how;
}

RunOutput Checker::run(const RunOptions& how, const std::shared_ptr<const Case>& equivalent) {
  for (;;) {
    RunOptions completed = complete(how);
    RunOutput ran = run_once(completed, equivalent);
    if (!ran.has_failed()) return ran;
    Failure failure = failure_of(*ran.stop);
    if (failure.is_wild_access && excused_overruns_ != 0) {
      // An allowed overrun may run on into unmapped memory. A run with the guards tells if it has.
      completed.unguarded = how.unguarded;
      RunOutput guarded = run_once(completed, equivalent);
      return guarded.has_overrun() ? guarded : ran;
    }
    if (!ran.has_overrun() || !options.is_excused(failure.signature())) return ran;
    const uint32_t bits = allowing(*ran.stop);
    if ((completed.unguarded & bits) == bits) return ran;
    excused_overruns_ |= bits;
    if (!first_excused_) first_excused_ = std::move(failure);
  }
}

RunOutput Checker::run_once(const RunOptions& how, const std::shared_ptr<const Case>& equivalent) {
  RunOutput ran = worker.run(equivalent ? *equivalent : test, how);
  if (ran.checks_registers) verdict.mark({Property::keeps_registers});
  if (ran.clobber && !clobber_) {
    clobber_ = failure_of(*ran.clobber);
    clobber_->equivalent = equivalent;
    if (equivalent) clobber_->call = last_call();
  }
  verdict.runs.push_back({equivalent, how.placements});
  return ran;
}

void Checker::find_overruns_behind(const Stop& first) {
  uint32_t unguarded = allowing_all_like(first);
  for (;;) {
    const RunOutput ran = run({.placements = first.placement + 1, .unguarded = unguarded});
    if (!ran.has_overrun() || (unguarded & allowing_all_like(*ran.stop)) != 0) return;
    unguarded |= allowing_all_like(*ran.stop);
    verdict.behind.push_back(failure_of(*ran.stop));
  }
}

Verdict Checker::judge_further_run(const Case& ran_case, const RunOutput& ran) const {
  // The oracle has already passed the outputs of the first run.
  if (!ran.stop &&
      decode_output(ran_case, references.back().shape, ran.outputs.back()) == verdict.got)
    return {.got = verdict.got};
  return judge_run(ran_case, references.back(), ran, worker.contract().accuracy);
}

void Checker::compare(Property property, std::string_view other_name, size_t call,
                      const Values& other) {
  const Values& got = verdict.got;
  // The other run may take other code, whatever select() says, and order its floats differently.
  const std::vector<size_t> wrong = indices_where(got.size(), [&](size_t i) {
    return got[i] != other[i] &&
           !depends_on_float_error(test, output_of(test, call), references[call], i);
  });
  if (wrong.empty()) return;
  Failure failure =
      mismatch(property, name_of(property), fmt::format("differ from those of {}", other_name),
               call, got, other, wrong);
  failure.run = FailedRun::comparison;
  const Values right = right_values(output_of(test, call), references[call]);
  if (std::ranges::all_of(wrong, [&](size_t i) { return got[i] == right[i]; }))
    failure.detail += ", and it is those that the oracle disagrees with";
  verdict.fail(std::move(failure));
}

Verdict Checker::conclude() {
  if (verdict.failure && verdict.failure->kind == Kind::timeout)
    verdict.failure->is_proven &=
        worker.timeout_for(test, options.wait) == worker.timeout_for(test);
  // Neither of these has ended the check, so a failure that has ended it comes first.
  for (const std::optional<Failure>& other : {first_excused_, clobber_}) {
    if (other && verdict.failure) verdict.behind.push_back(*other);
    if (other && !verdict.failure) verdict.fail(*other);
  }
  return std::move(verdict);
}

}  // namespace quantcheck
