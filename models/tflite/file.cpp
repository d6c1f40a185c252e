#include "models/tflite/file.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace quantcheck {
namespace {

int32_t zero_point_at(const fb::Parameters& parameters, size_t index) {
  const auto value = stored_as<int64_t>(parameters.zero_point()->Data(), index);
  require(value >= INT32_MIN && value <= INT32_MAX, "a zero point is {}", value);
  return static_cast<int32_t>(value);
}

void require_scale(const fb::Tensor& tensor, std::string_view role) {
  const fb::Parameters* parameters = tensor.parameters();
  require<Unsupported>(parameters != nullptr && length_of(parameters->scale()) > 0 &&
                           parameters->details_type() == fb::Details::NONE,
                       "the {} tensor has no scale, or a custom quantization", role);
}

}  // namespace

DType dtype_of(const fb::Tensor& tensor, std::string_view role, bool (*is_allowed)(DType)) {
  for (const auto& [ours, stored] : kStoredTypes) {
    if (stored == tensor.type() && is_allowed(ours)) return ours;
  }
  throw Unsupported(fmt::format("the {} tensor is {}", role, type_name(tensor.type())));
}

std::string type_name(fb::Type type) {
  const std::string name = lower_case(fb::EnumNameType(type));
  return name.empty() ? fmt::format("of type {}", static_cast<int>(type)) : name;
}

std::string text_of(const flatbuffers::String* text) {
  return text == nullptr ? "" : safe_text({text->c_str(), text->size()});
}

TfliteFile::TfliteFile(std::string_view bytes)
    : aligned_(bytes.size() / sizeof(uint64_t) + 1), size_(bytes.size()), budget_(bytes.size()) {
  require(size_ < FLATBUFFERS_MAX_BUFFER_SIZE, "the TFLite model is larger than 2 GiB");
  std::memcpy(aligned_.data(), bytes.data(), size_);
  flatbuffers::Verifier verifier(start(), size_);
  require(fb::VerifyModelBuffer(verifier),
          "the TFLite model is truncated or damaged: FlatBuffers' verifier refuses it");
  require(model().version() == 3, "the TFLite model has schema version {}, not 3",
          model().version());
  require(length_of(model().graphs()) > 0, "the TFLite model has no graph");
  for (size_t i = 0; i < length_of(model().buffers()); ++i) {
    const fb::Buffer& buffer = *model().buffers()->Get(i);
    require(buffer.offset() <= 1 ||
                (buffer.offset() <= size_ && buffer.size() <= size_ - buffer.offset()),
            "the TFLite model is truncated: buffer {} lies past its end", i);
  }
}

const fb::OperatorCode& TfliteFile::entry_of(const fb::Operator& op) const {
  require(op.code_index() < length_of(model().codes()),
          "the TFLite model is damaged: an operator has code {} of {}", op.code_index(),
          length_of(model().codes()));
  return *model().codes()->Get(op.code_index());
}

int32_t TfliteFile::code_of(const fb::Operator& op) const {
  return std::max<int32_t>(entry_of(op).short_code(), entry_of(op).code());
}

const fb::Tensor* TfliteFile::operand(const fb::Graph& graph,
                                      const flatbuffers::Vector<int32_t>* indices,
                                      size_t position) {
  if (position >= length_of(indices) || indices->Get(position) == -1) return nullptr;
  const int32_t index = indices->Get(position);
  require(index >= 0 && static_cast<size_t>(index) < length_of(graph.tensors()),
          "the TFLite model is damaged: an operator uses tensor {} of {}", index,
          length_of(graph.tensors()));
  return graph.tensors()->Get(index);
}

Shape TfliteFile::shape_of(const fb::Tensor& tensor) {
  require<Unsupported>(length_of(tensor.shape()) <= kMaxModelRank, "a tensor has {} dimensions",
                       length_of(tensor.shape()));
  Shape shape;
  for (size_t i = 0; i < length_of(tensor.shape()); ++i) {
    shape.push_back(tensor.shape()->Get(i));
    require(shape.back() >= 0, "a tensor has an extent of {}", shape.back());
  }
  return shape;
}

Quantization TfliteFile::quantization_of(const fb::Tensor& tensor, std::string_view role) {
  const DType type = dtype_of(tensor, role, is_quantized);
  require_scale(tensor, role);
  const fb::Parameters& parameters = *tensor.parameters();
  require<Unsupported>(parameters.scale()->size() == 1, "the {} has a scale per channel", role);
  return checked_quantization(
      type, parameters.scale()->Get(0),
      length_of(parameters.zero_point()) > 0 ? zero_point_at(parameters, 0) : 0);
}

std::vector<float> TfliteFile::scales_of(const fb::Tensor& tensor) {
  if (tensor.parameters() == nullptr || tensor.parameters()->scale() == nullptr) return {};
  const flatbuffers::Vector<float>& scales = *tensor.parameters()->scale();
  budget_.spend(scales.size());
  return {scales.data(), scales.data() + scales.size()};
}

std::vector<int32_t> TfliteFile::zero_points_of(const fb::Tensor& tensor) {
  const fb::Parameters* parameters = tensor.parameters();
  if (parameters == nullptr || length_of(parameters->zero_point()) == 0) return {0};
  budget_.spend(parameters->zero_point()->size());
  std::vector<int32_t> values(parameters->zero_point()->size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = zero_point_at(*parameters, i);
  return values;
}

std::string_view TfliteFile::data_of(const fb::Tensor& tensor) const {
  require(tensor.buffer() < length_of(model().buffers()), "a tensor uses buffer {} of {}",
          tensor.buffer(), length_of(model().buffers()));
  const fb::Buffer& buffer = *model().buffers()->Get(tensor.buffer());
  if (buffer.offset() > 1)
    return {reinterpret_cast<const char*>(aligned_.data()) + buffer.offset(), buffer.size()};
  if (buffer.data() == nullptr) return {};
  return {reinterpret_cast<const char*>(buffer.data()->data()), buffer.data()->size()};
}

template <class T>
std::vector<T> TfliteFile::values_of(const fb::Tensor& tensor, DType type, std::string_view role) {
  std::string_view bytes = data_of(tensor);
  require<Unsupported>(!bytes.empty(), "the {} tensor is computed at run time", role);
  require<Unsupported>(tensor.sparsity() == nullptr, "the {} tensor is sparse", role);
  const size_t count = checked_count(shape_of(tensor));
  require(bytes.size() == packed_size(type, count), "the {} tensor has {} bytes for {} values",
          role, bytes.size(), count);
  budget_.spend(static_cast<int64_t>(count));
  const std::string unpacked = bits_of(type) < 8 ? unpack_codes(type, bytes, count) : "";
  if (!unpacked.empty()) bytes = unpacked;
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<T>(element_of(type, bytes.data(), i));
  return values;
}

Bias TfliteFile::bias_of(const fb::Tensor& tensor) {
  const DType type = dtype_of(tensor, "bias", [](DType given) { return bits_of(given) >= 32; });
  Bias bias{type, values_of<double>(tensor, type, "bias")};
  for (const double value : bias.data)
    require<Unsupported>(type != DType::s64 || std::abs(value) < 0x1p53,
                         "the bias is above the limit of 2^53");
  return bias;
}

std::vector<int32_t> TfliteFile::codes_of(const fb::Tensor& tensor, DType type) {
  return is_constant(tensor) ? values_of<int32_t>(tensor, type, "input") : std::vector<int32_t>();
}

std::vector<double> TfliteFile::numbers_of(const fb::Tensor& constant, DType type) {
  return values_of<double>(constant, type, "input");
}

std::optional<Shape> TfliteFile::short_list_of(const fb::Tensor& tensor) const {
  if (tensor.type() != fb::Type::INT32 || tensor.buffer() >= length_of(model().buffers()))
    return std::nullopt;
  const std::string_view bytes = data_of(tensor);
  Shape values(bytes.size() <= 8 * kMaxModelRank ? bytes.size() / sizeof(int32_t) : 0);
  for (size_t i = 0; i < values.size(); ++i) values[i] = stored_as<int32_t>(bytes.data(), i);
  return values.empty() ? std::nullopt : std::optional(values);
}

StoredWeights TfliteFile::weights_of(const fb::Graph& graph, const fb::Tensor& tensor) {
  const DType type = dtype_of(tensor, "weight", is_weight_type);
  const fb::Blocks* blocks =
      tensor.parameters() == nullptr ? nullptr : tensor.parameters()->details_as_Blocks();
  if (blocks == nullptr) require_scale(tensor, "weight");
  StoredWeights weights{type, shape_of(tensor), values_of<int32_t>(tensor, type, "weight")};
  if (blocks == nullptr) {
    weights.scale = scales_of(tensor);
    weights.zero_point = zero_points_of(tensor);
    weights.axis = tensor.parameters()->axis();
    return weights;
  }
  // LiteRT's kernel reads no zero points for blocks, so nothing says what they would mean.
  require<Unsupported>(blocks->zero_points() < 0, "its blocks have zero points");
  require(blocks->size() > 0, "the block size is {}", blocks->size());
  require<Unsupported>(
      weights.shape.size() == 2 && weights.shape[1] % blocks->size() == 0 &&
          weights.shape[1] * bits_of(type) % 8 == 0,
      "the weights {} are no matrix with rows of whole bytes and whole blocks of {}",
      to_string(weights.shape), blocks->size());
  require(
      blocks->scales() >= 0 && static_cast<size_t>(blocks->scales()) < length_of(graph.tensors()),
      "the weights' scales are tensor {} of {}", blocks->scales(), length_of(graph.tensors()));
  const fb::Tensor& scales = *graph.tensors()->Get(blocks->scales());
  weights.scale_type = dtype_of(scales, "weight scale", is_float);
  weights.scale = values_of<float>(scales, weights.scale_type, "weight scale");
  weights.axis = 1;
  weights.block = blocks->size();
  return weights;
}

}  // namespace quantcheck
