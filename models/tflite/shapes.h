// Holds the shapes of one TFLite graph's tensors. A file stores 1 for each size that it leaves
// open, and marks that size in `shape_signature`. Such sizes are followed from the graph's inputs.
#pragma once

#include "models/tflite/file.h"

namespace quantcheck {

class TensorShapes {
 public:
  // `number` is the graph's index. In every graph but the first, each tensor's name starts with it.
  TensorShapes(TfliteFile& file, size_t number);

  void follow(const Shapes& given, Fit& fit);

  std::vector<ModelInput> inputs() const;
  const std::optional<Shape>& stated_shape(size_t tensor) const { return stated_[tensor].shape; }
  bool has_tensor(const std::string& name) const { return indices_.contains(name); }

  struct Entry {
    std::string name;  // The name is unique in the model.
    std::optional<Shape> shape;
    std::optional<Shape> values;  // Only a short list of integers, such as a shape, has values.
  };
  // Returns an empty entry for an operand that is left out.
  const Entry& operand(const flatbuffers::Vector<int32_t>* indices, size_t position) const;

 private:
  const TfliteFile& file_;
  const fb::Graph& graph_;
  std::vector<Entry> stated_;
  std::vector<Entry> entries_;
  std::map<std::string, size_t> indices_;
};

// Returns one operator's results, with their values if those follow from shapes. Throws Misfit if
// the shapes clash, and another Error if a shape cannot be worked out.
std::vector<TensorShapes::Entry> apply_rule(const TensorShapes& shapes, const fb::Operator& op,
                                            int32_t code);

}  // namespace quantcheck
