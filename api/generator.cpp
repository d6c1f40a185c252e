#include "api/case_source.h"
#include "api/problem.h"
#include "generators/shrink/shrinker.h"
#include "oracle/error.h"

namespace quantcheck {
namespace {

constexpr int64_t kShrinkBudget = 6000;

Problem problem_of(Case test) { return Problem(std::make_unique<Problem::Impl>(std::move(test))); }

}  // namespace

struct Generator::Impl : CaseSource {
  using CaseSource::CaseSource;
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

Problem Generator::draw(uint64_t seed) const { return problem_of(impl_->draw(seed)); }

Problem Generator::shrink(const Problem& failing,
                          const std::function<bool(const Problem&)>& fails) const {
  const auto still_fails = [&](const Case& test) {
    return impl_->admits(test) && fails(problem_of(test));
  };
  Shrinker shrinker(failing.impl_->test, impl_->contract(), still_fails, kShrinkBudget);
  shrinker.run();
  return problem_of(shrinker.best());
}

std::vector<Problem> Generator::smaller(const Problem& problem) const {
  std::vector<Problem> problems;
  for (Case& test : smaller_cases(problem.impl_->test, impl_->contract())) {
    if (impl_->admits(test)) problems.push_back(problem_of(std::move(test)));
  }
  return problems;
}

}  // namespace quantcheck
