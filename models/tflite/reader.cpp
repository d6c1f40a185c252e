// Reads TFLite's operators as layers.
#include <algorithm>

#include "models/tflite/dataflow.h"
#include "models/tflite/operator_reader.h"
#include "models/tflite/operators.h"
#include "models/tflite/shapes.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

class LayerReader {
 public:
  LayerReader(TfliteFile& file, const fb::Graph& graph, const TensorShapes& shapes,
              const fb::Operator& op)
      : file_(file), graph_(graph), shapes_(shapes), op_(op) {}

  std::vector<Layer> read(std::string_view type) {
    using Name = Form::Operator;
    const Name name = from_name<Name>(type).value_or(Name::none);
    require<Unsupported>(format_of(name) == Format::tflite,
                         "quantcheck does not read this operator");
    test_.form = {name, std::clamp(file_.entry_of(op_).version(), 1, 1000)};
    if (name == Name::concatenation) {
      concat();
      return {layer_};
    }
    const size_t data = name == Name::transpose_conv ? 2 : 0;
    const bool is_hybrid = input(data).type() == fb::Type::FLOAT32;
    add_input(data, is_hybrid);
    set_output(is_hybrid);
    StoredWeights weights = file_.weights_of(graph_, input(1));
    weights.has_float_sums = is_hybrid;
    require<Unsupported>(
        !is_hybrid || lowest(weights.dtype) < 0,
        "its weights are unsigned, and TFLite reads them as signed beside a float input");
    require<Unsupported>(weights.block == 0 || (is_hybrid && name == Name::fully_connected),
                         "TFLite has blocks only in a FULLY_CONNECTED of floats");
    test_.input().shape =
        input_shape(layer_.inputs[0], shapes_.operand(op_.inputs(), data).shape, layer_);
    if (name == Name::batch_matmul) return matmuls(weights);
    if (name == Name::conv_2d) conv(weights);
    if (name == Name::depthwise_conv_2d) depthwise(weights);
    if (name == Name::transpose_conv) transposed_conv(weights);
    if (name == Name::fully_connected) fully_connected(weights);
    read_bias(name == Name::transpose_conv ? 3 : 2);
    const fb::FullyConnected* o = op_.options_as_FullyConnected();
    set_quantizer(o != nullptr && o->asymmetric());
    return {layer_};
  }

 private:
  const fb::Tensor& input(size_t position) const {
    const fb::Tensor* tensor = TfliteFile::operand(graph_, op_.inputs(), position);
    require(tensor != nullptr, "input {} is missing", position);
    return *tensor;
  }

  template <class Options>
  const Options& options() const {
    require(op_.options_as<Options>() != nullptr, "its options are missing");
    return *op_.options_as<Options>();
  }

  void add_input(size_t position, bool is_hybrid = false) {
    test_.inputs.push_back(is_hybrid
                               ? Tensor{DType::f32}
                               : tensor_of(TfliteFile::quantization_of(input(position), "input")));
    layer_.inputs.push_back(shapes_.operand(op_.inputs(), position).name);
  }

  void set_quantizer(bool is_asymmetric) {
    if (is_float(test_.input().dtype))
      test_.quantizer = tflite_facts::quantizer_of(test_, test_.form.op, is_asymmetric);
  }

  void set_output(bool is_hybrid = false) {
    const fb::Tensor* tensor = TfliteFile::operand(graph_, op_.outputs(), 0);
    require(tensor != nullptr, "the output is missing");
    layer_.output = shapes_.operand(op_.outputs(), 0).name;
    if (is_hybrid) {
      test_.output = {dtype_of(*tensor, "output", [](DType type) { return type == DType::f32; }),
                      std::nullopt};
      return;
    }
    const Quantization output = TfliteFile::quantization_of(*tensor, "output");
    test_.output = {output.dtype, output.scale, output.zero_point};
  }

  // Returns quantized_bias_type, which is FLOAT32 if the model does not state it.
  fb::Type stated_bias_type() const {
    if (const auto* o = op_.options_as_Conv()) return o->bias_type();
    if (const auto* o = op_.options_as_FullyConnected()) return o->bias_type();
    if (const auto* o = op_.options_as_TransposeConv()) return o->bias_type();
    return fb::Type::FLOAT32;
  }

  void read_bias(size_t position) {
    const fb::Tensor* tensor = TfliteFile::operand(graph_, op_.inputs(), position);
    const DType type = test_.input().dtype;
    // A case says by the type of its bias how wide the sums are, so it needs one for that.
    if (tensor == nullptr && type == DType::s16 && stated_bias_type() == fb::Type::INT32)
      test_.bias = {DType::s32, std::vector<double>(test_.output_channels())};
    if (tensor == nullptr) return;
    test_.bias = file_.bias_of(*tensor);
    require(type != DType::s16 || stated_bias_type() == fb::Type::FLOAT32 ||
                stated_bias_type() == tensor->type(),
            "quantized_bias_type is {}, and the bias is {}", type_name(stated_bias_type()),
            type_name(tensor->type()));
    require<Unsupported>(test_.has_bias(is_float(type) ? DType::f32 : DType::s32) ||
                             (type == DType::s16 && test_.has_bias(DType::s64)),
                         "the bias is {}, beside an input of {}", type_name(tensor->type()),
                         name_of(type));
    if (is_float(type)) return;
    layer_.bias_scale = file_.scales_of(*tensor);
    layer_.bias_zero_point = file_.zero_points_of(*tensor);
  }

  void keep_order(const StoredWeights& weights) {
    const int64_t inputs = weights.shape.back();
    const int64_t depth = std::ssize(weights.data) / weights.shape.front();
    test_.weights = weights.arranged(weights.shape, [&](int64_t output, int64_t tap, int64_t c) {
      return output * depth + tap * inputs + c;
    });
  }

  // Returns the number of input channels.
  int64_t set_windows(Op op, const StoredWeights& weights, Window rows, Window columns) {
    require<Misfit>(test_.input().shape.size() == 4 && weights.shape.size() == 4,
                    "the input is {} and the weights are {}; both need 4 dimensions",
                    to_string(test_.input().shape), to_string(weights.shape));
    test_.op = op;
    test_.windows = {rows, columns};
    for (const Window& window : test_.windows) require_window(window);
    return test_.input().shape[3];
  }

  bool read_padding(fb::Padding padding) {
    require(padding == fb::Padding::SAME || padding == fb::Padding::VALID, "the padding is {}",
            static_cast<int>(padding));
    const bool is_same = padding == fb::Padding::SAME;
    test_.form.padding = is_same ? Form::Padding::same_upper : Form::Padding::valid;
    return is_same;
  }

  template <class Options>
  int64_t forward_window(const StoredWeights& weights) {
    const auto& o = options<Options>();
    const int64_t channels = set_windows(Op::conv, weights, {o.stride_h(), o.dilation_h()},
                                         {o.stride_w(), o.dilation_w()});
    for (size_t i = 0; i < 2 && read_padding(o.padding()); ++i)
      pad_to_same(test_.windows[i], test_.input().shape[i + 1], weights.shape[i + 1]);
    fuse_activation(test_, o.activation());
    return channels;
  }

  void conv(const StoredWeights& weights) {
    const int64_t channels = forward_window<fb::Conv>(weights);
    test_.groups = std::max<int64_t>(channels / weights.shape[3], 1);
    keep_order(weights);
  }

  void depthwise(const StoredWeights& weights) {
    test_.groups = forward_window<fb::Depthwise>(weights);
    const Shape& shape = weights.shape;
    require(shape[0] == 1, "depthwise weights have the shape {}", to_string(shape));
    test_.weights = weights.arranged(
        {shape[3], shape[1], shape[2], 1},
        [&](int64_t output, int64_t tap, int64_t) { return tap * shape[3] + output; });
  }

  void transposed_conv(const StoredWeights& weights) {
    const auto& o = options<fb::TransposeConv>();
    set_windows(Op::conv_transpose, weights, {o.stride_h()}, {o.stride_w()});
    const TensorShapes::Entry& result = shapes_.operand(op_.outputs(), 0);
    const Shape output =
        shapes_.operand(op_.inputs(), 0).values.value_or(result.shape.value_or(Shape(4, kUnknown)));
    require(output.size() == 4, "the output shape has {} dimensions", output.size());
    require<Unsupported>(
        output[1] > 0 && output[2] > 0,
        "the shape of its output cannot be worked out; give it as --shape '{}=...'", result.name);
    for (size_t i = 0; i < 2; ++i) {
      Window& window = test_.windows[i];
      if (read_padding(o.padding())) pad_to_same(window, output[i + 1], weights.shape[i + 1]);
      pad_to_output(window, test_.input().shape[i + 1], weights.shape[i + 1], output[i + 1]);
    }
    fuse_activation(test_, o.activation());
    keep_order(weights);
  }

  void flatten_input(int64_t depth) {
    Shape& shape = test_.input().shape;
    const int64_t count = element_count(shape);
    require<Misfit>(count % depth == 0, "the input {} is not made of rows of {}", to_string(shape),
                    depth);
    shape = {count / depth, depth};
  }

  void fully_connected(const StoredWeights& weights) {
    require(weights.shape.size() == 2, "the weights are {}, not a matrix",
            to_string(weights.shape));
    const fb::FullyConnected* o = op_.options_as_FullyConnected();
    require<Unsupported>(o == nullptr || o->shuffled() == 0, "the weights are shuffled");
    if (o != nullptr) fuse_activation(test_, o->activation());
    if (o == nullptr || !o->keep_dimensions() || std::ssize(test_.input().shape) > kMaxRank)
      flatten_input(weights.shape[1]);
    test_.weights = weights.matrix(0, true);
  }

  std::vector<Layer> matmuls(const StoredWeights& weights) {
    const fb::MatMul* o = op_.options_as_MatMul();
    Shape& shape = test_.input().shape;
    require(weights.shape.size() >= 2 && shape.size() >= 2, "an operand is not a matrix");
    layer_.transposes_input = o != nullptr && o->transpose_input();
    if (layer_.transposes_input) std::swap(shape.back(), shape[shape.size() - 2]);
    shape = rows_per_matrix(shape, weights.shape);
    set_quantizer(o != nullptr && o->asymmetric());
    file_.budget().spend(256 * weights.matrix_count());
    std::vector<Layer> layers(weights.matrix_count(), layer_);
    for (int64_t i = 0; i < std::ssize(layers); ++i)
      layers[i].test.weights = weights.matrix(i, o != nullptr && o->transpose_weights());
    return layers;
  }

  void concat() {
    test_.op = Op::concat;
    file_.budget().spend(64 * static_cast<int64_t>(length_of(op_.inputs())));
    std::vector<std::optional<Shape>> shapes;
    for (size_t i = 0; i < length_of(op_.inputs()); ++i) {
      add_input(i);
      require<Unsupported>(is_8_bit(test_.inputs.back().dtype), "the input tensor is int16");
      test_.inputs.back().data = file_.codes_of(input(i), test_.inputs.back().dtype);
      shapes.push_back(shapes_.operand(op_.inputs(), i).shape);
    }
    set_output();
    const fb::Concat* o = op_.options_as_Concat();
    set_concat_shapes(std::move(shapes), o == nullptr ? 0 : o->axis(), layer_);
    if (o != nullptr) fuse_activation(test_, o->activation());
  }

  TfliteFile& file_;
  const fb::Graph& graph_;
  const TensorShapes& shapes_;
  const fb::Operator& op_;
  Layer layer_;
  Case& test_ = layer_.test;
};

std::optional<Quantization> find_quantization(const fb::Tensor* tensor, ModelNode& op) {
  if (tensor == nullptr) return std::nullopt;
  return find_quantization(op, [&] { return TfliteFile::quantization_of(*tensor, ""); });
}

// Returns the operator beyond qc_op that a node with quantized activations is, if it is one.
std::optional<Op> further_operator_for(const TfliteFile& file, const fb::Graph& graph,
                                       const fb::Operator& stored, const ModelNode& op) {
  if (op.inputs.empty() && !op.output) return std::nullopt;
  // A node that dequantizes a constant, or multiplies by one, belongs to a layer's weights.
  const fb::Tensor* last =
      TfliteFile::operand(graph, stored.inputs(), op.type == "BATCH_MATMUL" ? 1 : 0);
  const auto reads_constant = [&] { return last == nullptr || file.is_constant(*last); };
  if (op.type == "BATCH_MATMUL")
    return reads_constant() ? std::nullopt : std::optional(Op::batch_matmul);
  return op.type == "DEQUANTIZE" && reads_constant() ? std::nullopt : further_operator_of(op.kind);
}

void add_operator(TfliteFile& file, const fb::Graph& graph, const TensorShapes& shapes,
                  const fb::Operator& stored, const Sizes& sizes, QuantizedModel& model) {
  const size_t number = model.operators.size();
  const int32_t code = file.code_of(stored);
  ModelNode op;
  if (const tflite_facts::OperatorName* name = tflite_facts::find_operator(code)) {
    op.type = name->type;
    op.kind = name->kind;
    op.requantizes = name->requantizes;
  } else {
    op.type = text_of(file.entry_of(stored).custom_name());
    if (op.type.empty()) op.type = fmt::format("builtin operator {}", code);
  }
  const fb::Tensor* output = TfliteFile::operand(graph, stored.outputs(), 0);
  if (output != nullptr) op.name = text_of(output->name());
  // The converter joins the names of all the operators that it fused. The first name alone need not
  // be unique, so it gets a number.
  if (const size_t end = op.name.find(';'); end != std::string::npos)
    op.name = fmt::format("{}#{}", op.name.substr(0, end), number);
  if (op.name.empty()) op.name = fmt::format("operator {}", number);
  op.output = find_quantization(output, op);
  // SPLIT's first operand is its axis, and TRANSPOSE_CONV's data comes third.
  const size_t data = op.type == "SPLIT" ? 1 : (op.kind == "ConvTranspose" ? 2 : 0);
  if (const auto input = find_quantization(TfliteFile::operand(graph, stored.inputs(), data), op))
    op.inputs = {*input};

  if (const std::optional<Op> further = further_operator_for(file, graph, stored, op)) {
    op.number_format = fmt::format(
        "{}-bit",
        bits_of(op.inputs.empty() ? op.output.value_or(Quantization{}).dtype : op.inputs[0].dtype));
    const auto read = [&] {
      return read_tflite_operator(file, graph, shapes, stored, *further, op.type);
    };
    return add_further_layer(op, sizes, read, model);
  }
  constexpr std::string_view kLayers[] = {"Conv",   "ConvTranspose", "MatMul",
                                          "Concat", "LSTM",          "RNN"};
  const bool is_custom_conv = op.kind.empty() && op.type.find("Conv") != std::string::npos;
  if (!is_in(kLayers, op.kind) && !is_custom_conv) return model.operators.push_back(std::move(op));
  const auto type_at = [&](size_t position) {
    const fb::Tensor* tensor = TfliteFile::operand(graph, stored.inputs(), position);
    return tensor == nullptr ? "" : type_name(tensor->type());
  };
  op.number_format = number_format_of(type_at(data), op.kind == "Concat" ? "" : type_at(1),
                                      type_at(data) == "float32");
  add_layers(
      op, sizes, [&] { return LayerReader(file, graph, shapes, stored).read(op.type); }, model);
  if (ModelNode& last = model.operators.back(); last.layer && is_concat(last.layer->test)) {
    last.requantizes = last.layer->test.output.dtype == DType::u8;
    last.inputs.clear();
    for (const Tensor& input : last.layer->test.inputs)
      last.inputs.push_back({input.dtype, input.scale[0], input.zero_point[0]});
  }
}

}  // namespace

QuantizedModel read_tflite(std::string_view bytes, const Shapes& shapes) {
  TfliteFile file(bytes);
  const auto& stored = *file.model().graphs();
  std::vector<TensorShapes> graphs;
  std::vector<ModelInput> inputs;
  size_t operators = 0;
  for (size_t i = 0; i < stored.size(); ++i) {
    operators += length_of(stored.Get(i)->operators());
    require(operators <= kMaxOperators, "the model has more than {} operators", kMaxOperators);
    std::ranges::copy(graphs.emplace_back(file, i).inputs(), std::back_inserter(inputs));
  }
  const auto has_tensor = [&](const std::string& name) {
    return std::ranges::any_of(graphs, [&](const TensorShapes& g) { return g.has_tensor(name); });
  };
  const auto follow = [&](const Sizes& tried) {
    Fit fit;
    for (TensorShapes& graph : graphs) graph.follow(tried.shapes, fit);
    return fit;
  };
  const Sizes sizes = choose_sizes(inputs, shapes, has_tensor, follow);
  follow(sizes);
  QuantizedModel model{"TFLite", {}, sizes.note, tensors_of(*stored.Get(0), graphs[0])};
  for (size_t g = 0; g < graphs.size(); ++g) {
    const fb::Graph& graph = *stored.Get(g);
    for (size_t i = 0; i < length_of(graph.operators()); ++i) {
      const fb::Operator& op = *graph.operators()->Get(i);
      const size_t first = model.operators.size();
      add_operator(file, graph, graphs[g], op, sizes, model);
      if (g > 0) continue;
      const std::optional<size_t> position =
          add_to_dataflow(file, graph, graphs[g], op, model.operators[first], model.flow);
      if (position) model.flow.nodes[*position].number = i;
      for (ModelNode& part : std::span(model.operators).subspan(first)) part.position = position;
    }
  }
  return model;
}

}  // namespace quantcheck
