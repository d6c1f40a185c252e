// A GGUF file holds a header, a list of metadata, a list of tensors, and then the tensors' data. It
// has no graph, so each quantized matrix becomes the weights of an FC with a float input, which is
// quantized as ggml's mul_mat does it.
//
// A model repeats a few types and shapes in all of its layers, and a kernel treats every output
// channel alike. So the reader takes only the first matrix of each type and shape, and only its
// first rows. The model's note says what was left out.
#include "models/gguf/reader.h"

#include <quantcheck/encodings.h>

#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "models/reading.h"
#include "oracle/formats/encoding.h"

namespace quantcheck {
namespace {

constexpr int64_t kMostWeightsOfLayer = 1 << 20;
constexpr int64_t kMostWeightsOfModel = 64 * kMostWeightsOfLayer;
// Kernels that repack their weights take tiles of up to this many output channels.
constexpr int64_t kChannelTile = 16;
// ggml's repacked kernels multiply four rows at once, and have other code for the rest.
constexpr int64_t kInputRows = 5;

// Reads the header's little-endian values in order.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : bytes_(bytes) {}

  std::string_view take(uint64_t count, uint64_t size = 1) {
    require(count <= (bytes_.size() - place_) / size, "the file ends inside its header");
    place_ += count * size;
    return bytes_.substr(place_ - count * size, count * size);
  }
  template <class Number>
  Number number() {
    return stored_as<Number>(take(sizeof(Number)).data(), 0);
  }
  std::string_view text() { return take(number<uint64_t>()); }
  size_t place() const { return place_; }

 private:
  std::string_view bytes_;
  size_t place_ = 0;
};

constexpr uint32_t kGgufUint16 = 2;
constexpr uint32_t kGgufUint32 = 4;
constexpr uint32_t kGgufString = 8;
constexpr uint32_t kGgufArray = 9;

void skip_values(Cursor& cursor, uint32_t type, uint64_t count, int nesting = 0) {
  constexpr uint64_t kSizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  require(type < std::size(kSizes), "its metadata has a value of the unknown type {}", type);
  require(nesting < 8, "its metadata is nested too deeply");
  if (kSizes[type] > 0) cursor.take(count, kSizes[type]);
  for (; type == kGgufString && count > 0; --count) cursor.text();
  for (; type == kGgufArray && count > 0; --count) {
    const auto inner = cursor.number<uint32_t>();
    skip_values(cursor, inner, cursor.number<uint64_t>(), nesting + 1);
  }
}

struct GgufTensor {
  std::string_view name;
  Shape shape;  // The depth comes last.
  uint32_t type = 0;
  uint64_t offset = 0;
};

struct GgufFile {
  std::vector<GgufTensor> tensors;
  std::string_view data;
  int parts = 1;  // The model is split into this many files.
};

GgufTensor read_gguf_tensor(Cursor& cursor) {
  GgufTensor tensor{cursor.text()};
  const auto rank = cursor.number<uint32_t>();
  require(rank <= 4, "the tensor {} has {} dimensions", safe_text(tensor.name), rank);
  for (uint32_t i = 0; i < rank; ++i) {
    tensor.shape.insert(tensor.shape.begin(), cursor.number<int64_t>());
    require(tensor.shape.front() >= 0, "the tensor {} has a negative size", safe_text(tensor.name));
  }
  tensor.type = cursor.number<uint32_t>();
  tensor.offset = cursor.number<uint64_t>();
  return tensor;
}

GgufFile read_gguf_header(std::string_view bytes) {
  Cursor cursor(bytes);
  cursor.take(4);
  const auto version = cursor.number<uint32_t>();
  require(version % (1 << 24) != 0 || version == 0, "this GGUF file is big-endian");
  require(version == 2 || version == 3, "it has GGUF version {}, and quantcheck reads 2 and 3",
          version);
  const auto tensors = cursor.number<uint64_t>();
  require(tensors <= kMaxOperators, "it has more than the limit of {} tensors", kMaxOperators);
  GgufFile file;
  uint64_t alignment = 32;
  for (auto left = cursor.number<uint64_t>(); left > 0; --left) {
    const std::string_view key = cursor.text();
    const auto type = cursor.number<uint32_t>();
    if (key == "general.alignment" && type == kGgufUint32) {
      alignment = cursor.number<uint32_t>();
    } else if (key == "split.count" && type == kGgufUint16) {
      file.parts = cursor.number<uint16_t>();
    } else {
      skip_values(cursor, type, 1);
    }
  }
  require(std::has_single_bit(alignment), "general.alignment is {}, which is not a power of two",
          alignment);
  while (file.tensors.size() < tensors) file.tensors.push_back(read_gguf_tensor(cursor));
  file.data = bytes.substr(
      std::min((cursor.place() + alignment - 1) / alignment * alignment, bytes.size()));
  return file;
}

const qc_encoding* gguf_encoding(uint32_t type) {
  for (size_t i = 0; const qc_encoding* encoding = qc_encoding_at(i); ++i) {
    if (encoding->bytes > 0 && encoding->input != nullptr &&
        encoding->ggml_type == static_cast<int64_t>(type))
      return encoding;
  }
  return nullptr;
}

// A GgufType stores `values` values in `bytes` bytes.
struct GgufType {
  std::string name;
  uint64_t values;
  uint64_t bytes;
};

GgufType gguf_type(uint32_t type) {
  static const std::map<uint32_t, GgufType> kOthers = {
      {0, {"f32", 1, 4}},         {1, {"f16", 1, 2}},         {9, {"q8_1", 32, 36}},
      {15, {"q8_K", 256, 292}},   {16, {"iq2_xxs", 256, 66}}, {17, {"iq2_xs", 256, 74}},
      {18, {"iq3_xxs", 256, 98}}, {19, {"iq1_s", 256, 50}},   {21, {"iq3_s", 256, 110}},
      {22, {"iq2_s", 256, 82}},   {24, {"i8", 1, 1}},         {25, {"i16", 1, 2}},
      {26, {"i32", 1, 4}},        {27, {"i64", 1, 8}},        {28, {"f64", 1, 8}},
      {29, {"iq1_m", 256, 56}},   {30, {"bf16", 1, 2}},       {34, {"tq1_0", 256, 54}},
      {41, {"q1_0", 128, 18}}};
  if (const qc_encoding* e = gguf_encoding(type))
    return {e->name, static_cast<uint64_t>(e->superblock), static_cast<uint64_t>(e->bytes)};
  // A type of a later ggml has at least one bit for each value.
  return kOthers.contains(type) ? kOthers.at(type)
                                : GgufType{fmt::format("ggml type {}", type), 8, 1};
}

// A download that was cut short must not pass, even if the rows that are taken are all there.
void require_in_file(const GgufTensor& tensor, const GgufType& type, std::string_view data) {
  const auto count = static_cast<uint64_t>(element_count(tensor.shape));
  const uint64_t room = tensor.offset <= data.size() ? data.size() - tensor.offset : 0;
  require(count / type.values <= room / type.bytes,
          "the file ends before the data of {} does; was its download cut short?",
          safe_text(tensor.name));
}

void require_finite(const std::vector<float>& values, std::string_view what, int64_t blocks) {
  const int64_t i =
      std::ranges::find_if_not(values, [](float v) { return std::isfinite(v); }) - values.begin();
  require(i == std::ssize(values), "the {} of block {} in row {} is not a finite number", what,
          i % blocks, i / blocks);
}

Layer gguf_layer(const GgufTensor& tensor, std::string_view data, int64_t& weights_left) {
  const qc_encoding* entry = gguf_encoding(tensor.type);
  require<Unsupported>(entry != nullptr, "quantcheck has no encoding for this type");
  const int64_t depth = tensor.shape.back();
  const int64_t rows = tensor.shape[tensor.shape.size() - 2];
  require(depth % entry->superblock == 0, "its depth of {} is not a multiple of {}", depth,
          entry->superblock);
  require<Unsupported>(depth <= kMostWeightsOfLayer, "its depth is above the limit of {}",
                       kMostWeightsOfLayer);
  int64_t kept = std::min(rows, kMostWeightsOfLayer / depth);
  // The rows keep their remainder, by which a kernel chooses its tiles.
  if (kept >= kChannelTile) kept -= (kept - rows % kChannelTile) % kChannelTile;
  require<Unsupported>(kept * depth <= weights_left,
                       "the layers before it have reached the limit of {} weights",
                       kMostWeightsOfModel);
  weights_left -= kept * depth;

  const Encoding encoding = from_name<Encoding>(entry->name).value();
  Layer layer{.inputs = {"input"}, .output = safe_text(tensor.name)};
  Case& test = layer.test;
  test.op = Op::fully_connected;
  test.inputs = {{.dtype = DType::f32, .shape = {kInputRows, depth}}};
  test.weights = decode_matrix(encoding, {kept, depth},
                               reinterpret_cast<const uint8_t*>(data.data()) + tensor.offset);
  require_finite(test.weights.scale, "scale", test.weights.blocks_per_row());
  require_finite(test.weights.offset, "offset", test.weights.blocks_per_row());
  test.output = {DType::f32, std::nullopt};
  const bool has_f16_steps = info_of(info_of(encoding).input).stored_scales == DType::f16;
  test.quantizer = has_f16_steps ? Quantizer::block_symmetric_f16 : Quantizer::block_symmetric;
  if (const int64_t all = element_count(tensor.shape) / depth; kept < all)
    layer.assumptions.push_back(
        fmt::format("only the first {} of its {} rows are taken", kept, all));
  return layer;
}

}  // namespace

QuantizedModel read_gguf(std::string_view bytes, const Shapes& shapes) {
  require(shapes.empty(), "--shape does not apply, since a GGUF file has no inputs");
  const GgufFile file = read_gguf_header(bytes);
  QuantizedModel model{.format = "GGUF"};
  std::set<std::pair<uint32_t, Shape>> seen;
  int64_t weights_left = kMostWeightsOfModel;
  size_t repeats = 0;
  size_t others = 0;
  for (const GgufTensor& tensor : file.tensors) {
    const GgufType type = gguf_type(tensor.type);
    require_in_file(tensor, type, file.data);
    if (type.values == 1 || tensor.shape.size() < 2 || element_count(tensor.shape) == 0) {
      ++others;
    } else if (!seen.emplace(tensor.type, tensor.shape).second) {
      ++repeats;
    } else {
      add_layers(
          {.name = safe_text(tensor.name),
           .type = type.name,
           .kind = "MatMul",
           .number_format = type.name},
          {}, [&] { return std::vector{gguf_layer(tensor, file.data, weights_left)}; }, model);
    }
  }
  const std::string part =
      file.parts > 1
          ? fmt::format(". The file is one of a model's {} parts, and the others are not read",
                        file.parts)
          : "";
  require(!seen.empty(), "none of its {} tensors is a quantized matrix{}", file.tensors.size(),
          part);
  const auto is_cut = [](const ModelNode* op) { return !op->layer->assumptions.empty(); };
  model.sizes_note = fmt::format(
      "of {} tensors, {} are the first of their type and shape. Left out: {} that repeat one of "
      "those, {} that are not quantized matrices, and the later rows of {} that are stacks or have "
      "over {} "
      "weights{}",
      file.tensors.size(), seen.size(), repeats, others,
      std::ranges::count_if(model.layers(), is_cut), kMostWeightsOfLayer, part);
  return model;
}

}  // namespace quantcheck
