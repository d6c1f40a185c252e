// Finds the cause of a failure, by running experiments that choose among the hypotheses.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "generators/edits/edits.h"
#include "generators/generator.h"
#include "generators/values/fill.h"
#include "generators/values/overflow.h"
#include "properties/triage/diagnosis.h"

namespace quantcheck {
namespace {

std::vector<const Observation*> failures_among(const std::vector<Observation>& runs) {
  std::vector<const Observation*> failures;
  for (const Observation& run : runs) {
    if (!run.wrong.empty()) failures.push_back(&run);
  }
  return failures;
}

// Keeps the candidates that explain more than this share of the failures. Runs without a failure
// say nothing against a candidate. Returns false if no candidate is left.
bool keep_those_that_explain(double share, const std::vector<Observation>& runs,
                             std::vector<const Hypothesis*>& candidates) {
  const std::vector<const Observation*> failures = failures_among(runs);
  std::erase_if(candidates, [&](const Hypothesis* h) {
    const auto explained =
        std::ranges::count_if(failures, [&](auto* run) { return h->explains(*run); });
    return !failures.empty() &&
           static_cast<double>(explained) <= share * static_cast<double>(failures.size());
  });
  return !candidates.empty();
}

// Fresh data seldom triggers a bug that needs a tie or a huge accumulator, but data near the
// failing data does.
void nudge_values(Random& random, const Contract& contract, Case& test) {
  const auto nudge = [&](Tensor& tensor) {
    if (is_float(tensor.dtype)) return;
    const int64_t reach = random.pick<int64_t>({0, 2, 8, 30});
    for (int32_t& value : tensor.data)
      value = saturate(tensor.dtype, value + random.between(-reach, reach));
  };
  for (Tensor& input : test.inputs) nudge(input);
  nudge(test.weights);
  conform_weights(test, contract);
}

class Evidence {
 public:
  Evidence(Experiments& experiments, const Observation& shrunk)
      : same_parameters{shrunk}, experiments_(experiments), shrunk_(shrunk) {}

  // Runs other data with the shrunk case's parameters, and drops each candidate that does not
  // explain a failure. Returns false if no candidate is left, or if the experiments are stopped.
  bool gather_same_parameters(std::vector<const Hypothesis*>& candidates) {
    for (int i = 0; i < tuning::kMostFillsForCause &&
                    count_failures(same_parameters) < tuning::kFailuresToTestCause;
         ++i) {
      if (experiments_.is_stopped()) return false;
      Case test = shrunk_.test;
      (i % 4 == 3 ? nudge_values : fill)(random_, experiments_.contract(), test);
      if (!observe(same_parameters, std::move(test)) || same_parameters.back().wrong.empty())
        continue;
      std::erase_if(candidates,
                    [&](const Hypothesis* h) { return !h->explains(same_parameters.back()); });
      if (candidates.empty()) return false;
    }
    return true;
  }

  // A case is not fully shrunk if time ran out, or if it is a user's file. It then has features
  // that the failure does not need, and those can make a wrong model fit: if every window reaches
  // the padding, many mistakes look like a wrong padding value. A cause must hold without them.
  bool try_simplest_case(const Result& shrunk, std::vector<const Hypothesis*>& candidates) {
    const std::optional<Observation> simplest =
        observe_failure(shrink_briefly(experiments_, shrunk), shrunk_.accuracy);
    return !simplest || keep_those_that_explain(0, {*simplest}, candidates);
  }

  // Many models agree on a tiny case, but they seldom agree on the shape in which the failure was
  // first found. That shape may trigger another bug as well, so a candidate stays if it explains
  // even one failure there. If none does, they all stay, and the result is false: either they are
  // all wrong, or another bug spoils every run in that shape.
  bool gather_as_found(const Case& unshrunk, std::vector<const Hypothesis*>& candidates) {
    sample(as_found, 4, work_of(unshrunk) < 1e6 ? 12 : 1,
           [&](int i) { return i == 0 ? unshrunk : redrawn(unshrunk); });
    std::vector<const Hypothesis*> confirmed = candidates;
    if (!keep_those_that_explain(0, as_found, confirmed)) return false;
    candidates = std::move(confirmed);
    return true;
  }

  // In a tiny case, the tail of a loop is the whole loop, so a mistake in the tail looks like a
  // mistake in every step. The tail is also the shortest that fails, and models that differ on a
  // longer one agree on it. So each extent in turn gets whole tiles, and then a longer tail too.
  // The data is dense, since zeros in those tiles would hide the difference.
  bool try_longer_extents(int64_t growth, std::vector<const Hypothesis*>& candidates) {
    for (const Variable& variable : variables_of(shrunk_.test)) {
      if (!variable.is_dimension || !variable.is_extent) continue;
      const int64_t extent = variable.value + growth;
      const std::optional<Case> longer =
          apply_edit({.apply = [&](Case& test) { variable.set(test, extent, Keep::start); }},
                     shrunk_.test, experiments_.contract());
      if (!longer || work_of(*longer) > 1e6) continue;
      std::vector<Observation> runs;
      sample(runs, 4, 8, [&](int) { return redrawn(*longer, fill_densely); });
      if (!keep_those_that_explain(0.5, runs, candidates)) return false;
    }
    return true;
  }

  void gather_the_rest() {
    sample(other_parameters, tuning::kFailuresToTestCause, tuning::kMostFillsForCause / 2,
           [&](int) { return redrawn(shrunk_.test); });
    for (const Edit& edit : edits_of(shrunk_.test)) {
      if (experiments_.is_stopped()) break;
      const std::optional<Case> changed = apply_edit(edit, shrunk_.test, experiments_.contract());
      if (!changed || work_of(*changed) > 1e6 + 4 * work_of(shrunk_.test)) continue;
      sample(other_shapes, count_failures(other_shapes) + 1, 2,
             [&](int) { return redrawn(*changed); });
    }
    for (const auto* runs : {&same_parameters, &other_parameters}) {
      for (const Observation& run : *runs) ever_wrong.insert(run.wrong.begin(), run.wrong.end());
    }
  }

  std::vector<Observation> same_parameters;
  std::vector<Observation> other_parameters;
  std::vector<Observation> other_shapes;
  std::vector<Observation> as_found;  // These have the case's shape from before it was shrunk.
  // These outputs were wrong in some run with the shrunk case's shape.
  std::set<size_t> ever_wrong;

 private:
  Case redrawn(Case test, decltype(&fill) fill_data = fill) {
    if (random_.chance(0.8)) generator_of(test.op).redraw_parameters(random_, test);
    fill_data(random_, experiments_.contract(), test);
    return test;
  }

  bool observe(std::vector<Observation>& runs, Case test) {
    // A fill may repeat an earlier one, as when every value is at one end. That is no new evidence.
    if (test == shrunk_.test || std::ranges::count(runs, test, &Observation::test) > 0)
      return false;
    // Leaving out a whole region could leave only the failures that suit a wrong hypothesis.
    const std::optional<Result> result = experiments_.run(std::move(test), Claim::by_model);
    std::optional<Observation> seen =
        result ? quantcheck::observe(*result, shrunk_.accuracy) : std::nullopt;
    if (!seen) return false;
    runs.push_back(shrunk_.ignores_rounding ? ignoring_rounding(std::move(*seen))
                                            : std::move(*seen));
    return true;
  }

  template <class Draw>
  void sample(std::vector<Observation>& runs, size_t failures, int most, const Draw& draw) {
    for (int i = 0; i < most && count_failures(runs) < failures && !experiments_.is_stopped(); ++i)
      observe(runs, draw(i));
  }

  Experiments& experiments_;
  const Observation& shrunk_;
  Random random_{1};
};

// Counts the runs in which the model predicts an error that the kernel does not make.
size_t count_contradictions(const Hypothesis& hypothesis, const std::vector<Observation>& runs,
                            const std::set<size_t>& ever_wrong) {
  return std::ranges::count_if(runs, [&](const Observation& run) {
    const Misses misses = hypothesis.model(run);
    return misses && std::ranges::any_of(*misses, [&](size_t i) { return ever_wrong.contains(i); });
  });
}

// A model may explain most failures trivially, and one of the others by luck. So it must explain
// most of the failures that are not trivial for it.
bool explains_most_that_tell(const Hypothesis& hypothesis, const Evidence& evidence) {
  if (!hypothesis.is_telling) return true;
  int lead = 0;
  for (const auto* runs : {&evidence.same_parameters, &evidence.other_parameters,
                           &evidence.other_shapes, &evidence.as_found}) {
    for (const Observation& run : *runs) {
      if (!run.wrong.empty() && hypothesis.is_telling(run.test))
        lead += hypothesis.explains(run) ? 1 : -1;
    }
  }
  return lead > 0;
}

struct Weight {
  size_t doubts;
  // Such a hypothesis cannot be named as the cause, but it can still tie with a rival.
  bool is_uninformative;

  auto operator<=>(const Weight&) const = default;
};

// Weighs the evidence against a hypothesis, so a lower weight is better. Returns nullopt if the
// evidence rules the hypothesis out.
std::optional<Weight> weigh(const Hypothesis& hypothesis, const Evidence& evidence) {
  std::vector<const Observation*> explained = failures_among(evidence.same_parameters);
  size_t unexplained = 0;
  for (const auto* runs :
       {&evidence.as_found, &evidence.other_parameters, &evidence.other_shapes}) {
    // Away from the shrunk case, a few failures may belong to another bug. In the shape in which
    // the failure was found, any number may.
    const size_t allowed =
        unexplained + count_failures(*runs) / (runs == &evidence.as_found ? 1 : 8);
    for (const Observation* run : failures_among(*runs)) {
      if (hypothesis.explains(*run)) {
        explained.push_back(run);
      } else if (++unexplained > allowed) {
        return std::nullopt;
      }
    }
  }
  const size_t contradictions =
      count_contradictions(hypothesis, evidence.same_parameters, evidence.ever_wrong);
  if (4 * contradictions > count_failures(evidence.same_parameters) ||
      explained.size() < tuning::kFewestFailuresForCause ||
      !explains_most_that_tell(hypothesis, evidence)) {
    return std::nullopt;
  }
  // If models do equally well on the wrong outputs, one that also predicts the right outputs is
  // better.
  const bool is_exact = std::ranges::all_of(explained, [&](const Observation* run) {
    return hypothesis.model(*run) == std::vector<size_t>{};
  });
  const size_t misses =
      100 * unexplained + contradictions +
      count_contradictions(hypothesis, evidence.other_parameters, evidence.ever_wrong);
  return Weight{2 * misses + (is_exact ? 0 : 1), !is_informative(hypothesis, explained)};
}

}  // namespace

void find_cause(Experiments& experiments, const Result& shrunk, const Case& unshrunk,
                Diagnosis& diagnosis) {
  const std::optional<Observation> seen = observe_failure(shrunk, experiments.contract().accuracy);
  if (!seen) return;
  std::vector<const Hypothesis*> candidates;
  for (const Hypothesis& hypothesis : all_hypotheses()) {
    if (experiments.is_stopped()) return;  // On a large case, the models take seconds.
    if (hypothesis.explains(*seen)) candidates.push_back(&hypothesis);
  }
  if (candidates.empty()) return;

  Evidence evidence(experiments, *seen);
  if (!evidence.gather_same_parameters(candidates)) return;
  if (!evidence.try_simplest_case(shrunk, candidates)) return;
  const bool holds_as_found = evidence.gather_as_found(unshrunk, candidates);
  for (const int64_t growth : tuning::kGrowthsToTestCause) {
    if (!evidence.try_longer_extents(growth, candidates)) return;
  }
  evidence.gather_the_rest();
  // The runs that were left out might have ruled a model out.
  if (experiments.is_stopped()) return;
  std::multimap<Weight, const Hypothesis*> ranking;
  for (const Hypothesis* hypothesis : candidates) {
    if (const std::optional<Weight> weight = weigh(*hypothesis, evidence))
      ranking.emplace(*weight, hypothesis);
  }
  if (ranking.empty()) return;
  const auto& [least, best] = *ranking.begin();
  Models tied;
  for (const auto& [weight, hypothesis] : ranking) {
    if (weight.doubts == least.doubts && hypothesis->cause != best->cause) return;
    if (weight == least && !weight.is_uninformative) tied.push_back(hypothesis);
  }
  if (holds_as_found && !tied.empty()) diagnosis.cause = best->cause;
  diagnosis.models = std::move(tied);
}

}  // namespace quantcheck
