#include "properties/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "generators/fill.h"
#include "generators/neighbours.h"
#include "oracle/saturation.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

// Walks outward from the shrunk case, to learn which cases share its failure.
class Surveyor {
 public:
  Surveyor(const Experiments& experiments, const Result& shrunk, Diagnosis& diagnosis)
      : experiments_(experiments),
        failure_(shrunk.verdict.failure.value_or(Failure{})),
        diagnosis_(diagnosis),
        start_(shrunk.trial.test()) {}

  void try_each(std::span<const Change> changes) {
    std::map<std::string, std::vector<std::string>> cures;
    std::string last_subject;
    for (const Change& change : changes) {
      // Every hang costs a timeout, so those get a smaller survey.
      if (failure_.is_slow() && change.subject == last_subject) continue;
      const std::optional<bool> fails = try_change(change, start_, 1);
      if (fails == true) last_subject = change.subject;
      if (fails != false) continue;
      if (diagnosis_.cures.emplace(change.subject, change.value).second)
        cures[change.subject].push_back(change.value);
    }
    for (const auto& [subject, values] : cures) {
      std::string text;
      for (const std::string& value : values)
        text += (text.empty() ? subject + " = " : " or ") + value;
      diagnosis_.vanishes_with.push_back(text);
    }
  }

  void walk_outward(const Case& unshrunk) {
    const bool slow = failure_.is_slow();
    if (!slow) sample(unshrunk, kFarthest);
    const int steps = (slow ? 40 : 300) / (experiments_.is_hurried() ? 4 : 1);
    for (int i = 0; i < steps && !reached_.empty(); ++i) {
      const auto [from, distance] = random_.element(reached_);
      const std::vector<Change> changes = single_changes(from);
      try_change(random_.element(changes), from, distance + 1);
    }
  }

 private:
  // Any farther, and the walk would cross into other faults.
  static constexpr int kFarthest = 4;

  std::optional<bool> try_change(const Change& change, const Case& from, int distance) {
    if (experiments_.is_stopped()) return std::nullopt;
    const std::optional<Case> changed = apply_change(change, from, experiments_.contract());
    if (!changed || work_of(*changed) > 50'000 + 4 * work_of(start_)) return std::nullopt;
    return sample(*changed, distance);
  }

  // Whether the case fails as the shrunk one does, with its own data or with other data.
  std::optional<bool> sample(const Case& test, int distance) {
    std::optional<Result> passed;
    const bool fresh_first = distance > 1 && random_.chance(0.4);
    const int tries =
        (failure_.kind == Kind::mismatch ? 4 : 2) / (experiments_.is_hurried() ? 2 : 1);
    for (int i = 0; i < tries; ++i) {
      Case variant = test;
      if (i != (fresh_first ? 1 : 0)) fill(random_, experiments_.contract(), variant);
      std::optional<Result> result =
          find_flaw(variant) ? std::nullopt : experiments_.run(std::move(variant));
      if (!result) continue;
      if (!result->verdict.failure) {
        if (!passed) passed = std::move(result);
        continue;
      }
      if (!fits_diagnosis(diagnosis_, failure_, *result, experiments_.contract().rounding) ||
          result->verdict.failure->call != test.earlier_calls.size()) {
        return std::nullopt;
      }
      // Without a model, nothing ties a distant failure to this fault but what they both need.
      if (distance > 1 && diagnosis_.hypothesis == nullptr &&
          !diagnosis_.region.has_needs(result->trial.subject()))
        return std::nullopt;
      diagnosis_.region.add_failure(result->trial.subject());
      if (distance < kFarthest) reached_.emplace_back(result->trial.test(), distance);
      return true;
    }
    if (!passed) return std::nullopt;
    diagnosis_.region.add_pass(passed->trial.subject());
    return false;
  }

  const Experiments& experiments_;
  const Failure failure_;
  Diagnosis& diagnosis_;
  const Case& start_;
  std::vector<std::pair<Case, int>> reached_;
  Random random_{2};
};

// A failure that comes and goes for another reason would show in the ordinary runs more often,
// since there are more of them.
bool needs_overlap(const Experiments& experiments, const Result& shrunk) {
  const auto is_race = [](const Result& result) {
    return result.verdict.failure &&
           result.verdict.failure->property == Property::right_when_threads_overlap;
  };
  if (!is_race(shrunk)) return false;
  int races = 0;
  int others = 0;
  for (int i = 0; i < 24; ++i) {
    const std::optional<Result> again = experiments.run(shrunk.trial.test());
    if (again && again->verdict.failure) ++(is_race(*again) ? races : others);
  }
  return races >= 8 + 4 * others;
}

std::string explain(const Hypothesis& hypothesis, const Case& test) {
  if (hypothesis.cause != Cause::int16_pair_saturation) return hypothesis.description;
  std::optional<SaturatingPair> pair = find_saturating_pair(test, Saturation::adjacent);
  if (!pair) pair = find_saturating_pair(test, Saturation::any);
  return hypothesis.description + (pair ? ": " + describe(*pair) : "");
}

}  // namespace

bool fits_diagnosis(const Diagnosis& diagnosis, const Failure& diagnosed, const Result& result,
                    Rounding rounding) {
  if (!result.verdict.failure) return false;
  const Failure& failure = *result.verdict.failure;
  if (diagnosis.hypothesis != nullptr) {
    const std::optional<Observation> seen = result.observe(rounding);
    return seen && diagnosis.hypothesis->explains(*seen);
  }
  // A race may show by itself too.
  if (diagnosis.cause == Cause::thread_race)
    return failure.kind == Kind::mismatch && result.trial.test().threads > 1;
  for (const Property telling :
       {Property::every_output_written, Property::right_when_threads_overlap}) {
    if (failure.property == telling || diagnosed.property == telling)
      return failure.property == diagnosed.property;
  }
  return is_same_family(diagnosed, failure);
}

Diagnosis diagnose(const Experiments& experiments, const Result& shrunk, const Hypothesis* model) {
  Diagnosis diagnosis;
  if (!shrunk.verdict.failure) return diagnosis;
  const Failure& failure = *shrunk.verdict.failure;
  diagnosis.hypothesis = model;
  if (diagnosis.hypothesis != nullptr) {
    diagnosis.cause = diagnosis.hypothesis->cause;
    diagnosis.explanation = explain(*diagnosis.hypothesis, shrunk.trial.test());
  } else if (failure.property == Property::every_output_written) {
    diagnosis.cause = Cause::unwritten_outputs;
    diagnosis.explanation = "the wrong outputs hold whatever the buffer held before the call";
  } else if (needs_overlap(experiments, shrunk)) {
    diagnosis.cause = Cause::thread_race;
    diagnosis.explanation =
        "the result is wrong if one thread starts while another is under way, as when they share "
        "scratch memory";
  }
  diagnosis.region.add_failure(shrunk.trial.subject());
  return diagnosis;
}

void find_cures(const Experiments& experiments, const Result& shrunk,
                std::span<const Change> changes, Diagnosis& diagnosis) {
  Surveyor(experiments, shrunk, diagnosis).try_each(changes);
}

void survey(const Experiments& experiments, const Result& shrunk, const Case& unshrunk,
            Diagnosis& diagnosis) {
  Surveyor surveyor(experiments, shrunk, diagnosis);
  surveyor.try_each(single_changes(shrunk.trial.test()));
  surveyor.walk_outward(unshrunk);
}

}  // namespace quantcheck
