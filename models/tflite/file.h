// A verified TFLite file, and its tensors with every index and size checked.
#pragma once

#include <tflite_schema.h>

#include "models/reading.h"

namespace quantcheck {

namespace fb = tflite_file;

template <class T>
size_t length_of(const flatbuffers::Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

std::string text_of(const flatbuffers::String* text);
std::string type_name(fb::Type type);
fb::Type stored_type(DType type);
// Throws Unsupported, unless the tensor has an allowed type.
DType dtype_of(const fb::Tensor& tensor, std::string_view role, bool (*is_allowed)(DType));

class TfliteFile {
 public:
  explicit TfliteFile(std::string_view bytes);

  const fb::Model& model() const { return *fb::GetModel(aligned_.data()); }
  Allowance& budget() { return budget_; }

  const fb::OperatorCode& entry_of(const fb::Operator& op) const;
  int32_t code_of(const fb::Operator& op) const;

  // Null for an operand that is left out.
  static const fb::Tensor* operand(const fb::Graph& graph,
                                   const flatbuffers::Vector<int32_t>* indices, size_t position);
  static Shape shape_of(const fb::Tensor& tensor);  // Of a constant.
  // Of an activation; throws unless it is 8-bit or int16, with one scale.
  static Quantization quantization_of(const fb::Tensor& tensor, std::string_view role);

  std::vector<float> scales_of(const fb::Tensor& tensor);
  std::vector<int32_t> zero_points_of(const fb::Tensor& tensor);
  Bias bias_of(const fb::Tensor& tensor);
  // The values of a constant of a few int32, such as a shape or pads.
  std::optional<Shape> short_list_of(const fb::Tensor& tensor) const;
  StoredWeights weights_of(const fb::Graph& graph, const fb::Tensor& tensor);

 private:
  std::string_view data_of(const fb::Tensor& tensor) const;
  template <class T>
  std::vector<T> values_of(const fb::Tensor& tensor, DType type, std::string_view role);

  std::vector<uint64_t> aligned_;
  size_t size_;
  Allowance budget_;
};

}  // namespace quantcheck
