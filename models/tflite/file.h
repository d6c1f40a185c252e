// Gives access to a verified TFLite file. Every index and size in it is checked before it is used.
#pragma once

#include <tflite_schema.h>

#include "models/reading.h"

namespace quantcheck {

namespace fb = tflite_file;

inline constexpr std::pair<DType, fb::Type> kStoredTypes[] = {
    {DType::u8, fb::Type::UINT8},    {DType::s8, fb::Type::INT8},
    {DType::s32, fb::Type::INT32},   {DType::f32, fb::Type::FLOAT32},
    {DType::s16, fb::Type::INT16},   {DType::s64, fb::Type::INT64},
    {DType::f16, fb::Type::FLOAT16}, {DType::bf16, fb::Type::BFLOAT16},
    {DType::u4, fb::Type::UINT4},    {DType::s4, fb::Type::INT4},
    {DType::s2, fb::Type::INT2}};

template <class T>
size_t length_of(const flatbuffers::Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

std::string text_of(const flatbuffers::String* text);
std::string type_name(fb::Type type);
// Throws Unsupported, unless the tensor has an allowed type.
DType dtype_of(const fb::Tensor& tensor, std::string_view role, bool (*is_allowed)(DType));

class TfliteFile {
 public:
  explicit TfliteFile(std::string_view bytes);

  const fb::Model& model() const { return *fb::GetModel(aligned_.data()); }
  const uint8_t* start() const { return reinterpret_cast<const uint8_t*>(aligned_.data()); }
  Allowance& budget() { return budget_; }

  const fb::OperatorCode& entry_of(const fb::Operator& op) const;
  int32_t code_of(const fb::Operator& op) const;

  // Returns null for an operand that is left out.
  static const fb::Tensor* operand(const fb::Graph& graph,
                                   const flatbuffers::Vector<int32_t>* indices, size_t position);
  static Shape shape_of(const fb::Tensor& tensor);  // The tensor must be a constant.
  // Returns an activation's parameters. Throws unless it is 8-bit or int16, with one scale.
  static Quantization quantization_of(const fb::Tensor& tensor, std::string_view role);

  std::vector<float> scales_of(const fb::Tensor& tensor);
  std::vector<int32_t> zero_points_of(const fb::Tensor& tensor);
  // Returns the integers of a constant of this type, or nothing if the tensor is no constant.
  std::vector<int32_t> codes_of(const fb::Tensor& tensor, DType type);
  std::vector<double> numbers_of(const fb::Tensor& constant, DType type);
  bool is_constant(const fb::Tensor& tensor) const { return !data_of(tensor).empty(); }
  Bias bias_of(const fb::Tensor& tensor);
  // Returns the values of a constant that is a few int32, such as a shape or pads.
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
