#include "properties/check/interleave.h"

#include "generators/edits.h"
#include "generators/neighbours.h"
#include "generators/values/fill.h"
#include "oracle/validate.h"
#include "properties/check/failure.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

using Operator = std::shared_ptr<const Solved>;

class Interleaver {
 public:
  Interleaver(Worker& worker, Operator own, const RunOptions& options,
              const std::function<bool(const Subject&)>& may_run, Verdict& verdict)
      : worker_(worker),
        own_(std::move(own)),
        options_(options),
        may_run_(may_run),
        verdict_(verdict),
        contract_(worker.contract()),
        path_(worker.select(own_->test)) {
    // A small target has to hold them all.
    contract_.room.bytes /= WIRE_MOST_OPERATORS;
    contract_.room.tensors /= WIRE_MOST_OPERATORS;
  }

  void run(size_t last_call) {
    if (!path_ || !is_taken(own_->test) || !choose_operators()) return;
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
    if (is_shared) put_down_to_sharing(blamed->op, failure);
    failure.call = last_call;
    fail(verdict_, std::move(failure));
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

  // With each size halved, as far as the kernel takes that.
  Case smaller(Case test) {
    if (test.is_concat()) return test;
    for (const Dimension& dimension : dimensions_of(geometry_of(test))) {
      Geometry geometry = geometry_of(test);
      int64_t& size = dimension.in(geometry);
      if (size < 2 || (dimension.whole == nullptr && dimension.part != &Axis::size)) continue;
      size /= 2;
      if (!geometry.is_valid()) continue;
      Case halved = test;
      resize(halved, geometry);
      if (is_taken(halved)) test = std::move(halved);
    }
    return test;
  }

  // It has other scales and zero points too, unless the kernel does not take those.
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

  bool choose_operators() {
    const Case small = smaller(own_->test);
    operators_ = {with_other_data(small, 1), own_, with_other_data(own_->test, 2),
                  with_other_data(small, 3)};
    std::erase(operators_, nullptr);
    return operators_.size() > 1;
  }

  void note_run(const Operator& op) { verdict_.runs.push_back({{op, &op->test}}); }

  std::optional<Failure> judge_output(const Operator& op, std::string_view bytes) const {
    const Reference& reference = op->references.back();
    Verdict own;
    judge_call(op->test, 0, reference, decode_output(op->test, reference.shape, bytes),
               contract_.rounding, own);
    return own.failure;
  }

  std::optional<Failure> judge_stop(const Stop& stop, Wait wait) const {
    Verdict own;
    record_stop(stop, own);
    if (own.failure && own.failure->kind == Kind::timeout)
      own.failure->is_proven = wait == Wait::full;
    if (own.failure) own.failure->call = 0;
    return own.failure;
  }

  std::optional<Blamed> run_together(bool is_repeat) {
    std::vector<const Case*> tests;
    tests.reserve(operators_.size());
    for (const Operator& op : operators_) tests.push_back(&op->test);
    RunOptions options = options_;
    // Only a hang that the operators do not have by themselves is worth the full wait.
    if (!is_repeat) options.wait = Wait::brief;
    // Triage runs one operator to find a block's stacks, which would not show this damage.
    if (is_repeat) options.options |= WIRE_NAMES_BLOCKS;
    const RunOutput execution = worker_.interleave(tests, options);
    for (size_t i = 0; i < execution.outputs.size(); ++i) {
      const Operator& op = operators_[i < tests.size() ? i : i - tests.size() + 1];
      note_run(op);
      if (auto failure = judge_output(op, execution.outputs[i])) return {{op, *failure}};
    }
    if (!execution.stop) mark(verdict_, {Property::right_beside_other_operators});
    if (auto failure = execution.stop ? judge_stop(*execution.stop, options.wait) : std::nullopt)
      return {{operators_[execution.stop->call], *failure}};
    return std::nullopt;
  }

  // It gets as many calls as the operators have made together, so that a flaky bug is as likely to
  // show.
  std::optional<Failure> fails_alone(const Operator& op) {
    RunOptions options = options_;
    options.wait = Wait::brief;
    worker_.refresh();  // The failure may have damaged what the operators share.
    for (size_t i = 0; i < 2 * operators_.size(); ++i) {
      const RunOutput execution = worker_.run(op->test, options);
      note_run(op);
      if (execution.stop) return judge_stop(*execution.stop, options.wait);
      if (auto failure = judge_output(op, execution.outputs.back())) return failure;
    }
    return std::nullopt;
  }

  // It may fail in another way each time, as a dangling pointer does.
  bool repeats(Blamed& blamed) {
    for (int i = 0; i < (blamed.failure.is_slow() ? 1 : tuning::kRepeatsToBlame); ++i) {
      std::optional<Blamed> again = run_together(true);
      if (!again) return false;
      blamed = std::move(*again);
    }
    return true;
  }

  void put_down_to_sharing(const Operator& op, Failure& failure) const {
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

  Worker& worker_;
  Operator own_;
  const RunOptions& options_;
  const std::function<bool(const Subject&)>& may_run_;
  Verdict& verdict_;
  Contract contract_;
  std::optional<std::string> path_;
  std::vector<Operator> operators_;
};

}  // namespace

void interleave_operators(Worker& worker, const Case& test, const Reference& reference,
                          const RunOptions& options,
                          const std::function<bool(const Subject&)>& may_run, Verdict& verdict) {
  if (!worker.kernel().has_prepare || worker.contract().has_one_operator_at_a_time ||
      reference.size() == 0 || work_of(test) > tuning::kMostWorkToInterleave)
    return;
  Case last = test;
  last.earlier_calls.clear();
  Interleaver(worker, std::make_shared<const Solved>(std::move(last), std::vector{reference}),
              options, may_run, verdict)
      .run(test.earlier_calls.size());
}

}  // namespace quantcheck
