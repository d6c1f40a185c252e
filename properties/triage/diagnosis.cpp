#include "properties/triage/diagnosis.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "generators/edits/edits.h"
#include "generators/generator.h"
#include "generators/values/fill.h"
#include "oracle/operators/layer/saturation.h"
#include "properties/triage/accuracy_fit.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

// Whether the failure shows mostly when the threads overlap. A failure that is flaky for another
// reason would show more often in the ordinary runs, since a check has more of those.
bool needs_overlap(Experiments& experiments, const Reproducer& shrunk) {
  if (shrunk.failure().property != Property::right_when_threads_overlap) return false;
  int races = 0;
  int others = 0;
  for (int i = 0; i < 24; ++i) {
    std::optional<Result> again = experiments.run(shrunk.test());
    if (again && again->verdict.failure) ++(experiments.shows(again) ? races : others);
  }
  return races >= 8 + 4 * others;
}

// The worker fills new and freed heap blocks. A result that is right without one of those fills has
// read it. A flaky bug can pass in any run, so the two kinds of run take turns, and must never
// agree.
bool passes_with(Experiments& experiments, const Reproducer& shrunk, wire_option option) {
  const Failure& failure = shrunk.failure();
  const bool may_show_a_fill = failure.has_wrong_values() || failure.site == kZeroedHeapSite ||
                               failure.property == Property::same_at_any_address;
  if (!may_show_a_fill || shrunk.rate < 1) return false;
  for (int round = 0; round < tuning::kRoundsToBlameFill; ++round) {
    experiments.worker_options = option;
    const std::optional<Result> without_fill = experiments.run(shrunk.test());
    experiments.worker_options = 0;
    if (!without_fill || without_fill->verdict.failure) return false;
    std::optional<Result> with_fill = experiments.run(shrunk.test());
    if (!experiments.shows(with_fill)) return false;
  }
  return true;
}

// Looks for a cause in the use of memory, which no model of the arithmetic could explain.
void find_cause_in_memory(Experiments& experiments, const Reproducer& shrunk,
                          Diagnosis& diagnosis) {
  if (shrunk.failure().site == kOtherOperatorsSite) {
    diagnosis.cause = Cause::shared_state;
    diagnosis.explanation = "its operators share some state, such as a static buffer";
  } else if (passes_with(experiments, shrunk, WIRE_ZEROES_NEW_BLOCKS)) {
    diagnosis.cause = Cause::uninitialized_memory;
    diagnosis.explanation =
        "the result depends on uninitialized heap memory: it is right if new blocks hold zeros";
  } else if (passes_with(experiments, shrunk, WIRE_KEEPS_FREED_BLOCKS)) {
    diagnosis.cause = Cause::use_after_free;
    diagnosis.explanation =
        "the result depends on a heap block that was freed: it is right if freed blocks keep their "
        "contents";
  } else if (shrunk.failure().site == kZeroedHeapSite && shrunk.rate == 1) {
    diagnosis.cause = Cause::uninitialized_memory;
    diagnosis.explanation =
        "the result depends on uninitialized heap memory: it is wrong if new blocks hold zeros";
  }
}

std::string explain(const Hypothesis& hypothesis, const Case& test) {
  if (hypothesis.cause != Cause::int16_pair_saturation) return hypothesis.description;
  std::optional<SaturatingPair> pair = find_saturating_pair(test, Saturation::adjacent);
  if (!pair) pair = find_saturating_pair(test, Saturation::any);
  return hypothesis.description + (pair ? ": " + describe(*pair) : "");
}

// Runs the case's shape with new data that meets the contract. Returns nothing if time runs out.
std::vector<Observation> observe_fresh_data(
    Experiments& experiments, const Case& shape, const Contract& contract,
    const std::function<bool(const std::vector<Observation>&)>& is_enough) {
  std::vector<Observation> runs;
  Random random(4);
  for (int i = 0; i < tuning::kRunsForAdvice && !is_enough(runs); ++i) {
    Case test = shape;
    if (i % 2 == 1) generator_of(test.op).redraw_parameters(random, test);
    fill(random, contract, test);
    const std::optional<Result> result = experiments.run(std::move(test));
    if (experiments.is_stopped()) return {};
    if (auto seen = result ? observe(*result, contract.accuracy) : std::nullopt)
      runs.push_back(std::move(*seen));
  }
  return runs;
}

std::string advise(Experiments& experiments, const Reproducer& shrunk, const Diagnosis& diagnosis) {
  if (shrunk.failure().property == Property::right_beside_other_operators)
    return "if it is meant to hold one operator at a time, declare QC_ONE_OPERATOR_AT_A_TIME";
  const std::optional<Observation> seen = observe(shrunk.result, experiments.contract().accuracy);
  if (!seen) return "";
  Contract stricter = experiments.contract();
  for (const Saturation rule : {Saturation::adjacent, Saturation::any}) {
    if (diagnosis.cause != Cause::int16_pair_saturation || rule <= stricter.saturation ||
        !find_saturating_pair(shrunk.test(), rule))
      continue;
    stricter.saturation = rule;
    const auto runs = observe_fresh_data(experiments, shrunk.test(), stricter, count_failures);
    if (!runs.empty() && count_failures(runs) == 0)
      return fmt::format(
          "if that is meant, declare saturation {}: {} cases of this shape pass under it",
          name_of(rule), runs.size());
  }
  const bool is_layer = shrunk.test().has_weights();
  const Rounding declared = experiments.contract().accuracy.rounding;
  if (is_layer ? fitting_roundings({&*seen, 1}).empty() : !fit_accuracy({&*seen, 1}, declared))
    return "";
  std::vector<Observation> runs = observe_fresh_data(
      experiments, shrunk.test(), experiments.contract(),
      [](const auto& so_far) { return count_failures(so_far) >= 4 * tuning::kFailuresForAdvice; });
  runs.push_back(*seen);
  if (count_failures(runs) < tuning::kFailuresForAdvice) return "";
  if (!is_layer) {
    const auto clauses = fit_accuracy(runs, declared);
    if (!clauses || clauses->empty()) return "";
    return fmt::format(
        "if that is meant, `quantcheck probe` finds the accuracy to declare: {} cases of this "
        "shape pass under {}",
        runs.size(), fmt::join(*clauses, "; "));
  }
  const std::vector<Rounding> models = fitting_roundings(runs);
  if (models.empty()) return "";
  return fmt::format("if that is meant, declare rounding {}: {} cases of this shape pass under it",
                     list_roundings(models, " or "), runs.size());
}

}  // namespace

bool TestedCondition::mostly_fails_inside() const {
  return inside.cases >= tuning::kFewestToTest &&
         4 * inside.failed_with_some_data >= 3 * inside.cases;
}

bool TestedCondition::separates() const {
  return mostly_fails_inside() && outside.cases > 0 &&
         2 * outside.failed * inside.cases <= inside.failed * outside.cases;
}

bool TestedCondition::is_refuted() const {
  return inside.cases >= tuning::kFewestToTest &&
         (2 * inside.failed_with_some_data < inside.cases ||
          3 * outside.failed * inside.cases > 2 * inside.failed * outside.cases);
}

std::string TestedCondition::outcome() const {
  return fmt::format("{} of {} new cases that match it fail, and {} of {} others", inside.failed,
                     inside.cases, outside.failed, outside.cases);
}

bool Diagnosis::predicts(const Result& failed, const Accuracy& accuracy) const {
  if (models.empty()) return true;
  const std::optional<Observation> seen = observe_failure(failed, accuracy);
  return seen && std::ranges::any_of(models, [&](auto* one) { return one->explains(*seen); });
}

bool Diagnosis::expects_errors(const Result& result, const Accuracy& accuracy) const {
  std::optional<Observation> seen = models.empty() ? std::nullopt : observe(result, accuracy);
  if (!seen) return false;
  if (result.verdict.failure) seen->got = result.verdict.failure->expected;
  seen->wrong.clear();
  return std::ranges::all_of(models, [&](const Hypothesis* one) {
    const Misses misses = one->model(*seen);
    return misses && !misses->empty();
  });
}

std::vector<Rounding> fitting_roundings(std::span<const Observation> runs) {
  using enum Rounding;
  std::vector<Rounding> models(std::begin(kRoundingModels), std::end(kRoundingModels));
  std::erase_if(models, [&](Rounding model) {
    return std::ranges::any_of(runs, [&](const Observation& run) {
      return !judge(run.test, run.reference, run.got, model).passed();
    });
  });
  // fixed_any fits whatever a stricter fixed-point model fits.
  if (std::ranges::count(models, fixed_half_up) + std::ranges::count(models, fixed_double) > 0)
    std::erase(models, fixed_any);
  return models;
}

std::string list_roundings(std::span<const Rounding> models, std::string_view separator) {
  return fmt::to_string(fmt::join(std::views::transform(models, name_of<Rounding>), separator));
}

Diagnosis diagnose(Experiments& experiments, const Reproducer& shrunk, const Case& as_found) {
  Diagnosis diagnosis;
  diagnosis.region.add_seed(shrunk.result.trial.subject());
  diagnosis.stacks = experiments.stacks_of(shrunk.result);
  if (shrunk.needs_more_than_its_case()) return diagnosis;
  experiments.begin_stage();
  find_cause_in_memory(experiments, shrunk, diagnosis);
  if (!diagnosis.cause) find_cause(experiments, shrunk.result, as_found, diagnosis);
  if (diagnosis.cause && !diagnosis.models.empty()) {
    diagnosis.explanation = explain(*diagnosis.models.front(), shrunk.test());
  } else if (shrunk.failure().property == Property::every_output_written) {
    diagnosis.cause = Cause::unwritten_outputs;
    diagnosis.explanation = "the wrong outputs hold whatever the buffer held before the call";
  } else if (needs_overlap(experiments, shrunk)) {
    diagnosis.cause = Cause::thread_race;
    diagnosis.explanation =
        "the result is wrong if one thread starts while another is under way, as when they share "
        "scratch memory";
  }
  experiments.begin_stage(0.5);
  find_cures(experiments, shrunk, diagnosis);
  experiments.begin_stage(0.5);
  sweep_extents(experiments, shrunk.test(), diagnosis);
  experiments.begin_stage();
  learn_condition(experiments, shrunk.test(), diagnosis);
  experiments.begin_stage(0.25);
  if (!diagnosis.cause && shrunk.failure().has_wrong_values() && shrunk.rate == 1)
    diagnosis.sums = probe_sums(experiments, shrunk.test());
  diagnosis.advice = advise(experiments, shrunk, diagnosis);
  return diagnosis;
}

}  // namespace quantcheck
