#include "api/case_source.h"

#include "api/problem_view.h"
#include "generators/values/fill.h"
#include "oracle/error.h"

namespace quantcheck {
namespace {

constexpr int kMostDraws = 10'000;
constexpr int kDrawsToSurvey = 1000;

// Without a kernel, the condition acts as the domain, so it can name a further operator.
Contract contract_for(const qc_kernel& kernel, const Condition& where) {
  Contract contract = contract_of(kernel);
  if (kernel.run == nullptr) contract.add_operators_named_by(where);
  contract.keep_operators_for(where);
  return contract;
}

}  // namespace

CaseSource::CaseSource(const std::string& where, const qc_kernel& kernel)
    : where_(Condition::parse(where)),
      kernel_(kernel.run != nullptr ? &kernel : nullptr),
      contract_(contract_for(kernel, where_)) {
  if (kernel_ != nullptr) identity_.name = kernel_->name;
  const Ask asking = [&](const Case& unfilled) { return ask(unfilled); };
  Random random(1);
  require(explorer_.discover(random, asking), "no generated case {}meets '{}'",
          kernel_ != nullptr ? "that the kernel takes " : "", where);
  explorer_.survey(random, asking, kDrawsToSurvey);
}

std::optional<std::string> CaseSource::path_of(const Case& unfilled) const {
  if (find_domain_breach(contract_, unfilled)) return std::nullopt;
  if (kernel_ == nullptr) return "";
  if (kernel_->select == nullptr) return std::string(name_of(unfilled.op));
  const ProblemView problem(unfilled, {}, true);
  const char* path = kernel_->select(kernel_, &problem.view);
  return path == nullptr ? std::nullopt : std::optional<std::string>(path);
}

Answer CaseSource::ask(const Case& unfilled) const {
  if (!unfilled.earlier_calls.empty()) return {};
  const std::optional<std::string> path = path_of(unfilled);
  const Subject subject(identity_, unfilled, path, nullptr);
  const int unmet = where_.unmet_terms(subject) + unmet_domain_terms(contract_, unfilled);
  return {unmet == 0 ? path : std::nullopt, unmet};
}

bool CaseSource::admits(const Case& test) const {
  const std::optional<std::string> path = path_of(test);
  const std::vector<Reference> references = references_of(test);
  return path && where_.holds({identity_, test, path, &references.back()}) &&
         !find_breach(contract_, test, references);
}

Case CaseSource::draw(uint64_t seed) const {
  Random random(seed);
  for (int i = 0; i < kMostDraws; ++i) {
    std::optional<Plan> plan =
        explorer_.plan(random, [&](const Case& unfilled) { return ask(unfilled); });
    if (!plan) continue;
    fill(random, contract_, plan->unfilled);
    if (admits(plan->unfilled)) return std::move(plan->unfilled);
  }
  throw Error(fmt::format("none of {} generated cases meets '{}'", kMostDraws, where_.text()));
}

}  // namespace quantcheck
