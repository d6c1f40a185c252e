// Runs cases around a failure, to learn what it depends on.
#include <algorithm>
#include <map>

#include "generators/edits.h"
#include "generators/fill.h"
#include "generators/neighbours.h"
#include "generators/overflow.h"
#include "generators/recipe.h"
#include "generators/shapes.h"
#include "oracle/validate.h"
#include "properties/triage/diagnosis.h"

namespace quantcheck {
namespace {

constexpr int kFillsOfShape = 4;  // A wrong sum can hide behind a clamp or a zero.
constexpr int kStepsInside = 10;
constexpr int kMostStepsOutside = 30;
constexpr int kFewestToTest = 4;

// An empty last call does no work, and may have large weights or earlier calls.
double work_in_all(const Case& test) {
  double work = work_of(test) + static_cast<double>(value_count(test));
  for (const Call& call : test.earlier_calls) work += geometry_of(test, call.input).multiply_adds();
  return work;
}

class Surveyor {
 public:
  Surveyor(Experiments& experiments, const Case& failing, Diagnosis& diagnosis)
      : experiments_(experiments),
        diagnosis_(diagnosis),
        most_work_(50'000 + 4 * work_in_all(failing)),
        failing_{failing} {}

  enum class Outcome : uint8_t { unknown, passes, fails, fails_with_other_data };

  // With its own data, and then with other data. Adds what it sees to the region.
  Outcome sample(const Case& test, bool is_next_to_shrunk) {
    std::vector<Result> passes;
    bool is_clear = true;
    for (int i = 0; i < (experiments_.studied.kind == Kind::mismatch ? kFillsOfShape : 1); ++i) {
      Case other = test;
      if (i > 0) fill(random_, experiments_.contract(), other);
      std::optional<Result> result = experiments_.run(std::move(other));
      if (!result && i == 0) return Outcome::unknown;
      if (result && !result->verdict.failure) {
        passes.push_back(std::move(*result));
      } else if (is_alike(result)) {
        if (take_in(*result, is_next_to_shrunk)) {
          for (const Result& pass : passes) diagnosis_.region.add_pass(pass.trial.subject(), true);
        }
        return i == 0 ? Outcome::fails : Outcome::fails_with_other_data;
      } else {
        is_clear = is_clear && !result;
      }
    }
    if (!is_clear || passes.empty()) return Outcome::unknown;
    diagnosis_.region.add_pass(passes.front().trial.subject());
    return Outcome::passes;
  }

  bool is_affordable(const Case& test) const { return work_in_all(test) <= most_work_; }

  TestedCondition test(const std::string& text) {
    TestedCondition tested{text, Condition::parse(text)};
    const int wanted = experiments_.studied.is_slow() ? kFewestToTest : tuning::kSamplesPerSide;
    for (int i = 0; i < 4 * wanted && !experiments_.is_stopped(); ++i) {
      const bool goes_out =
          text != "true" && tested.outside < wanted && (i % 2 == 1 || tested.inside >= wanted);
      if (!goes_out && tested.inside >= wanted) break;
      const std::optional<Trial> trial = draw(tested.condition, goes_out);
      const Outcome outcome = trial ? sample(trial->test(), false) : Outcome::unknown;
      if (outcome == Outcome::unknown) continue;
      const bool is_inside = trial->any_call_meets(tested.condition);
      ++(is_inside ? tested.inside : tested.outside);
      if (outcome == Outcome::fails) ++(is_inside ? tested.failed_inside : tested.failed_outside);
    }
    return tested;
  }

 private:
  bool is_alike(std::optional<Result>& result) const {
    return experiments_.shows(result) &&
           diagnosis_.predicts(*result, experiments_.contract().rounding);
  }

  // Nothing but a model or one condition for both ties a distant failure to this fault.
  bool take_in(const Result& result, bool is_next_to_shrunk) {
    const Trial& trial = result.trial;
    const Traits needs = needs_of(trial.subject());
    const bool has_needs = has_all(needs, diagnosis_.needs);
    if (!is_next_to_shrunk && (!has_needs || diagnosis_.model == nullptr) &&
        !diagnosis_.region.admits(trial.subject())) {
      if (experiments_.on_other_failure) experiments_.on_other_failure(result);
      return false;
    }
    diagnosis_.needs &= needs;
    diagnosis_.region.add_failure(trial.subject());
    failing_.push_back(trial.test());
    return true;
  }

  // Another case's dimensions, or a trade of one extent for another, which keeps their product.
  void jump(Case& test) {
    Geometry geometry = geometry_of(test);
    if (random_.chance(0.6)) {
      blend_geometry(random_, draw_geometry(random_, geometry.op, geometry.rank), 0.25, geometry);
    } else {
      std::vector<Dimension> extents = dimensions_of(geometry);
      std::erase_if(extents,
                    [](const Dimension& d) { return d.whole == nullptr && d.part != &Axis::size; });
      int64_t& from = std::ranges::max({random_.element(extents), random_.element(extents)}, {},
                                       [&](const Dimension& d) { return d.in(geometry); })
                          .in(geometry);
      const int64_t factor = std::clamp<int64_t>(from, 1, int64_t{1} << random_.between(1, 7));
      from = (from + factor - 1) / factor;
      random_.element(extents).in(geometry) *= factor;
    }
    mend(geometry);
    if (geometry.multiply_adds() <= most_work_) resize(test, geometry);
  }

  // Nothing if the step leads to a case that the kernel does not take. Else whether that may be
  // inside.
  std::optional<bool> step(const Condition& condition, Case& test) {
    if (!test.is_concat() && test.input().shape.size() > 1 && random_.chance(0.35)) {
      jump(test);
    } else {
      random_.element(single_changes(test)).apply(test);
    }
    if (find_flaw(test) || !is_affordable(test)) return std::nullopt;
    Harness& harness = experiments_.harness();
    const std::optional<std::string> path = harness.worker().select(test);
    if (!path) return std::nullopt;
    return condition.evaluate({harness.kernel(), test, path, nullptr}) != false;
  }

  // A walk inside the condition from a case that has failed, and then perhaps one step out of it.
  std::optional<Trial> draw(const Condition& condition, bool goes_out) {
    Case test = random_.element(failing_);
    bool is_outside = false;
    for (int i = 0; i < (goes_out ? kMostStepsOutside : kStepsInside) && !is_outside; ++i) {
      Case next = test;
      const std::optional<bool> is_inside = step(condition, next);
      is_outside = is_inside == false && goes_out && i >= kStepsInside / 2;
      if (is_inside == true || is_outside) test = std::move(next);
    }
    test.tolerance = Tolerance::steps;
    // New data, unless the condition asks for data that hardly ever comes up.
    for (int i = 0; i < kStepsInside; ++i) {
      Case filled = test;
      if (random_.chance(0.3)) redraw_parameters(random_, filled);
      fill(random_, experiments_.contract(), filled);
      std::optional<Trial> trial = Trial::of(experiments_.harness().worker(), std::move(filled));
      if (trial && (goes_out || trial->any_call_meets(condition))) return trial;
    }
    conform_weights(test, experiments_.contract());
    return Trial::of(experiments_.harness().worker(), std::move(test));
  }

  Experiments& experiments_;
  Diagnosis& diagnosis_;
  double most_work_;
  std::vector<Case> failing_;
  Random random_{static_cast<uint64_t>(diagnosis_.region.size())};
};

}  // namespace

void find_cures(Experiments& experiments, const Specimen& shrunk, Diagnosis& diagnosis) {
  Surveyor surveyor(experiments, shrunk.test(), diagnosis);
  // Several changes can have the same words, and then each of them must pass.
  std::map<std::string, std::map<std::string, bool>> cures;
  std::string last_failing;
  for (const Change& change : single_changes(shrunk.test())) {
    // Every hang costs a wait, so those get a smaller survey.
    if (shrunk.failure().is_slow() && change.subject == last_failing) continue;
    const std::optional<Case> changed =
        experiments.is_stopped() ? std::nullopt
                                 : apply_change(change, shrunk.test(), experiments.contract());
    if (!changed || !surveyor.is_affordable(*changed)) continue;
    const Surveyor::Outcome outcome = surveyor.sample(*changed, true);
    if (outcome == Surveyor::Outcome::fails) last_failing = change.subject;
    const std::optional<Result> in_full =
        outcome == Surveyor::Outcome::passes
            ? experiments.run(*changed, Claim::by_condition, Depth::full)
            : std::nullopt;
    cures[change.subject].try_emplace(change.value, true).first->second &=
        in_full && !in_full->verdict.failure;
    if (!in_full || in_full->verdict.failure) continue;
    const Traits lost = features_among(diagnosis.needs & ~needs_of(in_full->trial.subject()));
    if (lost.count() == 1) diagnosis.proven_needs |= lost;
  }
  for (const auto& [subject, values] : cures) {
    std::vector<std::string> passing;
    for (const auto& [value, passes] : values) {
      if (passes) passing.push_back(value);
    }
    std::ranges::stable_sort(passing, {}, &std::string::size);  // Numbers, in their order.
    std::string text;
    for (const std::string& value : passing)
      text += (text.empty() ? subject + " = " : " or ") + value;
    if (!text.empty()) diagnosis.passes_if.push_back(text);
  }
}

TestedCondition test_condition(Experiments& experiments, const Case& failing,
                               const std::string& text) {
  Diagnosis unused;
  return Surveyor(experiments, failing, unused).test(text);
}

void learn_condition(Experiments& experiments, const Case& failing, Diagnosis& diagnosis) {
  Surveyor surveyor(experiments, failing, diagnosis);
  std::string text = diagnosis.region.condition();
  for (int round = 0; round < tuning::kMostRoundsOfCondition && !experiments.is_stopped();
       ++round) {
    TestedCondition tested = surveyor.test(text);
    diagnosis.mostly_fails_anywhere = text == "true" && tested.mostly_fails_inside();
    if (text == "true") {
      diagnosis.condition.reset();
    } else if (tested.inside >= kFewestToTest &&
               (!experiments.is_stopped() || !diagnosis.condition)) {
      diagnosis.condition = std::move(tested);
    }
    const std::string before = std::exchange(text, diagnosis.region.condition());
    if (text == before) break;
  }
  if (diagnosis.condition && !diagnosis.condition->has_held()) diagnosis.condition.reset();
}

}  // namespace quantcheck
