// The survey runs cases near a failure and far from it, to learn what the failure depends on.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "generators/edits/edits.h"
#include "generators/values/fill.h"
#include "properties/sampler.h"
#include "properties/triage/diagnosis.h"

namespace quantcheck {
namespace {

// A SampleLabel says how a surveyed case counts as evidence for a condition.
enum class SampleLabel : uint8_t {
  unknown,  // The case has not run, or has failed with another bug.
  passes,
  passes_as_predicted,  // The cause's model lets the case pass too.
  fails,
  fails_with_other_data
};

bool is_pass(SampleLabel label) {
  return label == SampleLabel::passes || label == SampleLabel::passes_as_predicted;
}

// An edit that adds channels repeats their scales, and a kernel that takes the wrong one of two
// equal scales passes. The factors are powers of two, so that a product that was exact stays so.
void vary_scales(Random& random, Tensor& weights) {
  if (weights.scale.size() < 2 || weights.block > 0) return;
  for (float& scale : weights.scale) scale *= random.pick({0.25F, 0.5F, 1.0F, 2.0F});
}

class Surveyor {
 public:
  Surveyor(Experiments& experiments, const Case& failing, Diagnosis& diagnosis)
      : experiments_(experiments),
        diagnosis_(diagnosis),
        random_(diagnosis.region.size()),
        sampler_(experiments.harness().worker(), experiments.harness().kernel(), failing,
                 random_.next()) {}

  // Runs the case with its own data, and then with other data. Adds the sample to the region.
  SampleLabel sample(const Case& test) {
    if (!sampler_.is_affordable(test)) return SampleLabel::unknown;
    std::optional<Result> pass;
    bool is_against_the_cause = false;
    const int fills =
        experiments_.studied.kind == Kind::mismatch ? tuning::kFillsToShowMismatch : 1;
    for (int i = 0; i < fills; ++i) {
      Case other = test;
      if (i > 0) {
        vary_scales(random_, other.weights);
        fill(random_, experiments_.contract(), other);
      }
      // The reproducer may fail in its first run, and other cases only at another placement.
      std::optional<Result> result =
          experiments_.run(std::move(other), Claim::by_condition,
                           i + 1 == fills ? std::optional(Depth::full) : std::nullopt);
      if (!result && i == 0) return SampleLabel::unknown;
      if (!result) continue;
      if (result->verdict.failure) {
        if (!is_alike(result)) return SampleLabel::unknown;
        diagnosis_.region.add_failure(result->trial.subject());
        return i == 0 ? SampleLabel::fails : SampleLabel::fails_with_other_data;
      }
      // A case without outputs cannot have wrong ones, so its pass says nothing.
      if (result->verdict.outputs == 0 && experiments_.studied.kind == Kind::mismatch)
        return SampleLabel::unknown;
      if (is_against_the_cause) continue;
      is_against_the_cause = !is_predicted(*result);
      if (!pass || is_against_the_cause) pass = std::move(result);
    }
    diagnosis_.region.add_pass(pass->trial.subject(), is_against_the_cause);
    return is_against_the_cause ? SampleLabel::passes : SampleLabel::passes_as_predicted;
  }

  TestedCondition test(const std::string& text) {
    TestedCondition tested{text, Condition::parse(text)};
    const int wanted =
        experiments_.studied.is_slow() ? tuning::kSamplesOfHang : tuning::kSamplesPerSide;
    int misses = 0;
    for (int i = 0; i < 4 * wanted && misses < wanted && !experiments_.is_stopped(); ++i) {
      const bool goes_out = text != "true" && tested.outside.cases < wanted &&
                            (i % 2 == 1 || tested.inside.cases >= wanted);
      if (!goes_out && tested.inside.cases >= wanted) break;
      const std::optional<Trial> trial =
          goes_out ? sampler_.outside(tested.condition) : sampler_.inside(tested.condition);
      misses += trial ? 0 : 1;
      const SampleLabel label = trial ? sample(trial->test()) : SampleLabel::unknown;
      if (label == SampleLabel::unknown) continue;
      TestedCondition::Side& side = goes_out ? tested.outside : tested.inside;
      ++side.cases;
      side.failed += label == SampleLabel::fails ? 1 : 0;
      side.failed_with_some_data += is_pass(label) ? 0 : 1;
      side.passed_against_the_cause += label == SampleLabel::passes ? 1 : 0;
      if (goes_out && label == SampleLabel::fails) failing_outside_.push_back(*trial);
    }
    return tested;
  }

  // A failure outside the finding's scope may be another bug, so it is passed on to triage.
  void pass_on_failure_outside(const Condition& scope) {
    const auto outside = std::ranges::find_if(
        failing_outside_, [&](const Trial& trial) { return !trial.any_call_meets(scope); });
    if (outside == failing_outside_.end() || !experiments_.on_other_failure) return;
    const std::optional<Result> result = experiments_.run(outside->test());
    if (result && result->verdict.failure) experiments_.on_other_failure(*result);
  }

 private:
  bool is_alike(std::optional<Result>& result) const {
    if (!experiments_.shows(result)) return false;
    if (diagnosis_.predicts(*result, experiments_.contract().accuracy)) return true;
    if (experiments_.on_other_failure) experiments_.on_other_failure(*result);
    return false;
  }

  // True if a model of the cause would have let this case pass too.
  bool is_predicted(const Result& pass) const {
    return !diagnosis_.models.empty() &&
           !diagnosis_.expects_errors(pass, experiments_.contract().accuracy);
  }

  Experiments& experiments_;
  Diagnosis& diagnosis_;
  Random random_;
  Sampler sampler_;
  std::vector<Trial> failing_outside_;
};

// True if `replay` would pass the edited file. A pass does not count if every output is clamped.
bool passes_as_edited(Experiments& experiments, const Case& edited) {
  const std::optional<Result> result = experiments.run(edited, Claim::by_condition, Depth::full);
  return result && !result->verdict.failure &&
         (result->verdict.outputs == 0 || result->verdict.clamped < result->verdict.outputs);
}

}  // namespace

void find_cures(Experiments& experiments, const Reproducer& shrunk, Diagnosis& diagnosis) {
  Surveyor surveyor(experiments, shrunk.test(), diagnosis);
  const auto edited = [&](const Edit& edit) {
    Case test = shrunk.test();
    edit.apply(test);
    return test;
  };
  // Several edits can have the same subject and value, and then each of them must pass.
  std::map<std::string, std::map<std::string, bool>> cures;
  std::string last_failing;
  for (const Edit& edit : edits_of(shrunk.test())) {
    // Every hang costs a wait, so a hang gets a smaller survey.
    const bool is_skipped =
        experiments.is_stopped() || (shrunk.failure().is_slow() && edit.subject == last_failing);
    const std::optional<Case> changed =
        is_skipped ? std::nullopt : apply_edit(edit, shrunk.test(), experiments.contract());
    const std::optional<std::string> subject =
        changed ? subject_as_applied(edit, shrunk.test(), *changed) : edit.subject;
    if (!subject || (!changed && !is_skipped)) continue;
    const SampleLabel label = changed ? surveyor.sample(*changed) : SampleLabel::unknown;
    if (label == SampleLabel::fails) last_failing = edit.subject;
    cures[*subject].try_emplace(edit.value, true).first->second &=
        is_pass(label) && passes_as_edited(experiments, edited(edit));
  }
  for (const Edit& edit : literal_edits_of(shrunk.test())) {
    const auto cure = cures[edit.subject].find(edit.value);
    if (cure != cures[edit.subject].end() && cure->second)
      cure->second = passes_as_edited(experiments, edited(edit));
  }
  for (const auto& [subject, values] : cures) {
    std::vector<std::string> passing;
    for (const auto& [value, passes] : values) {
      if (passes) passing.push_back(value);
    }
    // This puts numbers in numeric order.
    std::ranges::stable_sort(passing, {}, &std::string::size);
    if (!passing.empty())
      diagnosis.passes_if.push_back(fmt::format("{} = {}", subject, fmt::join(passing, " or ")));
  }
}

void sweep_extents(Experiments& experiments, const Case& failing, Diagnosis& diagnosis) {
  Surveyor surveyor(experiments, failing, diagnosis);
  for (const Variable& variable : variables_of(failing)) {
    if (!variable.is_dimension || !variable.is_extent) continue;
    int passes = 0;
    int failures = 0;
    const auto try_extent = [&](int64_t extent) {
      // Every hang costs a wait, and an extent that does not matter would give dozens of hangs.
      if (experiments.is_stopped() || (experiments.studied.is_slow() && failures > passes + 1))
        return;
      const std::optional<Case> test =
          apply_edit({.apply = [&](Case& t) { variable.set(t, extent, Keep::start); }}, failing,
                     experiments.contract());
      const SampleLabel label = test ? surveyor.sample(*test) : SampleLabel::unknown;
      if (label != SampleLabel::unknown) ++(is_pass(label) ? passes : failures);
    };
    const int64_t size = variable.value;
    for (int64_t step = 1; step <= tuning::kLargestModulus; ++step) try_extent(size + step);
    // A period is clear only once it has repeated.
    for (int64_t step = 1; step <= tuning::kLargestModulus && passes > 0 && failures > 0; ++step)
      try_extent(size + tuning::kLargestModulus + step);
    std::set<int64_t> beyond;
    for (const int64_t tile : tuning::kTileSizes) {
      const int64_t multiple = (size / tile + 1) * tile;
      beyond.insert({size + tile, size + 2 * tile, multiple, multiple + tile});
    }
    for (const int64_t extent : beyond) try_extent(extent);
  }
}

TestedCondition test_condition(Experiments& experiments, const Case& failing,
                               const std::string& text, const Models& models, Region* samples) {
  Diagnosis diagnosis{.models = models};
  TestedCondition tested = Surveyor(experiments, failing, diagnosis).test(text);
  if (samples != nullptr) *samples = std::move(diagnosis.region);
  return tested;
}

void learn_condition(Experiments& experiments, const Case& failing, Diagnosis& diagnosis) {
  Surveyor surveyor(experiments, failing, diagnosis);
  diagnosis.condition.reset();
  diagnosis.scope.reset();
  std::string text = diagnosis.region.condition(Region::Evidence::all);
  for (int round = 0; round < tuning::kMostRoundsOfCondition && !experiments.is_stopped();
       ++round) {
    TestedCondition tested = surveyor.test(text);
    if (tested.mostly_fails_inside()) {
      diagnosis.scope = tested.condition;
      diagnosis.condition = tested.separates() ? std::optional(std::move(tested)) : std::nullopt;
    }
    const std::string before =
        std::exchange(text, diagnosis.region.condition(Region::Evidence::all));
    if (text == before) break;
  }
  // A model vouches for each failure that it predicts, so its scope need not fail often.
  if (!diagnosis.models.empty() && diagnosis.region.size() >= tuning::kFewestSamplesForScope) {
    const TestedCondition::Side inside =
        surveyor.test(diagnosis.region.condition(diagnosis.evidence())).inside;
    // No condition can describe a bug that needs rare data, such as a tie. Such a bug is identified
    // by its cause alone.
    diagnosis.needs_rare_data = !experiments.is_stopped() &&
                                inside.failed_with_some_data <= 2 * inside.passed_against_the_cause;
    diagnosis.scope = Condition::parse(
        diagnosis.needs_rare_data ? "true" : diagnosis.region.condition(diagnosis.evidence()));
  }
  if (diagnosis.scope) surveyor.pass_on_failure_outside(*diagnosis.scope);
}

}  // namespace quantcheck
