#include <fmt/format.h>

#include "api/problem.h"
#include "generators/explore/explorer.h"
#include "generators/shrink/shrinker.h"
#include "generators/values/fill.h"
#include "oracle/conditions/condition.h"
#include "oracle/error.h"

namespace quantcheck {
namespace {

constexpr int kMostDraws = 10'000;
constexpr int64_t kShrinkBudget = 6000;

// Without a kernel, the condition acts as the domain, so it can name a further operator.
Contract contract_for(const qc_kernel& kernel, const Condition& where) {
  Contract contract = contract_of(kernel);
  if (kernel.run == nullptr) contract.add_operators_named_by(where);
  contract.keep_operators_for(where);
  return contract;
}

Problem problem_of(Case test) { return Problem(std::make_unique<Problem::Impl>(std::move(test))); }

}  // namespace

struct Generator::Impl {
  Impl(const std::string& condition, const qc_kernel& given)
      : where(Condition::parse(condition)),
        kernel(given.run != nullptr ? &given : nullptr),
        contract(contract_for(given, where)) {
    if (kernel != nullptr) identity.name = kernel->name;
    const Ask asking = [&](const Case& unfilled) { return ask(unfilled); };
    Random random(1);
    if (!explorer.discover(random, asking))
      throw Error(fmt::format("no generated case {}meets '{}'",
                              kernel != nullptr ? "that the kernel takes " : "", condition));
    explorer.survey(random, asking, 1000);
  }

  std::optional<std::string> path_of(const Case& unfilled) const {
    if (find_domain_breach(contract, unfilled)) return std::nullopt;
    if (kernel == nullptr) return "";
    if (kernel->select == nullptr) return std::string(name_of(unfilled.op));
    const Problem::Impl problem(unfilled, {}, true);
    const char* path = kernel->select(kernel, &problem.view);
    return path == nullptr ? std::nullopt : std::optional<std::string>(path);
  }

  Answer ask(const Case& unfilled) const {
    if (!unfilled.earlier_calls.empty()) return {};
    const std::optional<std::string> path = path_of(unfilled);
    const Subject subject(identity, unfilled, path, nullptr);
    const int unmet = where.unmet_terms(subject) + unmet_domain_terms(contract, unfilled);
    return {unmet == 0 ? path : std::nullopt, unmet};
  }

  bool admits(const Case& test) const {
    const std::optional<std::string> path = path_of(test);
    const std::vector<Reference> references = references_of(test);
    return path && where.holds({identity, test, path, &references.back()}) &&
           !find_breach(contract, test, references);
  }

  Condition where;
  const qc_kernel* kernel;  // This is null if only a contract was given.
  Contract contract;
  Explorer explorer{contract};
  KernelIdentity identity;
};

Generator::Generator(const std::string& where, qc_saturation saturation, uint32_t flags)
    : impl_(std::make_shared<Impl>(where, qc_kernel{.saturation = saturation, .flags = flags})) {}

Generator::Generator(const qc_formats& formats, const std::string& where, qc_saturation saturation)
    : impl_(std::make_shared<Impl>(where, qc_kernel{.struct_size = sizeof(qc_kernel),
                                                    .saturation = saturation,
                                                    .formats = formats})) {}

Generator::Generator(const qc_kernel& kernel, const std::string& where) {
  if (kernel.name == nullptr || kernel.run == nullptr ||
      (kernel.select == nullptr && !contract_of(kernel).domain))
    throw Error("a kernel needs a name, run(), and select() or a domain");
  impl_ = std::make_shared<Impl>(where, kernel);
}

Problem Generator::draw(uint64_t seed) const {
  Random random(seed);
  for (int i = 0; i < kMostDraws; ++i) {
    std::optional<Plan> plan =
        impl_->explorer.plan(random, [&](const Case& unfilled) { return impl_->ask(unfilled); });
    if (!plan) continue;
    fill(random, impl_->contract, plan->unfilled);
    if (impl_->admits(plan->unfilled)) return problem_of(std::move(plan->unfilled));
  }
  throw Error(
      fmt::format("none of {} generated cases meets '{}'", kMostDraws, impl_->where.text()));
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
