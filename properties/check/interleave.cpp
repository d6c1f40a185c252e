// Looks for state that a kernel's operators share by mistake, such as one buffer for packed
// weights.
//
// A network has many operators alive at once, but a test of one operator does not. So the case is
// prepared along with three companions, which take the same path and have other data: a smaller
// one, one of the same shape, and a smaller one again. In that order, an operator follows a smaller
// one, an equal one and a larger one. Each operator runs while all are alive, and again once those
// before it are released. The oracle judges every output.
//
// Sharing gets the blame only if the failure repeats, and if that operator passes two calls by
// itself.
#include "properties/check/companions.h"

namespace quantcheck {
namespace {

class Interleaver {
 public:
  explicit Interleaver(Checker& checker) : checker_(checker), companions_(checker) {}

  void run() {
    const SharedCase& own = companions_.own();
    if (!companions_.is_taken(own->test)) return;
    const auto companion = [&](const Case& shape, uint64_t seed) {
      return companions_.with_other_data(shape, Companions::Parameters::other, seed);
    };
    const Case small = companions_.smaller();
    operators_ = {companion(small, 1), own, companion(own->test, 2), companion(small, 3)};
    std::erase(operators_, nullptr);
    if (operators_.size() < 2) return;
    std::optional<Blamed> blamed = run_together(false);
    if (!blamed) return;
    if (std::optional<Blamed> alone = fails_alone(blamed->solved)) {
      companions_.report(std::move(*alone));
    } else if (repeats(*blamed)) {
      companions_.report({own, blame_sharing(*blamed)});
    } else if (blamed->failure.is_proven) {
      companions_.report(std::move(*blamed));
    }
  }

 private:
  std::optional<Blamed> run_together(bool is_repeat) {
    std::vector<const Case*> tests;
    tests.reserve(operators_.size());
    for (const SharedCase& op : operators_) tests.push_back(&op->test);
    RunOptions options = checker_.complete({});
    // Only a hang that the operators do not have by themselves is worth the full wait.
    if (!is_repeat) options.wait = Wait::brief;
    // Triage finds a block's stacks by running one operator, which would not show this damage. So
    // this run records them.
    if (is_repeat) options.options |= WIRE_NAMES_BLOCKS;
    const RunOutput ran = checker_.worker.interleave(tests, options);
    std::vector<SharedCase> calls = operators_;
    calls.insert(calls.end(), operators_.begin() + 1, operators_.end());
    std::optional<Blamed> blamed = companions_.judge(calls, ran, options.wait);
    if (!blamed && !ran.stop) checker_.verdict.mark({Property::right_beside_other_operators});
    return blamed;
  }

  // The operator gets as many calls as all the operators have made together, so that a flaky bug is
  // as likely to show.
  std::optional<Blamed> fails_alone(const SharedCase& op) {
    checker_.worker.refresh();  // The failure may have damaged what the operators share.
    for (size_t i = 0; i < operators_.size(); ++i) {
      if (std::optional<Blamed> blamed = companions_.call_twice(op, op)) return blamed;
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

  Failure blame_sharing(const Blamed& blamed) const {
    Failure failure = blamed.failure;
    failure.property = Property::right_beside_other_operators;
    failure.site = kOtherOperatorsSite;
    failure.is_wild_access = false;
    if (blamed.solved == companions_.own()) {
      failure.detail += " (when other operators are alive)";
      return failure;
    }
    failure.detail += " (in another operator that is alive beside this one)";
    failure.got = failure.expected = {};
    failure.wrong = {};
    return failure;
  }

  Checker& checker_;
  Companions companions_;
  std::vector<SharedCase> operators_;
};

}  // namespace

void check_beside_other_operators(Checker& checker) {
  if (Companions::are_worth_running(checker) &&
      !checker.worker.contract().has_one_operator_at_a_time)
    Interleaver(checker).run();
}

}  // namespace quantcheck
