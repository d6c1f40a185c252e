#include "properties/check/companions.h"

#include "generators/edits/edits.h"
#include "generators/generator.h"
#include "generators/values/fill.h"
#include "oracle/validate.h"

namespace quantcheck {

Companions::Companions(Checker& checker)
    : checker_(checker), worker_(checker.worker), contract_(worker_.contract()) {
  Case last = checker.test;
  last.earlier_calls.clear();
  own_ = std::make_shared<const Solved>(std::move(last), std::vector{checker.references.back()});
  path_ = worker_.select(own_->test);
  // A small target must have room for all the cases at once.
  contract_.room.bytes /= WIRE_MOST_OPERATORS;
  contract_.room.tensors /= WIRE_MOST_OPERATORS;
}

bool Companions::are_worth_running(const Checker& checker) {
  return checker.has_right_outputs() && checker.worker.kernel().has_prepare &&
         work_of(checker.test) <= tuning::kMostWorkToInterleave;
}

bool Companions::is_taken(const Case& test) {
  return path_ && !find_shape_flaw(test) && !find_domain_breach(contract_, test) &&
         checker_.options.may_interleave({worker_.kernel(), test, path_, nullptr}) &&
         worker_.select(test) == path_;
}

Case Companions::smaller() {
  Case test = own_->test;
  for (const Variable& variable : variables_of(test)) {
    if (!variable.is_dimension || !variable.is_extent || variable.value < 2) continue;
    Case halved = test;
    variable.set(halved, variable.value / 2, Keep::start);
    if (is_taken(halved)) test = std::move(halved);
  }
  return test;
}

SharedCase Companions::with_other_data(const Case& shape, Parameters parameters, uint64_t seed) {
  Random random(seed);
  for (int tries = 1; tries <= tuning::kTriesForCompanion; ++tries) {
    Case test = shape;
    test.tolerance = Tolerance::steps;
    if (parameters == Parameters::other && tries <= tuning::kTriesForCompanion / 2)
      generator_of(test.op).redraw_parameters(random, test);
    if (!is_taken(test)) continue;
    std::vector<Reference> references = fill_and_solve(random, contract_, test);
    if (!find_flaw(test) && !find_breach(contract_, test, references) && is_taken(test) &&
        checker_.options.may_interleave({worker_.kernel(), test, path_, &references.back()}))
      return std::make_shared<const Solved>(std::move(test), std::move(references));
  }
  return nullptr;
}

std::optional<Blamed> Companions::judge(std::span<const SharedCase> calls, const RunOutput& ran,
                                        Wait wait) {
  const auto judge_call = [&](size_t call, const RunOutput& its) -> std::optional<Blamed> {
    const SharedCase& solved = calls[call];
    std::optional<Failure> failure =
        judge_run(solved->test, solved->references.back(), its, contract_.accuracy).failure;
    if (!failure) return std::nullopt;
    if (failure->kind == Kind::timeout) failure->is_proven = wait == Wait::full;
    failure->call = call;
    return {{solved, std::move(*failure)}};
  };
  for (size_t call = 0; call < ran.outputs.size(); ++call) {
    checker_.verdict.runs.push_back({{calls[call], &calls[call]->test}});
    if (auto blamed = judge_call(call, {.outputs = {ran.outputs[call]}})) return blamed;
  }
  return ran.has_failed() ? judge_call(ran.stop->call, ran) : std::nullopt;
}

std::optional<Blamed> Companions::call_twice(const SharedCase& first, const SharedCase& second) {
  const auto run = [&](Wait wait) {
    RunOptions options = checker_.complete({});
    options.wait = wait;
    RunOutput ran;
    if (second->test.has_weights()) {
      // Only the calls of one case get the same weights at the same address.
      Case both = second->test;
      both.earlier_calls = {{first->test.input(), first->test.output}};
      ran = worker_.run(both, options);
    } else {
      options.options |= WIRE_ONE_STATE;
      ran = worker_.interleave(std::array{&first->test, &second->test}, options);
    }
    return judge(std::array{first, second}, ran, wait);
  };
  std::optional<Blamed> blamed = run(Wait::brief);
  // A hang in the second call must be proven here, with the full wait. A hang in the first call
  // would also show in an ordinary run, so triage can prove that one.
  if (blamed && blamed->failure.call > 0 && !blamed->failure.is_proven)
    blamed = run(checker_.options.wait);
  if (!blamed || blamed->failure.call == 0) return blamed;
  Failure& failure = blamed->failure;
  // A flaky bug can show in any call, and is then an ordinary failure.
  for (int i = 0; !failure.is_slow() && i < tuning::kRepeatsToBlame; ++i) {
    const std::optional<Blamed> again = run(Wait::brief);
    if (!again || again->failure.call == 0) return blamed;
  }
  failure.property = Property::same_when_reused;
  failure.site = kSecondCallSite;
  failure.is_wild_access = false;
  failure.detail += " (in the second call on one prepared operator)";
  return blamed;
}

void Companions::report(Blamed blamed) {
  const bool is_own = blamed.solved == own_;
  blamed.failure.call = is_own ? checker_.last_call() : 0;
  if (is_own) {
    checker_.verdict.fail(std::move(blamed.failure));
  } else {
    checker_.verdict.failed_companion = {blamed.solved, std::move(blamed.failure)};
  }
}

}  // namespace quantcheck
