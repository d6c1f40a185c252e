#include "properties/diagnosis.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "generators/fill.h"
#include "generators/neighbours.h"
#include "oracle/saturation.h"
#include "oracle/validate.h"
#include "properties/cause.h"

namespace quantcheck {
namespace {

// Walks outward from the shrunk case, to learn which cases share its failure.
class Surveyor {
 public:
  Surveyor(const Experiments& experiments, const Result& shrunk, const Failure& failure,
           Diagnosis& diagnosis)
      : experiments_(experiments),
        failure_(failure),
        diagnosis_(diagnosis),
        start_(shrunk.trial.test()) {
    diagnosis.region.add_failure(shrunk.trial.subject());
  }

  void run(const Case& unshrunk) {
    // Every hang costs a timeout, so those get a smaller survey.
    const bool slow = failure_.is_slow();
    std::map<std::string, std::vector<std::string>> cures;
    std::string last_subject;
    for (const Change& change : single_changes(start_)) {
      if (slow && change.subject == last_subject) continue;
      const std::optional<bool> fails = try_change(change, start_, 1);
      if (fails == true) last_subject = change.subject;
      if (fails != false) continue;
      std::vector<std::string>& values = cures[change.subject];
      if (std::ranges::count(values, change.value) == 0) values.push_back(change.value);
    }
    for (const auto& [subject, values] : cures) {
      std::string text;
      for (const std::string& value : values)
        text += (text.empty() ? subject + " = " : " or ") + value;
      diagnosis_.vanishes_with.push_back(text);
    }
    if (!slow) sample(unshrunk, kFarthest);
    for (int i = 0; i < (slow ? 40 : 300) && !reached_.empty(); ++i) {
      const auto [from, distance] = random_.element(reached_);
      const std::vector<Change> changes = single_changes(from);
      try_change(random_.element(changes), from, distance + 1);
    }
  }

 private:
  // Any farther, and the walk would cross into other faults.
  static constexpr int kFarthest = 4;

  std::optional<bool> try_change(const Change& change, const Case& from, int distance) {
    const std::optional<Case> changed = apply_change(change, from, experiments_.contract());
    if (!changed || work_of(*changed) > 50'000 + 4 * work_of(start_)) return std::nullopt;
    return sample(*changed, distance);
  }

  // Whether the case fails as the shrunk one does, with its own data or with other data.
  std::optional<bool> sample(const Case& test, int distance) {
    std::optional<Result> passed;
    const bool fresh_first = distance > 1 && random_.chance(0.4);
    for (int i = 0; i < (failure_.kind == Kind::mismatch ? 4 : 2); ++i) {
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
      diagnosis_.region.add_failure(result->trial.subject());
      if (distance < kFarthest) reached_.emplace_back(result->trial.test(), distance);
      return true;
    }
    if (!passed) return std::nullopt;
    diagnosis_.region.add_pass(passed->trial.subject());
    return false;
  }

  const Experiments& experiments_;
  const Failure& failure_;
  Diagnosis& diagnosis_;
  const Case& start_;
  std::vector<std::pair<Case, int>> reached_;
  Random random_{2};
};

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
  if (failure.property == Property::every_output_written ||
      diagnosed.property == Property::every_output_written) {
    return failure.property == diagnosed.property;
  }
  return is_same_family(diagnosed, failure);
}

Diagnosis diagnose(const Experiments& experiments, const Result& shrunk, const Case& unshrunk) {
  Diagnosis diagnosis;
  if (!shrunk.verdict.failure) return diagnosis;
  const Failure& failure = *shrunk.verdict.failure;
  diagnosis.hypothesis = find_cause(experiments, shrunk, unshrunk);
  if (diagnosis.hypothesis != nullptr) {
    diagnosis.cause = diagnosis.hypothesis->cause;
    diagnosis.explanation = explain(*diagnosis.hypothesis, shrunk.trial.test());
  } else if (failure.property == Property::every_output_written) {
    diagnosis.cause = Cause::unwritten_outputs;
    diagnosis.explanation = "the wrong outputs hold whatever the buffer held before the call";
  }
  Surveyor(experiments, shrunk, failure, diagnosis).run(unshrunk);
  return diagnosis;
}

}  // namespace quantcheck
