#include "fuzz/engine/fuzzed_kernel.h"

#include <algorithm>

#include "corpus/store.h"
#include "fuzz/mutator.h"
#include "generators/fill.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

constexpr int64_t kFirstGenerated = 200;
constexpr size_t kHintsPerSite = 64;
constexpr size_t kMostHints = 2048;
constexpr int64_t kFewValues = 2 * kHintsPerSite;
constexpr int kTries = 3;
constexpr double kCheapWork = 30'000;

std::vector<Condition> parse_all(const std::vector<std::string>& texts) {
  std::vector<Condition> conditions;
  for (const std::string& text : texts) conditions.push_back(Condition::parse(text));
  return conditions;
}

// Growing a case reaches new size classes, so without this the mean case would soon be a large one.
bool is_worth_its_time(Random& random, const Case& test) {
  if (find_outline_flaw(test)) return false;
  return random.fraction() * (work_of(test) + 16 * static_cast<double>(value_count(test))) <
         kCheapWork;
}

bool meets_any(const Trial& trial, const std::vector<Condition>& conditions) {
  return std::ranges::any_of(conditions,
                             [&](const Condition& c) { return trial.any_call_meets(c); });
}

}  // namespace

FuzzedKernel::FuzzedKernel(const KernelInfo& kernel, const SliceOrder& order,
                           std::span<const KnownFinding> known, std::vector<Case> seeds)
    : worker_(kernel,
              order.timeout_ms > 0 ? std::optional(Duration(order.timeout_ms)) : std::nullopt),
      known_(known, kernel.name),
      where_(Condition::parse(order.where)),
      hangs_(parse_all(order.hangs)),
      crashes_(parse_all(order.crashes)),
      seen_(parse_all(order.seen)),
      explorer_(kernel.contract),
      seeds_(std::move(seeds)),
      outcome_{.kernel = kernel} {
  Random random(1);
  worker_.select(draw_outline(random, draw_plain_recipe(random), kernel.contract));
  is_traced_ = worker_.take_trace().is_instrumented;
}

Answer FuzzedKernel::ask(const Case& outline) {
  const KernelInfo& kernel = worker_.kernel();
  if (const int unmet = where_.unmet_terms({kernel, outline, std::nullopt, nullptr}))
    return {std::nullopt, unmet};
  // Each hang of select() costs a timeout; running one such case reports it.
  if (worker_.select_hangs() > 2) return {};
  std::optional<std::string> path = worker_.select(outline);
  if (!path || where_.unmet_terms({kernel, outline, path, nullptr}) > 0) return {};
  return {path, 0, known_.covers({kernel, outline, path, nullptr})};
}

bool FuzzedKernel::takes_cases(Random& random) {
  if (!takes_cases_)
    takes_cases_ = explorer_.discover(random, [&](const Case& outline) { return ask(outline); });
  return *takes_cases_;
}

bool FuzzedKernel::is_wanted(Case& test) {
  return repair(test, worker_.contract()) && ask(test).path;
}

std::optional<Case> FuzzedKernel::generate(Random& random) {
  if (!takes_cases(random)) return std::nullopt;
  const Ask asker = [&](const Case& outline) { return ask(outline); };
  explorer_.survey(random, asker, generated_++ < kFirstGenerated ? 4 : 1);
  std::optional<Plan> plan = explorer_.plan(random, asker);
  if (!plan) return std::nullopt;
  explorer_.remember(plan->recipe, plan->path);
  fill(random, worker_.contract(), plan->outline);
  plan->outline.tolerance = Tolerance::steps;
  return is_fit_to_fuzz(plan->outline) ? std::optional(std::move(plan->outline)) : std::nullopt;
}

std::optional<Case> FuzzedKernel::next_case(Random& random, const Case* base) {
  while (seeds_tried_ < seeds_.size()) {
    if (Case test = seeds_[seeds_tried_++]; is_wanted(test)) return test;
  }
  // Leaves room for other work, since a library can have thousands of comparisons.
  while (!hints_.empty() && generated_ >= kFirstGenerated && random.chance(0.8)) {
    Case test = hints_.back().first->test;
    hints_.back().second(test);
    hints_.pop_back();
    if (is_wanted(test)) return test;
  }
  for (int attempt = 0; attempt < kTries; ++attempt) {
    if (base == nullptr || generated_ < kFirstGenerated || (attempt == 0 && random.chance(0.08))) {
      if (std::optional<Case> test = generate(random)) return test;
      if (base == nullptr) continue;
    }
    // A known fault's neighbours are a good place to look for another.
    const bool from_seed = !seeds_.empty() && random.chance(0.02);
    Case test = from_seed ? random.element(seeds_) : *base;
    if (!from_seed && !comparisons_.empty() && random.chance(0.2)) {
      const std::vector<Hint> hints = hints_for(random, test, random.element(comparisons_), 8);
      if (hints.empty()) continue;
      random.element(hints)(test);
    } else {
      mutate(random, worker_.contract(), test);
    }
    if (is_worth_its_time(random, test) && is_wanted(test) && test != *base) return test;
  }
  return std::nullopt;
}

std::optional<Case> FuzzedKernel::cross(Random& random, const Case& base, const Case& donor) {
  Case test = base;
  cross_over(random, donor, test);
  return is_worth_its_time(random, test) && is_wanted(test) ? std::optional(std::move(test))
                                                            : std::nullopt;
}

bool FuzzedKernel::is_avoided(const Trial& trial) const {
  const bool has_had_enough = detours_.has_had_enough(trial.path(), outcome_);
  return meets_any(trial, hangs_) || (!has_had_enough && meets_any(trial, crashes_));
}

// A new edge has often led to a new comparison, so each of those is tried at once. In a large case
// too many values match, so a comparison is tried again when a much smaller case reaches it.
void FuzzedKernel::queue_hints(const Trial& trial, bool has_new_edge) {
  const int64_t values = value_count(trial.test());
  Random random(hinted_sites_.size());
  for (const wire_comparison& comparison : comparisons_) {
    const auto hinted = hinted_sites_.find(comparison.site);
    const bool is_due = hinted == hinted_sites_.end()
                            ? has_new_edge
                            : hinted->second > std::max(kFewValues, 4 * values);
    if (!is_due) continue;
    hinted_sites_[comparison.site] = values;
    for (Hint& hint : hints_for(random, trial.test(), comparison,
                                comparison.is_constant != 0 ? kHintsPerSite : 4))
      hints_.emplace_back(trial.solved(), std::move(hint));
  }
  while (hints_.size() > kMostHints) hints_.pop_front();
}

FuzzedKernel::Run FuzzedKernel::run(Case test, Feedback& feedback, KernelOutcome& outcome) {
  const std::optional<Trial> trial = Trial::of(worker_, std::move(test));
  if (!trial || !where_.holds(trial->subject())) return {};
  if (const KnownFinding* known = known_.covering(*trial)) {
    ++outcome.excluded;
    ++outcome.exclusions[known->file.string()];
    return {};
  }
  if (is_avoided(*trial)) {
    ++outcome.stepped_around;
    detours_.count(trial->path());
    return {};
  }
  if (is_traced_) worker_.take_trace();  // What select() did for other cases.
  const Verdict verdict = check(worker_, trial->test(), trial->references(), [&](const Case& twin) {
    if (known_.is_empty() && seen_.empty()) return false;
    const std::optional<Trial> other = Trial::of(worker_, twin);
    return !other || known_.covering(*other) != nullptr || is_avoided(*other);
  });
  if (verdict.outcome == Verdict::Outcome::refused) outcome.count_refusal(verdict.reason);
  if (!verdict.ran()) return {};
  const Coverage::Marks marks = Coverage::marks_of(trial->subject());
  outcome.count(verdict, trial->path(), marks);
  if (verdict.failure)
    return {finding_of(trial->test(), *verdict.failure, trial->path()), meets_any(*trial, seen_),
            false, true};
  if (verdict.failing_twin)
    hints_.emplace_back(trial->solved(), [twin = *verdict.failing_twin](Case& t) { t = twin; });
  Trace trace = is_traced_ ? worker_.take_trace() : Trace{};
  const Feedback::News news =
      feedback.record(*trial, verdict, marks, trace, fingerprint(worker_.kernel().name));
  comparisons_ = std::move(trace.comparisons);
  queue_hints(*trial, news.edge);
  return {.is_news = news.any, .was_run = true};
}

}  // namespace quantcheck
