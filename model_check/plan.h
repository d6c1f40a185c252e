// Divides a model into steps, each of which the oracle judges at once.
//
// A step is a layer with the nodes that a runtime fuses into it, or else a single node.
#pragma once

#include "models/model.h"
#include "properties/record.h"

namespace quantcheck {

struct ModelStep {
  const FlowNode* node;  // A layer has the node that gives it its name.
  const Layer* layer = nullptr;
  Lines inputs;  // A layer's list has its constant inputs too.
  Lines outputs;
  std::vector<size_t> listed;  // These are the step's nodes in ModelPlan::nodes.
  std::string why_unchecked;   // This is set if no oracle can judge the step.
};

// A plan points into its model.
struct ModelPlan {
  const QuantizedModel& model;
  std::vector<ModelStep> steps;   // Each step comes after those that write its inputs.
  std::vector<NodeResult> nodes;  // These are in the graph's order, and none is checked yet.
};

ModelPlan plan_of(const QuantizedModel& model);

Format format_of(const QuantizedModel& model);

}  // namespace quantcheck
