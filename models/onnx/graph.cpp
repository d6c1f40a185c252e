#include "models/onnx/graph.h"

#include <algorithm>

#include "oracle/validate.h"

namespace quantcheck::onnx_file {
namespace {

const std::string kNoName;

// These are in the order of DType. require_plain_codes() keeps its later types from the writer.
constexpr int32_t kTypeCodes[] = {kUint8,   kInt8,     kInt32, kFloat, kInt16, kInt64,
                                  kFloat16, kBfloat16, kUint4, kInt4,  kUint2, kInt2};
static_assert(std::size(kTypeCodes) == static_cast<size_t>(DType::s2) + 1);

template <class T>
const T& find_or_empty(const std::map<std::string, T>& map, const std::string& key) {
  static const T empty;
  const auto found = map.find(key);
  return found == map.end() ? empty : found->second;
}

int64_t entry(const Node& node, const std::string& key, size_t count, size_t i, int64_t otherwise) {
  const Shape& list = node.list(key);
  require(list.empty() || list.size() == count, "{} has {} entries, not {}", key, list.size(),
          count);
  return list.empty() ? otherwise : list[i];
}

void fit_transposed(Axis& axis, int64_t output, bool odd_pad_last) {
  require<Misfit>(output >= 1 && output <= kMaxElements, "an output size is {}", output);
  const int64_t total = std::max<int64_t>(
      (axis.size - 1) * axis.stride + axis.output_padding + axis.kernel_span() - output, 0);
  axis.pad_begin = odd_pad_last ? total / 2 : total - total / 2;
  pad_to_output(axis, axis.size, axis.kernel, output);
}

}  // namespace

int32_t code_of(DType type) { return kTypeCodes[static_cast<size_t>(type)]; }

std::optional<DType> dtype_of(int32_t code) {
  const int32_t* found = std::ranges::find(kTypeCodes, code);
  if (found == std::end(kTypeCodes)) return std::nullopt;
  return static_cast<DType>(found - kTypeCodes);
}

std::string type_name(int32_t code) {
  constexpr std::string_view kNames[] = {
      "of unknown type", "float32",    "uint8",    "int8",    "uint16",  "int16",  "int32",
      "int64",           "text",       "bool",     "float16", "float64", "uint32", "uint64",
      "complex64",       "complex128", "bfloat16", "float8",  "float8",  "float8", "float8",
      "uint4",           "int4",       "float4",   "float8",  "uint2",   "int2"};
  return code >= 0 && code < std::ssize(kNames) ? std::string(kNames[code])
                                                : fmt::format("of type {}", code);
}

size_t element_size(int32_t code) {
  if (const std::optional<DType> type = dtype_of(code)) return size_of(*type);
  if (code == kBool) return 1;
  return code == kDouble ? 8 : 0;
}

double Constant::operator[](size_t index) const {
  if (type == kDouble) return stored_as<double>(bytes.data(), index);
  return element_of(dtype_of(type).value_or(DType::u8), bytes.data(), index);
}

const std::string& Node::input(size_t index) const {
  return index < inputs.size() ? inputs[index] : kNoName;
}

const std::string& Node::output() const { return outputs.empty() ? kNoName : outputs[0]; }

int64_t Node::integer(const std::string& key, int64_t otherwise) const {
  return integers.contains(key) ? integers.at(key) : otherwise;
}

float Node::real(const std::string& key, float otherwise) const {
  return floats.contains(key) ? floats.at(key) : otherwise;
}

const Shape& Node::list(const std::string& key) const { return find_or_empty(lists, key); }

std::string Node::text(const std::string& key, const std::string& otherwise) const {
  return find_or_empty(texts, key).empty() ? otherwise : texts.at(key);
}

const Constant* Graph::constant(const std::string& name) const {
  const auto found = constants.find(name);
  return found == constants.end() || name.empty() ? nullptr : &found->second;
}

const Value& Graph::value(const std::string& name) const { return find_or_empty(values, name); }

std::string kind_of(const Node& node) {
  static const std::map<std::string, std::string> kinds{{"ConvInteger", "Conv"},
                                                        {"DynamicQuantizeMatMul", "MatMul"},
                                                        {"FusedConv", "Conv"},
                                                        {"FusedGemm", "Gemm"},
                                                        {"FusedMatMul", "MatMul"},
                                                        {"MatMulInteger", "MatMul"},
                                                        {"MatMulIntegerToFloat", "MatMul"},
                                                        {"MatMulNBits", "MatMul"},
                                                        {"NhwcMaxPool", "MaxPool"},
                                                        {"QGemm", "Gemm"}};
  if (!node.domain.empty() && node.domain != "ai.onnx" && node.domain != kMicrosoft) return "";
  if (node.type.starts_with("QLinear")) return node.type.substr(std::string_view("QLinear").size());
  const auto found = kinds.find(node.type);
  return found == kinds.end() ? node.type : found->second;
}

// A quantized operator puts a scale and a zero point after each operand.
std::vector<std::string> operands_of(const Node& node) {
  const std::string kind = kind_of(node);
  if (node.type == kind) return node.inputs;
  if (kind == "Concat") {
    std::vector<std::string> names;
    for (size_t i = 2; i < node.inputs.size(); i += 3) names.push_back(node.inputs[i]);
    return names;
  }
  if (kind == "Where") return {node.input(0), node.input(1), node.input(4)};
  constexpr std::string_view kBinary[] = {"Add", "Conv", "ConvTranspose", "Gemm", "MatMul", "Mul"};
  if (!is_in(kBinary, kind)) return {node.input(0)};
  return {node.input(0), node.input(node.type.starts_with('Q') ? 3 : 1)};
}

Form::Padding padding_of(const Node& node) {
  const std::string mode = node.text("auto_pad", "NOTSET");
  require(is_in(kAutoPads, mode), "auto_pad is '{}'", safe_text(mode));
  return static_cast<Form::Padding>(std::ranges::find(kAutoPads, mode) - kAutoPads);
}

bool is_channels_last(const Node& node) {
  return node.type == "NhwcMaxPool" || node.integer("channels_last", 0) != 0;
}

std::vector<Axis> axes_of(const Node& node, const Shape& sizes, const Shape& kernel) {
  const size_t rank = sizes.size();
  require<Misfit>(kernel.size() == rank, "the input has {} spatial axes and the kernel {}", rank,
                  kernel.size());
  const Form::Padding padding = padding_of(node);
  const bool is_upper = padding == Form::Padding::same_upper;
  const bool is_same = is_upper || padding == Form::Padding::same_lower;
  const bool transposed = kind_of(node) == "ConvTranspose";
  std::vector<Axis> axes;
  for (size_t i = 0; i < rank; ++i) {
    Axis axis{{entry(node, "strides", rank, i, 1), entry(node, "dilations", rank, i, 1)},
              sizes[i],
              kernel[i]};
    require<Misfit>(
        std::min(axis.size, axis.kernel) >= 1 && std::max(axis.size, axis.kernel) <= kMaxElements,
        "a spatial axis has size {} and kernel {}", axis.size, axis.kernel);
    if (padding == Form::Padding::explicit_pads) {
      axis.pad_begin = entry(node, "pads", 2 * rank, i, 0);
      axis.pad_end = entry(node, "pads", 2 * rank, rank + i, 0);
    }
    if (transposed) axis.output_padding = entry(node, "output_padding", rank, i, 0);
    require_window(axis);
    if (const Shape& stated = node.list("output_shape"); transposed && stated.size() >= rank) {
      fit_transposed(axis, stated[stated.size() - rank + i], is_upper);
    } else if (transposed && is_same) {
      fit_transposed(axis, axis.size * axis.stride, is_upper);
    } else if (is_same) {
      pad_to_same(axis, axis.size, axis.kernel, padding);
    }
    axes.push_back(axis);
  }
  return axes;
}

}  // namespace quantcheck::onnx_file
