// What a search reports about the layers of a model, when those are its suite.
#include <fmt/format.h>

#include "corpus/title.h"
#include "oracle/formats/adopt.h"
#include "properties/search/kernel_search.h"

namespace quantcheck {

void KernelSearch::list_layers() {
  for (const std::string& layer : options_.suite->layers)
    report_.layers[layer] = LayerRun::not_at_all;
  report_.nodes = options_.nodes;
  for (NodeResult& node : report_.nodes) {
    if (!node.layers.empty()) node.detail = "the kernel has not run it as the model has it";
  }
}

// Only the layer itself decides the status of its nodes.
void KernelSearch::count_node(size_t layer, bool is_as_it_is, const Result& result) {
  const std::optional<Failure>& failure = result.excused ? result.excused : result.verdict.failure;
  for (NodeResult& node : report_.nodes) {
    if (!is_as_it_is || std::ranges::count(node.layers, layer) == 0) continue;
    if (result.excused) node.file = result.known->path.string();
    if (result.excused && result.known->excuses_models()) {
      node.detail = "a known finding excuses its failure: " + node.file;
      continue;
    }
    node.add({.status = failure ? NodeStatus::failed : NodeStatus::passed,
              .error_steps = result.verdict.has_8_bit_outputs ? result.verdict.largest_error : NAN,
              .detail = failure ? failure->detail : ""});
  }
}

// Notes that the suite's case `index` has run, as the layer itself or as a variant of it.
void KernelSearch::count_layer(int64_t index, bool is_as_it_is, const Result& result) {
  const Suite& suite = *options_.suite;
  LayerRun& most = report_.layers[suite.layers[index % suite.layers.size()]];
  most = std::max(most, is_as_it_is ? LayerRun::as_it_is : LayerRun::as_a_variant);
  count_node(index % suite.layers.size(), is_as_it_is, result);
  // A user who has accepted a library's bug still needs to know that it breaks this model.
  if (!is_as_it_is || !result.excused || result.known->excuses_models()) return;
  harness_.count(result);
  Finding& finding = harness_.add_finding(
      finding_of(result.trial.test(), *result.excused, result.trial.path()), result.known->path);
  finding.origin = suite.origin(index);
  finding.title =
      fmt::format("{} has a known bug: {}", finding.origin, title_of(result.known->file));
  finding.advice = fmt::format(
      "to accept it in models too, add \"{}\" to known.excuses in its file", kModelsExcuse);
}

// Adds notes that say why the kernel's domain keeps layers from running as they are.
void KernelSearch::note_layers_outside_domain() {
  constexpr size_t kMostReasons = 3;  // A model's layers mostly repeat the same reasons.
  const Contract& contract = harness_.contract();
  const Suite& suite = *options_.suite;
  const auto is_inside = [&](const Case& test) { return !find_domain_breach(contract, test); };
  std::set<std::string> reasons;
  for (int64_t i = 0; i < std::ssize(suite.layers) && reasons.size() < kMostReasons; ++i) {
    const std::string& layer = suite.layers[i];
    if (report_.layers[layer] == LayerRun::as_it_is) continue;
    Random random(seed_, i);
    Case unfilled = suite.unfilled(i, random);
    if (is_inside(unfilled) || adopt_arithmetic(contract.formats, is_inside, unfilled)) continue;
    const std::string reason = *find_domain_breach(contract, unfilled);
    if (reasons.insert(reason).second)
      report_.notes.push_back(fmt::format("{} does not run as it is: {}", layer, reason));
  }
}

}  // namespace quantcheck
