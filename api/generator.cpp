#include <fmt/core.h>

#include "api/problem.h"
#include "generators/explorer.h"
#include "generators/fill.h"
#include "generators/shrinker.h"
#include "oracle/condition.h"
#include "oracle/error.h"

namespace quantcheck {
namespace {

constexpr int kMostDraws = 10'000;
constexpr int64_t kShrinkBudget = 6000;

Problem problem_of(Case test) { return Problem(std::make_unique<Problem::Impl>(std::move(test))); }

}  // namespace

struct Generator::Impl {
  Answer ask(const Case& outline) const {
    if (!outline.earlier_calls.empty()) return {};
    const int unmet = where.unmet_terms({nobody, outline, "", nullptr});
    return {unmet == 0 ? std::optional<std::string>("") : std::nullopt, unmet};
  }

  bool admits(const Case& test) const {
    const std::vector<Reference> references = references_of(test);
    return where.holds({nobody, test, "", &references.back()}) &&
           !find_breach(contract, test, references);
  }

  std::string text;
  Condition where;
  Contract contract;
  Explorer explorer{contract};
  KernelIdentity nobody;
};

Generator::Generator(const std::string& where, qc_saturation saturation, uint32_t flags) {
  const auto impl =
      std::make_shared<Impl>(Impl{where,
                                  Condition::parse(where),
                                  {.saturation = static_cast<Saturation>(saturation),
                                   .even_weights = (flags & QC_NEEDS_EVEN_WEIGHTS) != 0,
                                   .narrow_weights = (flags & QC_NEEDS_NARROW_WEIGHTS) != 0}});
  const Ask ask = [&](const Case& outline) { return impl->ask(outline); };
  Random random(1);
  if (!impl->explorer.discover(random, ask))
    throw Error(fmt::format("no generated case meets '{}'", where));
  impl->explorer.survey(random, ask, 1000);
  impl_ = impl;
}

Problem Generator::draw(uint64_t seed) const {
  Random random(seed);
  for (int i = 0; i < kMostDraws; ++i) {
    std::optional<Plan> plan =
        impl_->explorer.plan(random, [&](const Case& outline) { return impl_->ask(outline); });
    if (!plan) continue;
    fill(random, impl_->contract, plan->outline);
    if (impl_->admits(plan->outline)) return problem_of(std::move(plan->outline));
  }
  throw Error(fmt::format("none of {} generated cases meets '{}'", kMostDraws, impl_->text));
}

Problem Generator::shrink(const Problem& failing,
                          const std::function<bool(const Problem&)>& fails) const {
  const auto still_fails = [&](const Case& test) {
    return impl_->admits(test) && fails(problem_of(test));
  };
  Shrinker shrinker(failing.impl_->test, impl_->contract, still_fails, kShrinkBudget);
  shrinker.run();
  return problem_of(shrinker.best());
}

std::vector<Problem> Generator::smaller(const Problem& problem) const {
  std::vector<Problem> problems;
  for (Case& test : smaller_cases(problem.impl_->test, impl_->contract)) {
    if (impl_->admits(test)) problems.push_back(problem_of(std::move(test)));
  }
  return problems;
}

}  // namespace quantcheck
