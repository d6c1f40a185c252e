#include "properties/search/model_layers.h"

#include <fmt/format.h>

#include "corpus/title.h"
#include "oracle/formats/quantizer.h"
#include "properties/triage/fault.h"

namespace quantcheck {

void count_layer(Harness& harness, const Suite& suite, int64_t index, bool is_layer_itself,
                 const Result& result) {
  LayerRun& most = harness.report().layers[suite.layers[index % suite.layers.size()]];
  most = std::max(most, is_layer_itself ? LayerRun::as_it_is : LayerRun::as_a_variant);
  // A user who has accepted a library's bug still needs to know that it breaks this model.
  if (!is_layer_itself || !result.excused || result.known->excuses_models()) return;
  harness.count(result);
  Finding& finding = harness.add_finding(
      finding_of(result.trial.test(), *result.excused, result.trial.path()), result.known->path);
  finding.origin = suite.origin(index);
  finding.title =
      fmt::format("{} has a known fault: {}", finding.origin, title_of(result.known->file));
  finding.advice = fmt::format(
      "to accept it in models too, add \"{}\" to known.excuses in its file", kModelsExcuse);
}

void note_layers_outside_domain(Harness& harness, const Suite& suite, uint64_t seed) {
  constexpr size_t kMostReasons = 3;  // A model's layers mostly repeat the same reasons.
  const Contract& contract = harness.contract();
  KernelReport& report = harness.report();
  const auto is_inside = [&](const Case& test) { return !find_domain_breach(contract, test); };
  std::set<std::string> reasons;
  for (int64_t i = 0; i < std::ssize(suite.layers) && reasons.size() < kMostReasons; ++i) {
    const std::string& layer = suite.layers[i];
    if (report.layers[layer] == LayerRun::as_it_is) continue;
    Random random(seed, i);
    Case unfilled = suite.unfilled(i, random);
    if (is_inside(unfilled) || adopt_quantizer(contract.formats.quantizers, is_inside, unfilled))
      continue;
    const std::string reason = *find_domain_breach(contract, unfilled);
    if (reasons.insert(reason).second)
      report.notes.push_back(fmt::format("{} does not run as it is: {}", layer, reason));
  }
}

}  // namespace quantcheck
