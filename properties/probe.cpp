#include "properties/probe.h"

#include <algorithm>
#include <array>

#include "generators/explorer.h"
#include "generators/fill.h"
#include "generators/overflow.h"
#include "properties/trial.h"

namespace quantcheck {
namespace {

constexpr int32_t kAmpleOverread = 1 << 12;
// A repair can also hide an unrelated fault that depends on the data, but not this often.
constexpr int64_t kEnoughVotes = 4;
constexpr Rounding kModels[] = {Rounding::f32_half_even, Rounding::f32_half_away,
                                Rounding::fixed_half_up, Rounding::fixed_double,
                                Rounding::fixed_any};

// Each case is tried under ever stricter contracts. The first one under which it passes gets a
// vote.
class Prober {
 public:
  Prober(const KernelInfo& kernel, const ProbeOptions& options)
      : worker_(kernel, options.timeout), known_(options.known, kernel.name) {
    loosest_.alignment = kernel.contract.alignment;
    loosest_.overread_bytes = kAmpleOverread;
    worker_.assume(loosest_);
  }

  Worker& worker() { return worker_; }
  const Contract& loosest() const { return loosest_; }
  int64_t cases() const { return result_.cases; }

  void measure(const Case& test) {
    const std::optional<bool> as_drawn = passes(test, {}, true);
    if (!as_drawn) return;
    ++result_.cases;
    if (*as_drawn) return measure_overread(test);
    Contract needs{.saturation = Saturation::any, .even_weights = true, .narrow_weights = true};
    if (const std::optional<bool> repaired = passes(test, needs, false); repaired != true) {
      // A repaired case that is refused or known says nothing either way.
      repaired ? ++result_.unexplained : --result_.cases;
      return;
    }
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
    // A repair also moves weights of -128, and may thus pass for the cure.
    if (needs.saturation != Saturation::none &&
        passes(test, {.even_weights = true, .narrow_weights = true}, false) == true) {
      needs = {.even_weights = needs.even_weights, .narrow_weights = true};
    }
    ++saturation_votes_[static_cast<size_t>(needs.saturation)];
    even_votes_ += needs.even_weights ? 1 : 0;
    narrow_votes_ += needs.narrow_weights ? 1 : 0;
  }

  ProbeResult conclude(const Contract& declared) {
    Contract& contract = result_.contract;
    contract = declared;
    contract.saturation = Saturation::none;
    for (const Saturation kind : {Saturation::adjacent, Saturation::any}) {
      if (saturation_votes_[static_cast<size_t>(kind)] >= kEnoughVotes) contract.saturation = kind;
    }
    contract.even_weights = even_votes_ >= kEnoughVotes;
    contract.narrow_weights =
        narrow_votes_ >= kEnoughVotes && contract.saturation == Saturation::none;
    contract.overread_bytes = overread_;
    for (size_t i = 0; i < std::size(kModels); ++i) {
      if (modelled_ > 0 && misfits_[i] == 0) result_.roundings.push_back(kModels[i]);
    }
    // It fits whatever a stricter fixed-point model fits, and then says nothing new.
    if (result_.roundings.size() > 1) std::erase(result_.roundings, Rounding::fixed_any);
    contract.rounding =
        result_.roundings.size() == 1 ? result_.roundings[0] : Rounding::unspecified;
    return result_;
  }

 private:
  // Within the tolerance of a double rounding. Nothing if the case does not run.
  std::optional<bool> passes(Case test, const Contract& contract, bool is_first_try) {
    conform_weights(test, contract);
    test.tolerance = Tolerance::steps;
    const std::optional<Trial> trial = Trial::of(worker_, std::move(test));
    if (!trial || known_.covering(*trial) != nullptr ||
        find_breach({}, trial->test(), trial->references()))
      return std::nullopt;
    const Execution execution = worker_.run(trial->test(), 1);
    if (execution.stop)
      return execution.stop->reason == WIRE_REFUSED ? std::nullopt : std::optional(false);
    const Reference& reference = trial->references().back();
    const Values got = decode_output(trial->test(), reference.shape, execution.outputs.back());
    const auto is_close = [&](Rounding model) {
      return judge(trial->test(), reference, got, model).far.empty();
    };
    if (!is_close(Rounding::unspecified) && !is_close(Rounding::fixed_any)) return false;
    if (is_first_try && is_safe(trial->test())) measure_rounding(trial->test(), reference, got);
    return true;
  }

  // Small errors from saturation or halving must not be put down to rounding.
  static bool is_safe(const Case& test) {
    Case safe = test;
    conform_weights(safe,
                    {.saturation = Saturation::any, .even_weights = true, .narrow_weights = true});
    return safe == test;
  }

  void measure_rounding(const Case& test, const Reference& reference, const Values& got) {
    for (size_t i = 0; i < std::size(kModels); ++i) {
      const Judgement judgement = judge(test, reference, got, kModels[i]);
      if (!judgement.held_to_model) return;
      misfits_[i] += judgement.passed() ? 0 : 1;
      // With a bias, the error may be float32 cancellation and not rounding.
      if (!test.bias || judgement.passed())
        result_.largest_error = std::max(result_.largest_error, judgement.largest_error);
    }
    ++modelled_;
  }

  void measure_overread(const Case& test) {
    Contract contract = loosest_;
    for (contract.overread_bytes = overread_; contract.overread_bytes < kAmpleOverread;
         ++contract.overread_bytes) {
      worker_.assume(contract);
      const std::optional<Stop> stop = worker_.run(test, 1).stop;
      if (!stop || stop->reason != WIRE_STRAY_ACCESS) break;
      contract.overread_bytes = std::max(contract.overread_bytes, stop->code - stop->buffer_size);
    }
    overread_ = contract.overread_bytes;
    worker_.assume(loosest_);
  }

  Worker worker_;
  KnownSet known_;
  Contract loosest_;
  ProbeResult result_;
  std::array<int64_t, 3> saturation_votes_{};
  int64_t even_votes_ = 0;
  int64_t narrow_votes_ = 0;
  std::array<int64_t, std::size(kModels)> misfits_{};
  int64_t modelled_ = 0;
  int32_t overread_ = 0;
};

}  // namespace

ProbeResult probe(const KernelInfo& kernel, const ProbeOptions& options) {
  Prober prober(kernel, options);
  Explorer explorer(prober.loosest());
  const Ask ask = [&](const Case& outline) { return Answer{prober.worker().select(outline)}; };
  Random random(options.seed);
  const bool takes_some = explorer.discover(random, ask);
  if (takes_some) explorer.survey(random, ask, 1000);
  for (int64_t i = 0; takes_some && prober.cases() < options.cases && i < 20 * options.cases; ++i) {
    std::optional<Plan> plan = explorer.plan(random, ask);
    if (!plan) continue;
    if (element_count(output_shape(plan->outline)) == 0) continue;
    plan->outline.earlier_calls.clear();
    // Every other case is safe under any contract, and so can tell the rounding.
    const Contract safe{
        .saturation = Saturation::any, .even_weights = true, .narrow_weights = true};
    fill(random, i % 2 == 0 ? Contract{} : safe, plan->outline);
    prober.measure(plan->outline);
  }
  ProbeResult result = prober.conclude(kernel.contract);
  if (result.cases == result.unexplained) {
    throw Error(kernel.name + " got no case right, so there is nothing to measure; try `check`");
  }
  return result;
}

}  // namespace quantcheck
