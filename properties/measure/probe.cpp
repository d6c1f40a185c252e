#include "properties/measure/probe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "generators/explore/explorer.h"
#include "generators/generator.h"
#include "generators/values/fill.h"
#include "generators/values/overflow.h"
#include "oracle/describe.h"
#include "properties/replay/retest.h"
#include "properties/triage/accuracy_fit.h"
#include "properties/triage/diagnosis.h"

namespace quantcheck {
namespace {

constexpr int32_t kAmpleOverread = 1 << 12;
// A repair of the weights can also hide an unrelated bug that depends on the data, but not this
// often.
constexpr int64_t kEnoughVotes = 4;
const Contract kSafe{.saturation = Saturation::any, .even_weights = true, .narrow_weights = true};

// Each case is tried under ever stricter contracts. The first one under which it passes gets a
// vote.
class Prober {
 public:
  Prober(Harness& harness, uint64_t seed)
      : harness_(harness), declared_(harness.contract()), random_(seed, 1) {
    for (const Result& known : try_known(harness)) note_unexplained(known);
    loosest_.alignment = declared_.alignment;
    loosest_.overread = declared_.overread;
    loosest_.underread = declared_.underread;
    loosest_.domain = declared_.domain;
    loosest_.formats = declared_.formats;
    loosest_.operators = declared_.operators;
    loosest_.requested = declared_.requested;
    loosest_.room = declared_.room;
    loosest_.takes_row_strides = declared_.takes_row_strides;
    loosest_.overread[kInput] = kAmpleOverread;
    harness_.worker().assume(loosest_);
  }

  const Contract& loosest() const { return loosest_; }
  const ProbeResult& so_far() const { return result_; }

  void measure(const Case& test) {
    const std::optional<bool> as_drawn = passes(test, {}, true);
    if (!as_drawn) return;
    ++result_.cases;
    const Result first = *last_;
    if (*as_drawn) measure_overread(first.trial);
    if (!test.has_weights()) return measure_accuracy(first);
    ++result_.layers;
    if (!*as_drawn) measure_contract(test, first);
  }

  void measure_contract(const Case& test, const Result& failed) {
    // A contract is about the sums. A repair also makes the results smaller, which could hide a bug
    // in requantization. So the case must also fail with no bias and a plain output.
    Case plain = test;
    if (plain.bias) std::ranges::fill(plain.bias->data, 0);
    refit_output_plainly(plain);
    Contract needs = kSafe;
    if (!failed.verdict.failure->has_wrong_values() || passes(test, needs, false) == false)
      return note_unexplained(failed);
    if (passes(plain, {}, false) != false) return cured_otherwise_.push_back(failed);
    // Drops each need that this case can do without.
    const auto relax = [&](const auto& edit) {
      Contract looser = needs;
      edit(looser);
      if (passes(test, looser, false) == true) needs = looser;
    };
    relax([](Contract& c) { c.narrow_weights = false; });
    relax([](Contract& c) { c.even_weights = false; });
    relax([](Contract& c) { c.saturation = Saturation::adjacent; });
    relax([](Contract& c) { c.saturation = Saturation::none; });
    // The repair for saturation also changes weights of -128, so it may only seem to be the cure.
    if (needs.saturation != Saturation::none &&
        passes(test, {.even_weights = true, .narrow_weights = true}, false) == true) {
      needs = {.even_weights = needs.even_weights, .narrow_weights = true};
    }
    votes_.emplace_back(needs, failed);
  }

  ProbeResult conclude() {
    Contract& contract = result_.contract;
    contract = declared_;
    // A repair sometimes hides a bug that depends on the data, but less often than it fails to.
    const int64_t enough = std::max(kEnoughVotes, result_.unexplained);
    const auto is_voted = [&](const auto& is_needed) {
      return std::ranges::count_if(
                 votes_, [&](const auto& vote) { return is_needed(vote.first); }) >= enough;
    };
    contract.saturation = Saturation::none;
    for (const Saturation kind : {Saturation::adjacent, Saturation::any}) {
      if (is_voted([&](const Contract& needs) { return needs.saturation == kind; }))
        contract.saturation = kind;
    }
    contract.even_weights = is_voted([](const Contract& needs) { return needs.even_weights; });
    contract.narrow_weights =
        is_voted([](const Contract& needs) { return needs.narrow_weights; }) &&
        contract.saturation == Saturation::none;
    for (const auto& [needs, failed] : votes_) cured_otherwise_.push_back(failed);
    for (const Result& failed : cured_otherwise_) {
      if (!find_breach(contract, failed.trial.test(), failed.trial.references()))
        note_unexplained(failed);
    }
    contract.overread[kInput] = overread_;
    for (const Rounding model : kRoundingModels) {
      if (has_modelled_ && !misfits_.contains(model)) result_.roundings.push_back(model);
    }
    // fixed_any fits whatever a stricter fixed-point model fits, and then says nothing new.
    if (result_.roundings.size() > 1) std::erase(result_.roundings, Rounding::fixed_any);
    contract.accuracy = fitted_accuracy(result_.roundings.size() == 1 ? result_.roundings[0]
                                                                      : Rounding::unspecified);
    return result_;
  }

  void note_unexplained(const Result& result) {
    if (result.verdict.failure && result_.unexplained++ == 0) result_.failure = text_of(result);
  }

 private:
  // These runs of one operator without weights have more than the error of one rounding.
  struct Inexact {
    std::vector<Observation> runs;
    int64_t failures = 0;
    std::string first_failure;
  };

  static std::string text_of(const Result& failed) {
    return fmt::format("{}: {}", describe(failed.trial.test()), failed.verdict.failure->detail);
  }

  // Returns how many inexact runs the operator now has, or 0 if this is not one.
  size_t note_if_inexact(const Result& result) {
    Accuracy strict;
    strict.tolerance = kFittingTolerance;
    std::optional<Observation> seen = observe(result, strict);
    if (!seen || judge(seen->test, seen->reference, seen->got, strict).passed()) return 0;
    Inexact& inexact = inexact_[accuracy_scope_of(seen->test)];
    if (result.verdict.failure && inexact.failures++ == 0) inexact.first_failure = text_of(result);
    inexact.runs.push_back(std::move(*seen));
    return inexact.runs.size();
  }

  void measure_accuracy(const Result& result) {
    const Case& test = result.trial.test();
    const std::optional<Failure>& failure = result.verdict.failure;
    if (failure && !failure->has_wrong_values()) return note_unexplained(result);
    // A matmul may need a contract against saturation, which is no matter of accuracy.
    if (!is_safe(test)) {
      if (!failure) return;
      std::optional<bool> when_repaired;
      for (const Saturation rule : {Saturation::adjacent, Saturation::any}) {
        when_repaired = passes(test, {.saturation = rule}, false);
        if (when_repaired != true) continue;
        votes_.emplace_back(Contract{.saturation = rule}, result);
        return;
      }
      if (!when_repaired) return note_unexplained(result);
    }
    const size_t count = note_if_inexact(is_safe(test) ? result : *last_);
    if (count == 0 || count > tuning::kInexactRunsToFollow ||
        result.trial.references().back().size() > tuning::kMostOutputsToFollow)
      return;
    for (int i = 0; i < tuning::kFollowingRuns; ++i) {
      Case other = test;
      if (i % 4 != 0) generator_of(other.op).redraw_parameters(random_, other);
      fill(random_, kSafe, other);
      if (passes(std::move(other), {}, false).has_value()) note_if_inexact(*last_);
    }
  }

  Accuracy fitted_accuracy(Rounding rounding) {
    std::vector<std::string> clauses;
    for (const auto& [scope, inexact] : inexact_) {
      if (const auto fit = fit_accuracy(inexact.runs, rounding)) {
        for (const std::string& clause : *fit)
          clauses.push_back(fmt::format("{} if {}", clause, scope));
        for (const Observation& run : inexact.runs)
          result_.largest_excused = std::max(
              result_.largest_excused, judge(run.test, run.reference, run.got, {}).largest_error);
        continue;
      }
      if (result_.unexplained == 0) result_.failure = inexact.first_failure;
      result_.unexplained += inexact.failures;
    }
    return {rounding, fmt::to_string(fmt::join(clauses, "; "))};
  }

  // Allows a layer the error of a double rounding. Returns nothing if the case does not run, or is
  // known.
  std::optional<bool> passes(Case test, const Contract& contract, bool is_first_try) {
    conform_weights(test, contract);
    test.tolerance = Tolerance::steps;
    std::optional<Trial> trial = Trial::of(harness_.worker(), std::move(test));
    if (!trial || (is_first_try && !harness_.is_wanted(*trial))) return std::nullopt;
    last_ = harness_.run(std::move(*trial), {Depth::once, has_hung_ ? Wait::brief : Wait::full});
    has_hung_ |= last_->verdict.failure && last_->verdict.failure->is_slow();
    if (is_first_try) harness_.count(*last_);
    if (!last_->verdict.ran() || (last_->known != nullptr && !last_->verdict.failure))
      return std::nullopt;
    const std::optional<Observation> seen = observe(*last_, Rounding::unspecified);
    if (!seen && !is_first_try) note_unexplained(*last_);
    if (!seen) return false;
    if (!seen->test.has_weights()) return seen->wrong.empty();
    if (!seen->wrong.empty() &&
        !judge(seen->test, seen->reference, seen->got, Rounding::fixed_any).far.empty())
      return false;
    if (is_first_try && is_safe(seen->test))
      measure_rounding(seen->test, seen->reference, seen->got);
    return true;
  }

  // Small errors from saturation or halving must not be blamed on rounding.
  static bool is_safe(const Case& test) {
    Case safe = test;
    conform_weights(safe, kSafe);
    return safe == test;
  }

  void measure_rounding(const Case& test, const Reference& reference, const Values& got) {
    for (const Rounding model : kRoundingModels) {
      const Mismatches mismatches = judge(test, reference, got, model);
      if (!mismatches.held_to_model) return;
      if (!mismatches.passed()) misfits_.insert(model);
      // With a bias, the error may be float32 cancellation and not rounding.
      if (!test.bias || mismatches.passed())
        result_.largest_error = std::max(result_.largest_error, mismatches.largest_error);
    }
    has_modelled_ = true;
  }

  void measure_overread(const Trial& trial) {
    Worker& worker = harness_.worker();
    Contract contract = loosest_;
    int32_t& slack = contract.overread[kInput];
    for (slack = overread_; slack < kAmpleOverread; ++slack) {
      worker.assume(contract);
      const RunOutput ran = worker.run(trial.test());
      const std::optional<Stop>& stop = ran.stop;
      if (stop && stop->reason == WIRE_OUT_OF_BOUNDS && stop->buffer == WIRE_INPUT &&
          stop->code >= stop->buffer_size) {
        slack = std::max(slack, stop->code - stop->buffer_size);
        continue;
      }
      const Result result = harness_.judge(trial, ran);
      // The error of a double rounding is allowed, so only a stop or other outputs count here.
      if (stop || result.verdict.got != last_->verdict.got) note_unexplained(result);
      break;
    }
    overread_ = slack;
    worker.assume(loosest_);
  }

  Harness& harness_;
  const Contract declared_;
  Contract loosest_;
  ProbeResult result_;
  std::optional<Result> last_;
  bool has_hung_ = false;
  std::vector<std::pair<Contract, Result>> votes_;  // What each of these failures needs to pass.
  std::vector<Result> cured_otherwise_;
  std::map<std::string, Inexact> inexact_;  // The key is the scope of the clauses.
  Random random_;
  std::set<Rounding> misfits_;
  bool has_modelled_ = false;
  int32_t overread_ = 0;
};

// Measures up to `cases` cases of these operators.
void measure_operators(Harness& harness, Prober& prober, std::vector<Op> operators, Random& random,
                       int64_t cases) {
  Contract contract = prober.loosest();
  contract.operators = std::move(operators);
  Explorer explorer(contract);
  const Ask ask = [&](const Case& unfilled) { return harness.ask(unfilled); };
  if (contract.operators.empty() || !explorer.discover(random, ask)) return;
  explorer.survey(random, ask, 1000);
  const int64_t end = prober.so_far().cases + cases;
  for (int64_t i = 0; prober.so_far().cases < end && i < 20 * cases; ++i) {
    std::optional<Plan> plan = explorer.plan(random, ask);
    if (!plan || element_count(output_shape(plan->unfilled)) == 0) continue;
    plan->unfilled.earlier_calls.clear();
    // Every second case is safe under any contract, so its errors can only come from rounding.
    fill(random, i % 2 == 0 ? Contract{} : kSafe, plan->unfilled);
    prober.measure(plan->unfilled);
  }
}

}  // namespace

ProbeResult probe(const KernelInfo& kernel, const Settings& settings, uint64_t seed,
                  int64_t cases) {
  Harness harness(kernel, settings);
  Prober prober(harness, seed);
  Random random(seed);
  Contract wanted = prober.loosest();
  if (settings.where) wanted.keep_operators_for(*settings.where);
  // The layers share one contract. Each further operator has an accuracy of its own.
  std::vector<Op> layers = wanted.operators;
  std::erase_if(layers, is_further_operator);
  measure_operators(harness, prober, layers, random, cases);
  for (const Op op : wanted.operators) {
    if (is_further_operator(op)) measure_operators(harness, prober, {op}, random, cases);
  }
  for (const Result& late : harness.wind_up()) prober.note_unexplained(late);
  ProbeResult result = prober.conclude();
  result.shortfall = harness.conclude(true).reason;
  if (result.shortfall.empty() && 2 * result.cases < cases)
    result.shortfall = fmt::format("only {} of {} cases ran", result.cases, cases);
  return result;
}

}  // namespace quantcheck
