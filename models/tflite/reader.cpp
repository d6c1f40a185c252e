// TFLite's operators as layers.
#include <algorithm>

#include "models/tflite/file.h"
#include "models/tflite/operators.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

class LayerReader {
 public:
  LayerReader(TfliteFile& file, const fb::Graph& graph, const fb::Operator& op)
      : file_(file), graph_(graph), op_(op) {}

  Layer read(fb::Code code) {
    if (code == fb::Code::CONCATENATION) {
      concat();
      return layer_;
    }
    const bool transposed = code == fb::Code::TRANSPOSE_CONV || code == fb::Code::CONV_3D_TRANSPOSE;
    add_input(transposed ? 2 : 0);
    set_output();
    const StoredWeights weights = file_.weights_of(input(1));
    if (code == fb::Code::CONV_2D) {
      conv(weights);
    } else if (code == fb::Code::DEPTHWISE_CONV_2D) {
      depthwise(weights);
    } else if (code == fb::Code::TRANSPOSE_CONV) {
      transposed_conv(weights);
    } else if (code == fb::Code::FULLY_CONNECTED) {
      fully_connected(weights);
    } else {
      require<Unsupported>(code == fb::Code::BATCH_MATMUL, "TFLite has no quantized 3D conv");
      matmul(weights);
    }
    read_bias(transposed ? 3 : 2);
    return std::move(layer_);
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

  void add_input(size_t position) {
    const fb::Tensor& tensor = input(position);
    test_.inputs.push_back(
        tensor_of(TfliteFile::quantization_of(tensor, "input"), TfliteFile::shape_of(tensor)));
  }

  void set_output() {
    const fb::Tensor* tensor = TfliteFile::operand(graph_, op_.outputs(), 0);
    require(tensor != nullptr, "the output is missing");
    const Quantization output = TfliteFile::quantization_of(*tensor, "output");
    test_.output = {output.dtype, output.scale, output.zero_point};
  }

  void fuse(fb::Activation activation) {
    const int code = static_cast<uint8_t>(activation);
    require<Unsupported>(code < tflite_facts::kActivations,
                         "the fused activation {} is not a clamp", code);
    tflite_facts::fuse_activation(code, test_.output);
  }

  void read_bias(size_t position) {
    const fb::Tensor* tensor = TfliteFile::operand(graph_, op_.inputs(), position);
    if (tensor == nullptr) return;
    require<Unsupported>(tensor->type() == fb::Type::INT32, "the bias is not int32");
    const std::vector<int32_t> values = file_.values_of(*tensor, "bias");
    test_.bias = Bias{DType::s32, {values.begin(), values.end()}};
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

  // Gives the input's channels.
  int64_t set_windows(Op op, const StoredWeights& weights, Window rows, Window columns) {
    require(test_.input().shape.size() == 4 && weights.shape.size() == 4,
            "the input is {} and the weights are {}; both need 4 dimensions",
            to_string(test_.input().shape), to_string(weights.shape));
    test_.op = op;
    test_.windows = {rows, columns};
    for (const Window& window : test_.windows) require_window(window);
    return test_.input().shape[3];
  }

  static bool is_same(fb::Padding padding) {
    require(padding == fb::Padding::SAME || padding == fb::Padding::VALID, "the padding is {}",
            static_cast<int>(padding));
    return padding == fb::Padding::SAME;
  }

  template <class Options>
  int64_t forward_window(const StoredWeights& weights) {
    const auto& o = options<Options>();
    const int64_t channels = set_windows(Op::conv, weights, {o.stride_h(), o.dilation_h()},
                                         {o.stride_w(), o.dilation_w()});
    for (size_t i = 0; i < 2 && is_same(o.padding()); ++i)
      pad_to_same(test_.windows[i], test_.input().shape[i + 1], weights.shape[i + 1]);
    fuse(o.activation());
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
    // The converter often computes this operand from the batch size, and states the result.
    Shape output = TfliteFile::shape_of(*TfliteFile::operand(graph_, op_.outputs(), 0));
    try {
      const std::vector<int32_t> stated = file_.values_of(input(0), "output shape");
      output.assign(stated.begin(), stated.end());
    } catch (const Unsupported&) {
      layer_.assumptions.emplace_back("its output shape is computed at run time");
    }
    require(output.size() == 4, "the output shape has {} dimensions", output.size());
    for (size_t i = 0; i < 2; ++i) {
      Window& window = test_.windows[i];
      if (is_same(o.padding())) pad_to_same(window, output[i + 1], weights.shape[i + 1]);
      pad_to_output(window, test_.input().shape[i + 1], weights.shape[i + 1], output[i + 1]);
    }
    fuse(o.activation());
    keep_order(weights);
  }

  void flatten_input(int64_t depth) {
    Shape& shape = test_.input().shape;
    const int64_t count = element_count(shape);
    require(count % depth == 0, "the input {} is not made of rows of {}", to_string(shape), depth);
    shape = {count / depth, depth};
  }

  void fully_connected(const StoredWeights& weights) {
    require(weights.shape.size() == 2, "the weights are {}, not a matrix",
            to_string(weights.shape));
    const fb::FullyConnected* o = op_.options_as_FullyConnected();
    require<Unsupported>(o == nullptr || o->shuffled() == 0, "the weights are shuffled");
    if (o != nullptr) fuse(o->activation());
    if (o == nullptr || !o->keep_dimensions() || std::ssize(test_.input().shape) > kMaxRank)
      flatten_input(weights.shape[1]);
    keep_order(weights);
  }

  void matmul(const StoredWeights& weights) {
    const fb::MatMul* o = op_.options_as_MatMul();
    Shape& shape = test_.input().shape;
    require(weights.shape.size() >= 2 && shape.size() >= 2, "an operand is not a matrix");
    const int64_t columns = weights.shape.back();
    const int64_t rows = weights.shape[weights.shape.size() - 2];
    if (rows * columns != std::ssize(weights.data))
      layer_.assumptions.emplace_back("of a batch of weight matrices, this is the first");
    if (o != nullptr && o->transpose_input()) std::swap(shape.back(), shape[shape.size() - 2]);
    const bool outputs_first = o != nullptr && o->transpose_weights();
    test_.weights =
        weights.arranged(outputs_first ? Shape{rows, columns} : Shape{columns, rows},
                         [&](int64_t output, int64_t, int64_t k) {
                           return outputs_first ? output * columns + k : k * columns + output;
                         });
  }

  void concat() {
    test_.op = Op::concat;
    const size_t count = length_of(op_.inputs());
    require(count > 0, "it has no input");
    file_.budget().spend(64 * static_cast<int64_t>(count));
    for (size_t i = 0; i < count; ++i) add_input(i);
    const int64_t rank = std::ssize(test_.input().shape);
    require<Unsupported>(
        rank >= 1 && rank <= kMaxRank && std::ssize(test_.inputs) <= kMaxListLength,
        "it joins {} tensors of {} dimensions", count, rank);
    set_output();
    const fb::Concat* o = op_.options_as_Concat();
    if (o == nullptr) return;
    test_.axis = o->axis() + (o->axis() < 0 ? rank : 0);
    fuse(o->activation());
  }

  TfliteFile& file_;
  const fb::Graph& graph_;
  const fb::Operator& op_;
  Layer layer_;
  Case& test_ = layer_.test;
};

std::string text_of(const flatbuffers::String* text) {
  return text == nullptr ? "" : safe_text({text->c_str(), text->size()});
}

// A float or absent tensor has none; a bad scale makes the operator invalid.
std::optional<Quantization> find_quantization(const fb::Tensor* tensor, Operator& op) {
  try {
    if (tensor != nullptr) return TfliteFile::quantization_of(*tensor, "");
  } catch (const Unsupported&) {
    return std::nullopt;
  } catch (const Error& flaw) {
    op.skipped = flaw.what();
    op.invalid = true;
  }
  return std::nullopt;
}

Operator read_operator(TfliteFile& file, const fb::Graph& graph, const fb::Operator& stored,
                       size_t number) {
  require(stored.code_index() < length_of(file.model().codes()),
          "the TFLite model is damaged: operator {} has code {} of {}", number, stored.code_index(),
          length_of(file.model().codes()));
  const fb::OperatorCode& entry = *file.model().codes()->Get(stored.code_index());
  const int32_t code = std::max<int32_t>(entry.short_code(), entry.code());
  Operator op;
  if (const tflite_facts::OperatorName* name = tflite_facts::find_operator(code)) {
    op.type = name->type;
    op.kind = name->kind;
    op.requantizes = name->requantizes;
  } else {
    op.type = text_of(entry.custom_name());
    if (op.type.empty()) op.type = fmt::format("builtin operator {}", code);
  }
  const fb::Tensor* output = TfliteFile::operand(graph, stored.outputs(), 0);
  if (output != nullptr) op.name = text_of(output->name());
  // The converter joins the names of all that it fused. The first need not be unique.
  if (const size_t end = op.name.find(';'); end != std::string::npos)
    op.name = fmt::format("{}#{}", op.name.substr(0, end), number);
  if (op.name.empty()) op.name = fmt::format("operator {}", number);
  op.output = find_quantization(output, op);
  // SPLIT's first operand is its axis, and TRANSPOSE_CONV's data comes third.
  const size_t data = op.type == "SPLIT" ? 1 : (op.kind == "ConvTranspose" ? 2 : 0);
  if (const auto input = find_quantization(TfliteFile::operand(graph, stored.inputs(), data), op))
    op.inputs = {*input};

  const auto layer_code = static_cast<fb::Code>(code);
  if (*fb::EnumNameCode(layer_code) != '\0')
    read_layer(op, [&] { return LayerReader(file, graph, stored).read(layer_code); });
  if (op.layer && op.layer->test.is_concat()) {
    op.requantizes = op.layer->test.output.dtype == DType::u8;
    op.inputs.clear();
    for (const Tensor& input : op.layer->test.inputs)
      op.inputs.push_back({input.dtype, input.scale[0], input.zero_point[0]});
  }
  return op;
}

}  // namespace

QuantizedModel read_tflite(std::string_view bytes) {
  TfliteFile file(bytes);
  QuantizedModel model{"TFLite", {}};
  for (const fb::Graph* graph : *file.model().graphs()) {
    for (size_t i = 0; i < length_of(graph->operators()); ++i) {
      require(model.operators.size() < kMaxOperators, "the model has more than {} operators",
              kMaxOperators);
      model.operators.push_back(
          read_operator(file, *graph, *graph->operators()->Get(i), model.operators.size()));
    }
  }
  return model;
}

}  // namespace quantcheck
