// Judges each node of a model on the inputs that the runtime really gave it.
#pragma once

#include "model_check/expectation.h"
#include "model_check/recording.h"
#include "models/inputs.h"

namespace quantcheck {

// The keys are the names of tensors.
using Arrays = std::map<std::string, std::shared_ptr<const Array>>;

// A step that has failed, together with the steps that were fused into it.
struct WrongStep {
  const ModelStep* step;
  std::vector<size_t>
      nodes;  // These are places in the list of nodes, and the step's own come last.
  Deviation deviation;
  Arrays sources;            // The runtime computed the step's output from these tensors.
  std::optional<Case> test;  // A layer that has failed by itself has a case, and its outputs.
  Values got;
  size_t run = 0;
};

class NodeJudge {
 public:
  NodeJudge(const ModelPlan& model_plan, Allowances allowed);

  // Judges one run of the model. A node fails if it fails in any run.
  void judge(const Arrays& inputs, Recording& recording);

  std::vector<NodeResult> nodes;
  // The keys are the steps' numbers. Each step has the run in which it was farthest off.
  std::map<size_t, WrongStep> wrong;
  size_t runs = 0;
  const ModelPlan& plan;
  Allowances allowances;
};

// Runs the model by the oracle alone, as far as it can. Returns the inputs of each layer that it
// reaches.
LayerInputs ideal_layer_inputs(const ModelPlan& plan, const Arrays& inputs);

}  // namespace quantcheck
