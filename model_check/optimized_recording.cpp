// The optimizer renames most tensors, moves the channels last, turns s8 codes into u8, and fuses,
// moves or drops nodes. Its rules change with each release, so this code relies on none of them.
//
// It sorts the optimized nodes into carriers, which only give the same values another form, and
// computing nodes. Each computing node's output is the root of a tree of carriers. The recording
// remembers in which trees each of the model's tensors lies. A step's output is then looked for
//
//   1. under its own name, if that has survived;
//   2. in the tree of each node that reads the step's inputs, and has the step's kind;
//   3. for a step that is a carrier itself, in the trees of its input;
//   4. in the trees of the next few nodes of any kind, into which it may have been fused or split.
//
// If the step's inputs were lost, a quantized output is found again by its scale.
//
// Each tensor there is a candidate in every order of axes that gives it the right shape, and the
// judge takes the one that is nearest to the oracle. A mistaken choice can hide no wrong result,
// because the next step is judged on the chosen values, and the model's outputs keep their names.
#include "model_check/optimized_recording.h"

#include <numeric>

#include "models/reading.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

using Evidence = Candidate::Evidence;
using Order = std::vector<size_t>;

// The optimizer splits a node into a few at most, as it does a HardSwish into two.
constexpr int kMostNodesForOneStep = 3;
constexpr size_t kMostTreesToSearch = 16;

constexpr std::string_view kElementwiseCarriers[] = {
    "QuantizeLinear", "DequantizeLinear", "Identity",    "Relu",
    "Clip",           "MemcpyFromHost",   "MemcpyToHost"};
constexpr std::string_view kMovingCarriers[] = {
    "Transpose", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "ReorderInput", "ReorderOutput"};

// ONNX Runtime's private domains have no kind, but use the standard operators' names.
std::string family_of(const FlowNode& node) {
  std::string kind = node.kind.empty() ? node.type : node.kind;
  if (kind.starts_with("QLinear")) kind.erase(0, std::string_view("QLinear").size());
  return kind == "Gemm" ? "MatMul" : kind;
}

bool is_carrier(const FlowNode& node) {
  return !node.inputs.empty() &&
         (is_in(kElementwiseCarriers, family_of(node)) || is_in(kMovingCarriers, family_of(node)));
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// Returns each order of axes that turns the first shape into the second. Neither has an extent
// of 1.
std::vector<Order> orders_between(const Shape& from, const Shape& to) {
  std::vector<Order> orders;
  if (from.size() != to.size() || std::ssize(from) > kMaxRank) return orders;
  Order order(from.size());
  std::iota(order.begin(), order.end(), 0);
  for (bool has_next = true; has_next; has_next = std::ranges::next_permutation(order).found) {
    if (std::ranges::equal(order, to, {}, [&](size_t axis) { return from[axis]; }))
      orders.push_back(order);
  }
  return orders;
}

Candidate::Axes axes_of_order(Order order, const Shape& shape) {
  if (std::ranges::is_sorted(order)) return Candidate::Axes::as_in_model;
  const auto channels = order.begin() + (shape[0] > 1 ? 1 : 0);
  std::rotate(channels, channels + 1, order.end());
  return std::ranges::is_sorted(order) ? Candidate::Axes::channels_last : Candidate::Axes::other;
}

Array in_form_of(Array array, const Order& order, ElementType type, const Shape& shape) {
  array.shape = without_ones(array.shape);
  if (!std::ranges::is_sorted(order)) array = array.transposed(order);
  // An s8 code and its u8 counterpart differ by 128.
  for (size_t i = 0; array.type != type && i < array.bytes.size(); ++i) array.bytes[i] ^= INT8_MIN;
  return {type, shape, std::move(array.bytes)};
}

// True if both give the same real values, although one may be for s8 and the other for u8.
bool are_equivalent(const Quantization& a, const Quantization& b) {
  return a.scale == b.scale && a.zero_point - lowest(a.dtype) == b.zero_point - lowest(b.dtype);
}

// Returns the tensors that carriers alone link to a tensor with other parameters.
std::set<std::string> requantized_tensors(const Dataflow& flow) {
  std::map<std::string, std::string> sources;  // This has the last quantized tensor before each.
  std::set<std::string> found;
  for (const FlowNode& node : flow.nodes) {
    if (!is_carrier(node)) continue;
    const std::string& input = node.inputs[0];
    const std::string source = sources[node.outputs[0]] =
        flow.tensor(input).quantization ? input : sources[input];
    const std::optional<Quantization>& before = flow.tensor(source).quantization;
    const std::optional<Quantization>& after = flow.tensor(node.outputs[0]).quantization;
    if (before && after && (!are_equivalent(*before, *after) || found.contains(source)))
      found.insert({source, node.outputs[0]});
  }
  return found;
}

class OptimizedRecording final : public Recording {
 public:
  OptimizedRecording(const Dataflow& original, const Dataflow& optimized,
                     std::map<std::string, std::filesystem::path> files)
      : original_(original), optimized_(optimized), files_(std::move(files)) {
    for (const auto& [name, tensor] : original.tensors) {
      if (tensor.quantization) original_scales_.insert(tensor.quantization->scale);
    }
    for (const std::string& name : optimized.inputs) {
      add_to_tree(name, name);
      places_[name] = {{name}, name};
    }
    for (const FlowNode& node : optimized.nodes) {
      const bool carries = is_carrier(node);
      for (const std::string& name : node.outputs) {
        writers_[name] = &node;
        add_to_tree(name, carries ? roots_[node.inputs[0]] : name);
      }
      for (size_t i = 0; i < node.inputs.size() && !carries; ++i)
        add_new(readers_[roots_[node.inputs[i]]], {&node});
    }
  }

  std::vector<Candidate> candidates(const ModelStep& step, size_t output) override {
    const std::string& name = step.outputs[output];
    if (has_survived(name)) {
      if (!files_.contains(name)) return {};
      return {{Evidence::name, name, [path = files_.at(name)] { return read_npy(path); }}};
    }
    std::vector<Candidate> found;
    if (step.node->is_notation) return found;
    for (const FlowNode* node : counterparts_of(step, output)) {
      // A fused node may have taken in a float operator after this step, but no quantized one.
      bool is_first = !original_.tensor(name).type.value_or(ElementType{}).is_float() ||
                      !step.why_unchecked.empty();
      for (const std::string& tensor : trees_[node->outputs[output]]) {
        const bool is_own = is_first && !taken_.contains(tensor) &&
                            (step.why_unchecked.empty() ? may_stand_for(tensor, name)
                                                        : has_parameters_of(tensor, name));
        if (add(tensor, name, is_own, family_of(*node) == "MatMul", found)) is_first = false;
      }
    }
    for (const std::string& root : is_carrier(*step.node) ? roots_of_inputs(step) : Roots()) {
      for (const std::string& tensor : trees_[root])
        add(tensor, name, does_the_same(tensor, step) && may_stand_for(tensor, name), false, found);
    }
    // A carrier's scale may have moved to a tensor whose elements have another order.
    if (found.empty() || (!is_carrier(*step.node) && std::ranges::count(found, Evidence::structure,
                                                                        &Candidate::evidence) == 0))
      add_by_scale(name, found);
    return found;
  }

  std::vector<Candidate> remote_candidates(const ModelStep& step) override {
    std::vector<Candidate> found;
    Roots roots = step.node->is_notation ? Roots() : roots_of_inputs(step);
    for (int depth = 0; depth < kMostNodesForOneStep && roots.size() <= kMostTreesToSearch;
         ++depth) {
      Roots next;
      for (const std::string& root : roots) {
        for (const FlowNode* node : readers_[root])
          next.insert(node->outputs.begin(), node->outputs.end());
      }
      roots = std::move(next);
      for (const std::string& root : roots) {
        for (const std::string& tensor : trees_[root])
          add(tensor, step.outputs[0], false, false, found);
      }
    }
    return found;
  }

  void choose(const ModelStep& step, size_t output, std::span<const Candidate> chosen) override {
    const std::string& name = step.outputs[output];
    Place place;
    if (!chosen.empty() || has_survived(name)) {
      place.tensor = chosen.empty() ? name : chosen.front().tensor;
      place.roots = {roots_[place.tensor]};
      for (const Candidate& other : chosen) place.roots.insert(roots_[other.tensor]);
      if (place.roots.size() == 1) taken_.insert(place.tensor);
    } else {
      place.roots = roots_of_inputs(step);
      for (const FlowNode* node : counterparts_of(step, output))
        place.roots.insert(node->outputs[output]);
      if (is_in(kElementwiseCarriers, family_of(*step.node)) && !step.inputs.empty())
        place.tensor = places_[step.inputs[0]].tensor;
    }
    places_[name] = std::move(place);
  }

 private:
  using Roots = std::set<std::string>;
  struct Place {
    Roots roots;
    std::string tensor;  // This optimized tensor has the same elements, if any is known to.
  };

  void add_to_tree(const std::string& tensor, const std::string& root) {
    trees_[roots_[tensor] = root].push_back(tensor);
  }

  // Where the model converts one tensor twice in a row, the optimizer may put new parameters in the
  // place of both. Anywhere else, other parameters are an error that the values will show.
  bool may_stand_for(const std::string& tensor, const std::string& name) const {
    return has_parameters_of(tensor, name) || !requantized_.contains(name);
  }

  bool has_parameters_of(const std::string& tensor, const std::string& name) const {
    const std::optional<Quantization>& theirs = optimized_.tensor(tensor).quantization;
    const std::optional<Quantization>& ours = original_.tensor(name).quantization;
    return !theirs || !ours || are_equivalent(*theirs, *ours);
  }

  bool has_survived(const std::string& name) const {
    return roots_.contains(name) && may_stand_for(name, name);
  }

  Roots roots_of_inputs(const ModelStep& step) {
    Roots roots;
    for (const std::string& name : step.inputs)
      roots.insert(places_[name].roots.begin(), places_[name].roots.end());
    return roots;
  }

  // The node that is named after the step comes first.
  std::vector<const FlowNode*> counterparts_of(const ModelStep& step, size_t output) {
    std::vector<const FlowNode*> nodes;
    for (const std::string& root : roots_of_inputs(step)) {
      for (const FlowNode* node : readers_[root]) {
        if (family_of(*node) == family_of(*step.node) && output < node->outputs.size())
          add_new(nodes, {node});
      }
    }
    std::ranges::stable_partition(
        nodes, [&](const FlowNode* node) { return node->name.starts_with(step.node->name); });
    return nodes;
  }

  std::string before_dequantizing(const std::string& tensor) const {
    const auto writer = writers_.find(tensor);
    return writer != writers_.end() && writer->second->is_notation && is_carrier(*writer->second)
               ? writer->second->inputs[0]
               : tensor;
  }

  // True if the tensor comes from the step's own elementwise operator, applied to the step's input.
  bool does_the_same(const std::string& tensor, const ModelStep& step) {
    const auto writer = writers_.find(tensor);
    return writer != writers_.end() && is_carrier(*writer->second) &&
           family_of(*writer->second) == family_of(*step.node) &&
           is_in(kElementwiseCarriers, family_of(*step.node)) && !taken_.contains(tensor) &&
           before_dequantizing(writer->second->inputs[0]) ==
               before_dequantizing(places_[step.inputs[0]].tensor);
  }

  // Adds the first tensor with the same scale, if no other tensor of the model has that scale.
  void add_by_scale(const std::string& name, std::vector<Candidate>& found) const {
    const std::optional<Quantization>& own = original_.tensor(name).quantization;
    if (!own || original_scales_.count(own->scale) > 1) return;
    for (const FlowNode& node : optimized_.nodes) {
      const std::optional<Quantization>& theirs = optimized_.tensor(node.outputs[0]).quantization;
      if (theirs && are_equivalent(*theirs, *own) && add(node.outputs[0], name, true, false, found))
        return;
    }
  }

  // Adds the tensor in each layout that fits the model's tensor `name`, and returns false if it has
  // another type or size. A matmul may have its outer axes joined.
  bool add(const std::string& tensor, const std::string& name, bool is_own, bool may_join_axes,
           std::vector<Candidate>& found) const {
    const FlowTensor& wanted = original_.tensor(name);
    if (!files_.contains(tensor) || !wanted.type || !is_known(wanted.shape)) return false;
    const auto array = std::make_shared<const Array>(read_npy(files_.at(tensor)));
    const ElementType type = wanted.type.value_or(ElementType{});
    const Shape shape = wanted.shape.value_or(Shape{});
    if ((array->type != type && (array->type.size > 1 || type.size > 1)) ||
        element_count(array->shape) != element_count(shape))
      return false;
    std::vector<Order> orders = orders_between(without_ones(array->shape), without_ones(shape));
    is_own = is_own && (may_join_axes || !orders.empty());
    if (orders.empty()) orders.emplace_back();
    for (const Order& order : orders) {
      found.push_back({is_own ? Evidence::structure : Evidence::none, tensor,
                       [=] { return in_form_of(*array, order, type, shape); },
                       axes_of_order(order, shape)});
    }
    return true;
  }

  const Dataflow& original_;
  const Dataflow& optimized_;
  std::map<std::string, std::filesystem::path> files_;
  std::map<std::string, const FlowNode*> writers_;
  std::map<std::string, std::string> roots_;
  // The keys of these two are roots. A tree lists its tensors in the order of the graph.
  std::map<std::string, Lines> trees_;
  std::map<std::string, std::vector<const FlowNode*>> readers_;
  std::map<std::string, Place> places_;  // The keys are the model's own tensors.
  std::set<std::string> taken_;
  std::multiset<float> original_scales_;
  std::set<std::string> requantized_ = requantized_tensors(original_);
};

}  // namespace

// A DequantizeLinear's output is four times as large as its input, and follows from it exactly.
// The NCHWc operators keep their tensors in blocks of channels, until a ReorderOutput.
Lines tensors_to_read(const Dataflow& optimized) {
  Lines names;
  std::set<std::string> blocked;
  const auto is_blocked = [&](const std::string& name) { return blocked.contains(name); };
  for (const FlowNode& node : optimized.nodes) {
    const bool has_blocks = node.type == "ReorderInput" ||
                            std::ranges::any_of(node.inputs, is_blocked) ||
                            (node.kind.empty() && node.type == "Conv");
    if (has_blocks && node.type != "ReorderOutput") {
      blocked.insert(node.outputs.begin(), node.outputs.end());
    } else if (node.type != "DequantizeLinear") {
      names.insert(names.end(), node.outputs.begin(), node.outputs.end());
    }
  }
  return names;
}

std::unique_ptr<Recording> optimized_recording(const Dataflow& original, const Dataflow& optimized,
                                               std::map<std::string, std::filesystem::path> files) {
  return std::make_unique<OptimizedRecording>(original, optimized, std::move(files));
}

}  // namespace quantcheck
