// The shapes of one TFLite graph's tensors. A file stores 1 for each size that it leaves open, and
// marks it in `shape_signature`, so those are followed from the graph's inputs.
#pragma once

#include "models/tflite/file.h"

namespace quantcheck {

class TensorShapes {
 public:
  // `number` is the graph's. Past the first, it begins each name.
  TensorShapes(TfliteFile& file, size_t number);

  void follow(const Shapes& given, Fit& fit);

  std::vector<ModelInput> inputs() const;
  bool has_tensor(const std::string& name) const { return indices_.contains(name); }

  struct Entry {
    std::string name;  // Unique in the model.
    std::optional<Shape> shape;
    std::optional<Shape> values;  // Of a short list of integers, such as a shape.
  };
  // An empty one for an operand that is left out.
  const Entry& operand(const flatbuffers::Vector<int32_t>* indices, size_t position) const;

 private:
  const TfliteFile& file_;
  const fb::Graph& graph_;
  std::vector<Entry> stated_;
  std::vector<Entry> entries_;
  std::map<std::string, size_t> indices_;
};

// One operator's results, with the values of the first if they follow from shapes. Throws Misfit,
// or another Error where a shape cannot be worked out.
std::vector<TensorShapes::Entry> apply_rule(const TensorShapes& shapes, const fb::Operator& op,
                                            int32_t code);

}  // namespace quantcheck
