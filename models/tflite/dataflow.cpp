#include "models/tflite/dataflow.h"

#include "models/tflite/operator_reader.h"

namespace quantcheck {
namespace {

std::optional<Quantization> parameters_if_quantized(const fb::Tensor& tensor) try {
  return TfliteFile::quantization_of(tensor, "");
} catch (const Error&) {
  return std::nullopt;
}

// Adds the tensor to those that are computed as the model runs, and returns its name.
std::string add_tensor(const fb::Graph& graph, const TensorShapes& shapes,
                       const flatbuffers::Vector<int32_t>* list, size_t position, Dataflow& flow) {
  const fb::Tensor* tensor = TfliteFile::operand(graph, list, position);
  require(tensor != nullptr, "the TFLite model is damaged: an input or output has no tensor");
  const TensorShapes::Entry& entry = shapes.operand(list, position);
  flow.tensors[entry.name] = {element_type_named(type_name(tensor->type())), entry.shape,
                              parameters_if_quantized(*tensor), list->Get(position)};
  return entry.name;
}

Interval clamp_of_activation(fb::Activation activation) {
  constexpr Interval kClamps[] = {{-HUGE_VAL, HUGE_VAL}, {0, HUGE_VAL}, {-1, 1}, {0, 6}};
  require(static_cast<uint8_t>(activation) < std::size(kClamps), "no clamp");
  return kClamps[static_cast<uint8_t>(activation)];
}

// Returns a formula without its operands, and their number. Throws Error if there is none.
std::pair<Formula, size_t> bare_formula(const fb::Operator& stored, const ModelNode& op) {
  static const std::map<std::string_view, fb::Activation> clamps{
      {"RELU", fb::Activation::RELU},
      {"RELU6", fb::Activation::RELU6},
      {"RELU_N1_TO_1", fb::Activation::RELU_N1_TO_1}};
  static const std::map<std::string_view, std::string_view> own_names{
      {"RSQRT", "Rsqrt"}, {"SQUARED_DIFFERENCE", "SquaredDifference"}};
  constexpr std::string_view kBinary[] = {"Add", "Sub", "Mul",   "Div",
                                          "Min", "Max", "PRelu", "SquaredDifference"};
  if (clamps.contains(op.type))
    return {{function_named("Identity"), {}, clamp_of_activation(clamps.at(op.type))}, 1};
  const std::string_view name = own_names.contains(op.type) ? own_names.at(op.type) : op.kind;
  Formula formula{function_named(name)};
  require(formula.function != nullptr && op.type != "FLOOR_DIV", "no function");
  const auto fuse = [&](const auto* options) {
    if (options != nullptr) formula.clamp = clamp_of_activation(options->activation());
  };
  fuse(stored.options_as_Add());
  fuse(stored.options_as_Sub());
  fuse(stored.options_as_Mul());
  fuse(stored.options_as_Div());
  return {formula, is_in(kBinary, name) ? 2 : 1};
}

// TFLite's 16-bit kernels interpolate in tables, whose errors have no bound here. So a formula is
// for a node whose tensors are all float32, or all 8-bit. Throws Error for any other.
Formula read_formula(TfliteFile& file, const fb::Graph& graph, const fb::Operator& stored,
                     const ModelNode& op) {
  auto [formula, count] = bare_formula(stored, op);
  const auto type_of = [&](const fb::Tensor* tensor) {
    require(tensor != nullptr, "missing");
    const DType type = dtype_of(*tensor, "", op.output ? is_8_bit : is_float);
    require(!is_half(type), "no float32");
    return type;
  };
  type_of(TfliteFile::operand(graph, stored.outputs(), 0));
  formula.output = op.output;
  for (size_t i = 0; i < count; ++i) {
    const fb::Tensor* tensor = TfliteFile::operand(graph, stored.inputs(), i);
    const DType type = type_of(tensor);
    Formula::Operand& operand = formula.operands.emplace_back();
    if (op.output) operand.quantization = TfliteFile::quantization_of(*tensor, "");
    if (file.is_constant(*tensor))
      operand.constant = {TfliteFile::shape_of(*tensor), file.numbers_of(*tensor, type)};
  }
  if (op.type == "ELU") formula.add_constant(1);
  return formula;
}

}  // namespace

Dataflow tensors_of(const fb::Graph& graph, const TensorShapes& shapes) {
  Dataflow flow;
  for (size_t i = 0; i < length_of(graph.inputs()); ++i) {
    const std::string& name =
        flow.inputs.emplace_back(add_tensor(graph, shapes, graph.inputs(), i, flow));
    flow.tensors[name].stated_shape = shapes.stated_shape(graph.inputs()->Get(i));
  }
  for (size_t i = 0; i < length_of(graph.outputs()); ++i)
    flow.outputs.push_back(add_tensor(graph, shapes, graph.outputs(), i, flow));
  return flow;
}

std::optional<size_t> add_to_dataflow(TfliteFile& file, const fb::Graph& graph,
                                      const TensorShapes& shapes, const fb::Operator& stored,
                                      const ModelNode& op, Dataflow& flow) {
  FlowNode node{op.name, op.type, op.kind};
  file.budget().spend(
      16 * static_cast<int64_t>(length_of(stored.inputs()) + length_of(stored.outputs())));
  for (size_t i = 0; i < length_of(stored.inputs()); ++i) {
    const fb::Tensor* tensor = TfliteFile::operand(graph, stored.inputs(), i);
    const std::string& name = shapes.operand(stored.inputs(), i).name;
    if (flow.tensors.contains(name)) node.inputs.push_back(name);
    node.is_quantized |= tensor != nullptr && parameters_if_quantized(*tensor).has_value();
  }
  const bool computes_shape = shapes.operand(stored.outputs(), 0).values.has_value();
  if (computes_shape || (node.inputs.empty() && op.kind == "DequantizeLinear")) return std::nullopt;
  for (size_t i = 0; i < length_of(stored.outputs()); ++i)
    node.outputs.push_back(add_tensor(graph, shapes, stored.outputs(), i, flow));
  node.is_quantized |= op.output || op.layer;
  try {
    if (!op.layer && further_operator_of(op.kind) == Op::rearrange && node.inputs.size() == 1) {
      node.movement = movement_of(read_tflite_movement(file, graph, shapes, stored, op.type));
    } else if (!op.layer) {
      Formula formula = read_formula(file, graph, stored, op);
      if (takes_inputs_of(formula, node)) node.formula = std::move(formula);
    }
  } catch (const Error&) {
    node.formula.reset();  // The node stays unchecked.
  }
  flow.nodes.push_back(std::move(node));
  return flow.nodes.size() - 1;
}

// A FlatBuffer refers to a list by a forward offset. So a longer list can go at the end of the
// file, and nothing else has to move.
std::string with_tflite_outputs(std::string bytes, const std::vector<int32_t>& tensors) {
  const TfliteFile file(bytes);
  const auto* graph = reinterpret_cast<const flatbuffers::Table*>(file.model().graphs()->Get(0));
  const uint8_t* field = graph->GetAddressOf(fb::Graph::VT_OUTPUTS);
  require(field != nullptr, "the model has no outputs");
  const size_t at = field - file.start();
  bytes.resize((bytes.size() + 3) / 4 * 4);
  bytes.replace(at, 4, bytes_as<uint32_t>(std::array{bytes.size() - at}));
  return bytes + bytes_as<uint32_t>(std::array{tensors.size()}) + bytes_as<int32_t>(tensors);
}

}  // namespace quantcheck
