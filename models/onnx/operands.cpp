#include "models/onnx/operands.h"

#include <cmath>

#include "oracle/formats/parameters.h"

namespace quantcheck::onnx_file {

ModelNode operator_of(const Node& node) {
  return {safe_text(node.name.empty() ? node.output() : node.name), safe_text(node.type),
          safe_text(kind_of(node))};
}

bool has_own_parameters(const Node& node) {
  return !kind_of(node).empty() && (node.type.starts_with("QLinear") || node.type == "QGemm");
}

std::vector<Operand> own_inputs(const Node& node) {
  if (node.type != "QLinearConcat") return {operand_at(node, node.type == "QLinearWhere" ? 1 : 0)};
  std::vector<Operand> inputs;
  for (size_t i = 2; i < node.inputs.size(); i += 3) inputs.push_back(operand_at(node, i));
  return inputs;
}

Operand own_output(const Node& node) {
  const std::string kind = kind_of(node);
  size_t scale = kind == "Add" || kind == "Mul" || kind == "Conv" || kind == "ConvTranspose" ||
                         kind == "MatMul"
                     ? 6
                     : 3;
  if (kind == "Gemm" || kind == "Where") scale = 7;
  if (kind == "Concat") scale = 0;
  return {node.output(), node.input(scale), node.input(scale + 1)};
}

Operands::Operands(const Graph& whole) : graph(whole), budget(whole.file_bytes) {
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) uses_[name] = {&node, uses_[name].second + 1};
    if (node.output().empty()) continue;
    consumers_.try_emplace({node.input(0), node.type}, &node);
    producers_[node.output()] = &node;
    const bool keeps_type = graph.value(node.input(0)).type == node.integer("to", -1);
    if (node.type == "Identity" || (node.type == "Cast" && keeps_type)) {
      const std::string* origin = &source(node.input(0));
      sources_[node.output()] = origin;
    }
  }
  for (const std::string& name : graph.outputs) ++uses_[name].second;
}

const std::string& Operands::source(const std::string& name) const {
  const auto found = sources_.find(name);
  return found == sources_.end() ? name : *found->second;
}

const Node* Operands::producer(const std::string& name, std::string_view type) const {
  const auto found = producers_.find(source(name));
  return found != producers_.end() && found->second->type == type ? found->second : nullptr;
}

const Node* Operands::consumer(const std::string& name, std::string_view type) const {
  const auto found = consumers_.find({name, type});
  return found == consumers_.end() || name.empty() ? nullptr : found->second;
}

const Node* Operands::only_consumer(const std::string& name) const {
  const auto found = uses_.find(name);
  return found != uses_.end() && found->second.second == 1 ? found->second.first : nullptr;
}

std::optional<Operand> Operands::dequantized(const std::string& name) const {
  const Node* node = producer(name, "DequantizeLinear");
  if (node == nullptr) return std::nullopt;
  return Operand{node->input(0), node->input(1), node->input(2), node};
}

std::optional<Operand> Operands::quantized(const std::string& name) const {
  const Node* node = consumer(name, "QuantizeLinear");
  if (node == nullptr) return std::nullopt;
  return Operand{node->output(), node->input(1), node->input(2), node};
}

std::optional<std::string> Operands::untransposed(const std::string& name) const {
  const Node* node = producer(name, "Transpose");
  if (node == nullptr || node->list("perm").size() < 2) return std::nullopt;
  Shape order = node->list("perm");
  std::swap(order.back(), order[order.size() - 2]);
  return std::ranges::is_sorted(order) ? std::optional(node->input(0)) : std::nullopt;
}

Operand Operands::annotated(const std::string& tensor, const std::string& zero_point) const {
  const auto found = graph.annotations.find(tensor);
  return {tensor, found == graph.annotations.end() ? "" : found->second.scale, zero_point};
}

const Constant& Operands::required(const std::string& name, std::string_view role) const {
  const Constant* found = constant(name);
  require<Unsupported>(found != nullptr, "the {} tensor is not a constant of the model", role);
  require<Unsupported>(element_size(found->type) > 0, "the {} tensor is {}", role,
                       type_name(found->type));
  require<Unsupported>(found->size() > 0, "the {} tensor is empty", role);
  return *found;
}

DType Operands::type_of(const Operand& operand, std::string_view role,
                        bool (*is_allowed)(DType)) const {
  const Constant* zero_point = constant(operand.zero_point);
  const int32_t type = zero_point != nullptr ? zero_point->type : graph.value(operand.tensor).type;
  const DType found = dtype_of(type).value_or(DType::s64);
  require<Unsupported>(is_allowed(found), "the {} tensor is {}", role, type_name(type));
  return found;
}

Quantization Operands::quantization(const Operand& operand, std::string_view role) const {
  const DType type = type_of(operand, role, is_quantized);
  const auto number = [&](const std::string& name, std::string_view what, double otherwise) {
    if (name.empty()) return otherwise;
    const Constant& value = required(name, fmt::format("{} {}", role, what));
    require<Unsupported>(value.size() == 1, "the {} has a {} per channel or row", role, what);
    return value[0];
  };
  const double scale = number(operand.scale, "scale", 1);
  return checked_quantization(type, scale, number(operand.zero_point, "zero point", 0));
}

std::vector<double> Operands::values(const std::string& name, std::string_view role) {
  const Constant& stored = required(name, role);
  budget.spend(checked_count(stored.shape));
  std::vector<double> result(stored.size());
  for (size_t i = 0; i < result.size(); ++i) {
    result[i] = stored[i];
    require(std::isfinite(result[i]), "the {} tensor holds {}", role, result[i]);
  }
  return result;
}

std::vector<float> Operands::scales(const Operand& operand, std::string_view role) {
  if (operand.scale.empty()) return {1};
  require<Unsupported>(operand.converter == nullptr ||
                           operand.converter->integer("block_size", 0) == 0 || role == "weight",
                       "the {} tensor is quantized in blocks", role);
  const std::vector<double> stored = values(operand.scale, fmt::format("{} scale", role));
  for (const double value : stored) require(std::abs(value) < 0x1p127, "a scale is {}", value);
  return {stored.begin(), stored.end()};
}

std::vector<int32_t> Operands::zero_points(const Operand& operand, std::string_view role) {
  if (operand.zero_point.empty()) return {0};
  std::vector<int32_t> result;
  for (const double value : values(operand.zero_point, fmt::format("{} zero point", role))) {
    require(value >= INT32_MIN && value <= INT32_MAX, "a zero point is {}", value);
    result.push_back(static_cast<int32_t>(value));
  }
  return result;
}

StoredWeights Operands::weights(const Operand& operand, int64_t axis) {
  const auto parameters_of = [&](const Operand& of, const Shape& shape) {
    const int64_t named = of.converter != nullptr ? of.converter->integer("axis", 1) : axis;
    StoredWeights result{type_of(of, "weight", is_weight_type),
                         shape,
                         {},
                         scales(of, "weight"),
                         zero_points(of, "weight"),
                         named < 0 ? named + std::ssize(shape) : named};
    if (const Constant* scale = constant(of.scale)) {
      result.scale_type = dtype_of(scale->type).value_or(DType::f32);
      require(is_float(result.scale_type), "the weight scale is {}", type_name(scale->type));
    }
    if (of.converter != nullptr) result.block = of.converter->integer("block_size", 0);
    if (result.block != 0) return result;
    // An integer matmul's parameters may have the weights' shape with one row.
    for (const Constant* list : {constant(of.scale), constant(of.zero_point)}) {
      if (list == nullptr || list->shape.size() <= 1 ||
          static_cast<int64_t>(list->size()) == list->shape.back() || list->size() == 1)
        continue;
      // The Mul after a ConvInteger lists its scales along the channels of an image.
      if (axis == 0 && of.converter == nullptr && !shape.empty() &&
          static_cast<int64_t>(list->size()) == shape[0])
        continue;
      Shape one_row = shape;
      if (shape.size() > 2) one_row[shape.size() - 2] = 1;
      require<Unsupported>(
          axis == -1 && shape.size() > 2 && list->shape == one_row && shape.back() > 1,
          "the weights {} have parameters of the shape {}", to_string(shape),
          to_string(list->shape));
      result.matrices = result.matrix_count();
    }
    return result;
  };
  // Quantization-aware training leaves float weights in front of a QuantizeLinear.
  const Node* quantizer = producer(operand.tensor, "QuantizeLinear");
  const std::string& name = quantizer != nullptr ? quantizer->input(0) : operand.tensor;
  const Constant& stored = required(name, "weight");
  StoredWeights result = parameters_of(operand, stored.shape);
  const int64_t count = checked_count(stored.shape);
  budget.spend(count);
  result.data.resize(count);
  if (quantizer == nullptr) {
    require(stored.type == code_of(result.dtype), "the weights are {} and their zero point {}",
            type_name(stored.type), name_of(result.dtype));
    for (int64_t i = 0; i < count; ++i) result.data[i] = static_cast<int32_t>(stored[i]);
    return result;
  }
  const StoredWeights by = parameters_of(
      {quantizer->output(), quantizer->input(1), quantizer->input(2), quantizer}, stored.shape);
  require<Unsupported>(by.block == 0,
                       "the weights are floats, which the model quantizes in blocks");
  const bool has_axis = by.axis >= 0 && by.axis < std::ssize(stored.shape);
  const int64_t run = has_axis ? row_major_strides(stored.shape)[by.axis] : count;
  for (int64_t i = 0; i < count; ++i) {
    // ONNX divides in float32.
    const float steps = static_cast<float>(stored[i]) / by.scale[i / run % by.scale.size()];
    require(!std::isnan(steps), "a weight or its scale is not a number");
    result.data[i] =
        quantize(steps, {1, by.zero_point[i / run % by.zero_point.size()]}, result.dtype);
  }
  return result;
}

}  // namespace quantcheck::onnx_file
