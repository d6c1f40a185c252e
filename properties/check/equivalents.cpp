// Metamorphic tests: a change that does not affect the arithmetic must not affect the outputs.
#include <fmt/format.h>

#include "oracle/operators/form.h"
#include "properties/check/checker.h"

namespace quantcheck {
namespace {

// Returns the outputs of the equivalent case, if it has run and passed.
std::optional<Values> run_equivalent(Checker& checker, const std::shared_ptr<const Case>& other,
                                     std::string_view name) {
  const auto references = checker.references.last(other->earlier_calls.size() + 1);
  if (find_domain_breach(checker.worker.contract(), *other, references) ||
      !checker.options.may_run_equivalent(*other))
    return std::nullopt;
  Verdict alone = checker.judge_further_run(*other, checker.run({}, other));
  if (!alone.failure) return alone.ran() ? std::optional(std::move(alone.got)) : std::nullopt;
  Failure& failure = checker.verdict.fail(std::move(*alone.failure));
  failure.detail += fmt::format(" (in the run with {} that follows)", name);
  failure.call = checker.last_call();
  failure.equivalent = other;
  failure.run = FailedRun::equivalent;
  return std::nullopt;
}

// Two operators of a model format may round differently, so only the oracle judges this run.
void run_as_other_operator(Checker& checker) {
  const std::optional<Form::Operator> op = other_operator(checker.test);
  if (checker.verdict.failure || !op) return;
  const auto other = std::make_shared<Case>(checker.test);
  other->form.op = *op;
  const std::optional<std::string>& own_path = checker.options.path;
  const std::optional<std::string> path = checker.worker.select(*other);
  if (!path || path == (own_path ? own_path : checker.worker.select(checker.test))) return;
  if (run_equivalent(checker, other, name_of(*op))) checker.verdict.other_path = *path;
}

}  // namespace

void check_equivalent_cases(Checker& checker) {
  const Case& test = checker.test;
  const auto compare = [&](Property property, std::string_view name, void (*edit)(Case&)) {
    if (!checker.has_right_outputs()) return;
    const auto other = std::make_shared<Case>(test);
    edit(*other);
    const std::optional<Values> got = run_equivalent(checker, other, name);
    if (!got) return;
    checker.verdict.mark({property});
    checker.compare(property, name, checker.last_call(), *got);
  };
  const bool is_full = checker.options.depth == Depth::full;
  if (is_full && !test.earlier_calls.empty())
    compare(Property::same_when_reused, "a fresh operator",
            [](Case& t) { t.earlier_calls.clear(); });
  if (is_full && test.layout == Layout::nchw)
    compare(Property::same_in_both_layouts, "NHWC", [](Case& t) { t.layout = Layout::nhwc; });
  // Threads make a kernel use smaller blocks, which hides the bugs of large blocks. So even a brief
  // check makes this run.
  if (test.threads > 1)
    compare(Property::same_at_any_thread_count, "one thread", [](Case& t) { t.threads = 1; });
  if (is_full) run_as_other_operator(checker);
}

}  // namespace quantcheck
