#include "properties/same_fault.h"

#include <tuple>

#include "generators/shrinker.h"

namespace quantcheck {
namespace {

// The ways of running a case that must not change its result.
auto modes_of(const Case& test) {
  return std::tuple(test.earlier_calls.empty(), test.threads > 1, test.layout);
}

// A shrink stays clear of earlier findings, so it may stop at a feature that it does not need.
bool has_a_need_to_spare(const Experiments& experiments, const Trial& trial,
                         const std::function<bool(const Result&)>& is_olds) {
  const Needs needs = needs_of(trial.subject());
  int tries = 24;
  bool has_one = false;
  const auto try_without_a_need = [&](const Case& smaller) {
    const Reference reference = reference_of(smaller);
    const Subject subject(experiments.worker().kernel(), smaller, trial.path(), &reference);
    if (has_all(needs_of(subject), needs)) return false;
    --tries;
    const std::optional<Result> result = experiments.run(smaller);
    has_one = result && result->verdict.failure && is_olds(*result);
    return false;
  };
  Shrinker shrinker(trial.test(), experiments.contract(), try_without_a_need, 400);
  shrinker.stop_when([&] { return has_one || tries == 0 || experiments.is_stopped(); });
  shrinker.run();
  return has_one;
}

}  // namespace

bool is_same_fault(const KernelIdentity& kernel, const Finding& old, const Finding& fresh) {
  if (!is_same_family(old.failure, fresh.failure) || old.diagnosis.cause != fresh.diagnosis.cause ||
      modes_of(old.test) != modes_of(fresh.test))
    return false;
  const Reference old_reference = reference_of(old.test);
  const Subject old_subject(kernel, old.test, old.path, &old_reference);
  const Reference fresh_reference = reference_of(fresh.test);
  const Needs old_needs = needs_of(old_subject);
  const Needs fresh_needs = needs_of({kernel, fresh.test, fresh.path, &fresh_reference});
  const size_t lost = (old_needs & ~fresh_needs).count();
  const size_t gained = (fresh_needs & ~old_needs).count();
  // The fresh case was shrunk outside the old one's region, so it has a need or two to spare.
  const bool nested = lost == 0 || gained == 0;
  if (fresh.diagnosis.cause) return nested || lost + gained <= 2;
  if (old.path != fresh.path) return false;
  // These depend on the luck of data and addresses, so their regions and needs say little.
  const bool both_subtle = old.failure.property == Property::exact_rounding &&
                           fresh.failure.property == Property::exact_rounding;
  const bool same_access =
      old.failure.kind == Kind::out_of_bounds && old.failure.site == fresh.failure.site;
  // One buffer can be overrun by two loops, which then need different things.
  if (both_subtle || (same_access && (nested || lost + gained <= 2))) return true;
  return (nested && lost + gained <= 2) ||
         (fresh.condition != "true" && Condition::parse(fresh.condition).holds(old_subject));
}

bool differ_in_needs(const Experiments& experiments, const Finding& old, const Finding& fresh,
                     const std::function<bool(const Result&)>& is_olds) {
  // What these need is a matter of luck, or too dear to find out.
  const bool is_elusive = old.intermittent || fresh.intermittent || fresh.failure.is_slow() ||
                          fresh.failure.property == Property::exact_rounding;
  const Region& region = old.diagnosis.region;
  if (fresh.diagnosis.cause || is_elusive || region.joins_well(fresh.diagnosis.region))
    return false;
  const std::optional<Trial> old_trial = Trial::of(experiments.worker(), old.test);
  const std::optional<Trial> trial = Trial::of(experiments.worker(), fresh.test);
  if (!old_trial || !trial) return false;
  if (!region.has_needs(trial->subject())) return true;
  return !has_all(needs_of(old_trial->subject()), needs_of(trial->subject())) &&
         !has_a_need_to_spare(experiments, *trial, is_olds);
}

}  // namespace quantcheck
