#include "model_check/plan.h"

namespace quantcheck {
namespace {

class Planner {
 public:
  explicit Planner(const QuantizedModel& model)
      : model_(model),
        flow_(model.flow),
        sources_(flow_.nodes.size()),
        covers_(flow_.nodes.size()) {
    for (size_t i = 0; i < flow_.nodes.size(); ++i) {
      for (const std::string& name : flow_.nodes[i].outputs) writers_[name] = i;
    }
    for (size_t layers = 0; const ModelNode& op : model.operators) {
      if (op.position) note(op, layers, sources_[*op.position]);
      layers += op.layer ? 1 : 0;
    }
  }

  // The walk goes backward. A node inside a layer is a step of its own only if another step needs
  // its result, as is common for a DequantizeLinear.
  ModelPlan plan() {
    ModelPlan result{model_};
    std::set<std::string> needed(flow_.outputs.begin(), flow_.outputs.end());
    const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
    for (size_t last = flow_.nodes.size(); last-- > 0;) {
      const FlowNode& node = flow_.nodes[last];
      if (covers_[last] && std::ranges::none_of(node.outputs, is_needed)) continue;
      const auto ending = layer_ending_in_.find(node.outputs.empty() ? "" : node.outputs[0]);
      mains_.push_back(ending == layer_ending_in_.end() ? last : ending->second);
      const ModelStep& step = result.steps.emplace_back(step_of(mains_.back(), last));
      needed.insert(step.inputs.begin(), step.inputs.end());
      cover(last, step);
    }
    for (size_t i = 0; i < flow_.nodes.size(); ++i) {
      const size_t number = covers_[i].value_or(0);
      if (is_listed(i, mains_[number])) list(i, mains_[number], result.steps[number], result.nodes);
    }
    list_other_nodes(result.nodes);
    std::ranges::reverse(result.steps);
    return result;
  }

 private:
  // This is what the model's reader has made of one node. A batch of weights gives several layers.
  struct Source {
    const ModelNode* op = nullptr;
    std::vector<size_t> layers;
  };

  void note(const ModelNode& op, size_t layer, Source& source) {
    if (source.op == nullptr) source.op = &op;
    if (!op.layer) return;
    source.layers.push_back(layer);
    layer_ending_in_.try_emplace(op.layer->output, op.position.value_or(0));
  }

  ModelStep step_of(size_t main, size_t last) const {
    const FlowNode& node = flow_.nodes[main];
    const auto& [op, layers] = sources_[main];
    const Layer* layer = op != nullptr && op->layer ? &*op->layer : nullptr;
    ModelStep step{&node, nullptr, node.inputs, flow_.nodes[last].outputs};
    if (layer != nullptr && step.outputs == Lines{layer->output}) {
      step.layer = layer;
      step.inputs = layer->inputs;
      if (layers.size() > 1) step.why_unchecked = "its weights are a batch of matrices";
      if (!layer->assumptions.empty()) step.why_unchecked = layer->assumptions.front();
    } else if (node.formula || node.movement) {
      return step;
    } else if (op != nullptr && (op->invalid || op->is_unchecked())) {
      step.why_unchecked = op->skipped;
    } else {
      step.why_unchecked =
          node.is_quantized ? "quantcheck has no oracle for this operator" : "it is not quantized";
    }
    return step;
  }

  void cover(size_t last, const ModelStep& step) {
    std::set<size_t> seen;
    for (std::vector<size_t> open{last}; !open.empty();) {
      const size_t position = open.back();
      open.pop_back();
      if (!seen.insert(position).second) continue;
      // A layer keeps its own node, even if another step needs that node's float result.
      if (!covers_[position] || mains_[*covers_[position]] != position)
        covers_[position] = mains_.size() - 1;
      for (const std::string& name : flow_.nodes[position].inputs) {
        if (writers_.contains(name) && std::ranges::count(step.inputs, name) == 0)
          open.push_back(writers_.at(name));
      }
    }
  }

  // A conversion inside a layer is only a way to spell that layer.
  bool is_listed(size_t position, size_t main) const {
    const FlowNode& node = flow_.nodes[position];
    if (position != main) return !node.is_notation && node.kind != "QuantizeLinear";
    return !node.is_notation || !sources_[position].layers.empty();
  }

  void list(size_t position, size_t main, ModelStep& step, std::vector<NodeResult>& nodes) const {
    const FlowNode& node = flow_.nodes[position];
    step.listed.push_back(nodes.size());
    const bool has_formula = step.why_unchecked.empty() && step.layer == nullptr;
    nodes.push_back({.name = node.name,
                     .op = node.type,
                     .is_quantized = step.node->is_quantized,
                     .detail = has_formula ? "no case can hold it" : step.why_unchecked,
                     .layers = sources_[main].layers});
  }

  void list_other_nodes(std::vector<NodeResult>& nodes) const {
    for (size_t layers = 0; const ModelNode& op : model_.operators) {
      if (!op.position && op.layer) {
        nodes.push_back({.name = op.name,
                         .op = op.type,
                         .detail = "it is in a subgraph, or reads only constants",
                         .layers = {layers}});
      } else if (!op.position && (op.invalid || op.is_unchecked())) {
        nodes.push_back({.name = op.name, .op = op.type, .detail = op.skipped});
      }
      layers += op.layer ? 1 : 0;
    }
  }

  const QuantizedModel& model_;
  const Dataflow& flow_;
  std::vector<Source> sources_;
  std::vector<std::optional<size_t>> covers_;  // Each node has its step, counted from the last.
  std::vector<size_t> mains_;  // Each step has the position of the node that it is named after.
  std::map<std::string, size_t> writers_;
  std::map<std::string, size_t> layer_ending_in_;
};

}  // namespace

Format format_of(const QuantizedModel& model) {
  if (model.format == "ONNX") return Format::onnx;
  return model.format == "TFLite" ? Format::tflite : Format::none;
}

ModelPlan plan_of(const QuantizedModel& model) { return Planner(model).plan(); }

}  // namespace quantcheck
