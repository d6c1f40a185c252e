// Looks for state that a kernel's operators share by mistake, such as one buffer for packed
// weights.
//
// A network has many operators alive at once, but a test of one operator does not. So the case is
// prepared along with three companions, which take the same path and have other data: a smaller
// one, one of the same shape, and a smaller one again. In that order, an operator follows a smaller
// one, an equal one and a larger one. Each operator runs while all are alive, and again once those
// before it are released. The oracle judges every output.
//
// The companions follow from the case alone, so a saved case needs nothing more to be replayed.
// Sharing gets the blame only if the failure repeats, and if that operator passes by itself.
#include "generators/edits/edits.h"
#include "generators/values/fill.h"
#include "oracle/validate.h"
#include "properties/check/checker.h"
#include "properties/check/trial.h"

namespace quantcheck {
namespace {

using Operator = std::shared_ptr<const Solved>;

class Interleaver {
 public:
  Interleaver(Checker& checker, Operator own) : checker_(checker), own_(std::move(own)) {
    // A small target must have room for all the operators at once.
    contract_.room.bytes /= WIRE_MOST_OPERATORS;
    contract_.room.tensors /= WIRE_MOST_OPERATORS;
  }

  void run() {
    if (!path_ || !is_taken(own_->test)) return;
    const Case small = smaller(own_->test);
    operators_ = {with_other_data(small, 1), own_, with_other_data(own_->test, 2),
                  with_other_data(small, 3)};
    std::erase(operators_, nullptr);
    if (operators_.size() < 2) return;
    std::optional<Blamed> blamed = run_together(false);
    if (!blamed) return;
    const std::optional<Failure> alone = fails_alone(blamed->op);
    const bool is_shared = !alone && repeats(*blamed);
    Failure failure = alone.value_or(blamed->failure);
    if (!is_shared && !failure.is_proven && !alone) return;
    if (!is_shared && blamed->op != own_) {
      verdict_.failed_companion = {blamed->op, std::move(failure)};
      return;
    }
    if (is_shared) blame_sharing(blamed->op, failure);
    failure.call = checker_.last_call();
    verdict_.fail(std::move(failure));
  }

 private:
  struct Blamed {
    Operator op;
    Failure failure;
  };

  bool is_taken(const Case& test) {
    return !find_shape_flaw(test) && !find_domain_breach(contract_, test) &&
           may_run_({worker_.kernel(), test, path_, nullptr}) && worker_.select(test) == path_;
  }

  // Halves each size, as far as the kernel takes the result.
  Case smaller(Case test) {
    for (const Variable& variable : variables_of(test)) {
      if (!variable.is_dimension || !variable.is_extent || variable.value < 2) continue;
      Case halved = test;
      variable.set(halved, variable.value / 2, Keep::start);
      if (is_taken(halved)) test = std::move(halved);
    }
    return test;
  }

  // The companion also gets other scales and zero points, if the kernel takes them.
  Operator with_other_data(const Case& shape, uint64_t seed) {
    Random random(seed);
    for (int tries = 1; tries <= tuning::kTriesForCompanion; ++tries) {
      Case test = shape;
      test.tolerance = Tolerance::steps;
      if (tries <= tuning::kTriesForCompanion / 2) redraw_parameters(random, test);
      if (!is_taken(test)) continue;
      std::vector<Reference> references = fill_and_solve(random, contract_, test);
      if (!find_flaw(test) && !find_breach(contract_, test, references) && is_taken(test) &&
          may_run_({worker_.kernel(), test, path_, &references.back()}))
        return std::make_shared<const Solved>(std::move(test), std::move(references));
    }
    return nullptr;
  }

  void note_run(const Operator& op) { verdict_.runs.push_back({{op, &op->test}}); }

  std::optional<Failure> judge(const Operator& op, const RunOutput& ran, Wait wait) const {
    auto failure = judge_run(op->test, op->references.back(), ran, contract_.rounding).failure;
    if (failure && failure->kind == Kind::timeout) failure->is_proven = wait == Wait::full;
    if (failure) failure->call = 0;
    return failure;
  }

  std::optional<Blamed> run_together(bool is_repeat) {
    std::vector<const Case*> tests;
    tests.reserve(operators_.size());
    for (const Operator& op : operators_) tests.push_back(&op->test);
    RunOptions options = checker_.complete({});
    // Only a hang that the operators do not have by themselves is worth the full wait.
    if (!is_repeat) options.wait = Wait::brief;
    // Triage finds a block's stacks by running one operator, which would not show this damage. So
    // this run records them.
    if (is_repeat) options.options |= WIRE_NAMES_BLOCKS;
    const RunOutput ran = worker_.interleave(tests, options);
    for (size_t i = 0; i < ran.outputs.size(); ++i) {
      const Operator& op = operators_[i < tests.size() ? i : i - tests.size() + 1];
      note_run(op);
      if (auto failure = judge(op, {.outputs = {ran.outputs[i]}}, options.wait))
        return {{op, *failure}};
    }
    if (!ran.stop) verdict_.mark({Property::right_beside_other_operators});
    if (!ran.has_failed()) return std::nullopt;
    const Operator& op = operators_[ran.stop->call];
    return {{op, judge(op, ran, options.wait).value()}};
  }

  // The operator gets as many calls as all the operators have made together, so that a flaky bug is
  // as likely to show.
  std::optional<Failure> fails_alone(const Operator& op) {
    RunOptions options = checker_.complete({});
    options.wait = Wait::brief;
    worker_.refresh();  // The failure may have damaged what the operators share.
    for (size_t i = 0; i < 2 * operators_.size(); ++i) {
      const RunOutput ran = worker_.run(op->test, options);
      note_run(op);
      if (auto failure = judge(op, ran, options.wait); failure || ran.stop) return failure;
    }
    return std::nullopt;
  }

  // Any failure counts as a repeat, since a dangling pointer may fail in another way each time.
  bool repeats(Blamed& blamed) {
    for (int i = 0; i < (blamed.failure.is_slow() ? 1 : tuning::kRepeatsToBlame); ++i) {
      std::optional<Blamed> again = run_together(true);
      if (!again) return false;
      blamed = std::move(*again);
    }
    return true;
  }

  void blame_sharing(const Operator& op, Failure& failure) const {
    failure.property = Property::right_beside_other_operators;
    failure.site = kOtherOperatorsSite;
    failure.is_wild_access = false;
    if (op == own_) {
      failure.detail += " (when other operators are alive)";
      return;
    }
    failure.detail += " (in another operator that is alive beside this one)";
    failure.got = failure.expected = {};
    failure.wrong = {};
  }

  Checker& checker_;
  Operator own_;
  Worker& worker_ = checker_.worker;
  Verdict& verdict_ = checker_.verdict;
  const std::function<bool(const Subject&)>& may_run_ = checker_.options.may_interleave;
  Contract contract_ = worker_.contract();
  std::optional<std::string> path_ = worker_.select(own_->test);
  std::vector<Operator> operators_;
};

}  // namespace

void check_beside_other_operators(Checker& checker) {
  const KernelInfo& kernel = checker.worker.kernel();
  if (!checker.has_right_outputs() || !kernel.has_prepare ||
      kernel.contract.has_one_operator_at_a_time ||
      work_of(checker.test) > tuning::kMostWorkToInterleave)
    return;
  Case last = checker.test;
  last.earlier_calls.clear();
  const std::vector references{checker.references.back()};
  Interleaver(checker, std::make_shared<const Solved>(std::move(last), references)).run();
}

}  // namespace quantcheck
