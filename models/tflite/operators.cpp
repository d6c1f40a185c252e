#include "models/tflite/operators.h"

#include "models/elements.h"
#include "oracle/operators/geometry.h"

namespace quantcheck::tflite_facts {
namespace {

constexpr OperatorName kOperators[] = {
    {0, "ADD", "Add", Rule::broadcast},
    {1, "AVERAGE_POOL_2D", "AveragePool", Rule::pool, false},
    {2, "CONCATENATION", "Concat", Rule::join},
    {3, "CONV_2D", "Conv", Rule::conv},
    {4, "DEPTHWISE_CONV_2D", "Conv", Rule::conv},
    {5, "DEPTH_TO_SPACE", "DepthToSpace", Rule::image, false},
    {6, "DEQUANTIZE", "DequantizeLinear", Rule::same},
    {8, "FLOOR", "Floor", Rule::same},
    {9, "FULLY_CONNECTED", "MatMul", Rule::product},
    {11, "L2_NORMALIZATION", "LpNormalization", Rule::same},
    {12, "L2_POOL_2D", "LpPool", Rule::pool},
    {13, "LOCAL_RESPONSE_NORMALIZATION", "LRN", Rule::same},
    {14, "LOGISTIC", "Sigmoid", Rule::same},
    {16, "LSTM", "LSTM", Rule::none},
    {17, "MAX_POOL_2D", "MaxPool", Rule::pool, false},
    {18, "MUL", "Mul", Rule::broadcast},
    {19, "RELU", "Relu", Rule::same},
    {20, "RELU_N1_TO_1", "Clip", Rule::same},
    {21, "RELU6", "Clip", Rule::same},
    {22, "RESHAPE", "Reshape", Rule::reshape, false},
    {23, "RESIZE_BILINEAR", "Resize", Rule::image, false},
    {24, "RNN", "RNN", Rule::none},
    {25, "SOFTMAX", "Softmax", Rule::same},
    {26, "SPACE_TO_DEPTH", "SpaceToDepth", Rule::image},
    {27, "SVDF", "RNN", Rule::none},
    {28, "TANH", "Tanh", Rule::same},
    {34, "PAD", "Pad", Rule::per_axis, false},
    {35, "UNIDIRECTIONAL_SEQUENCE_RNN", "RNN", Rule::none},
    {36, "GATHER", "Gather", Rule::gather, false},
    {39, "TRANSPOSE", "Transpose", Rule::per_axis, false},
    {40, "MEAN", "ReduceMean", Rule::reduce},
    {41, "SUB", "Sub", Rule::broadcast},
    {42, "DIV", "Div", Rule::broadcast},
    {43, "SQUEEZE", "Squeeze", Rule::reshape, false},
    {44, "UNIDIRECTIONAL_SEQUENCE_LSTM", "LSTM", Rule::none},
    {45, "STRIDED_SLICE", "Slice", Rule::strided_slice, false},
    {46, "BIDIRECTIONAL_SEQUENCE_RNN", "RNN", Rule::none},
    {47, "EXP", "Exp", Rule::same},
    {49, "SPLIT", "Split", Rule::split, false},
    {50, "LOG_SOFTMAX", "LogSoftmax", Rule::same},
    {52, "BIDIRECTIONAL_SEQUENCE_LSTM", "LSTM", Rule::none},
    {53, "CAST", "Cast", Rule::same},
    {54, "PRELU", "PRelu", Rule::broadcast},
    {55, "MAXIMUM", "Max", Rule::broadcast},
    {57, "MINIMUM", "Min", Rule::broadcast},
    {59, "NEG", "Neg", Rule::same},
    {60, "PADV2", "Pad", Rule::per_axis, false},
    {65, "SLICE", "Slice", Rule::per_axis, false},
    {67, "TRANSPOSE_CONV", "ConvTranspose", Rule::given},
    {69, "TILE", "Tile", Rule::per_axis},
    {70, "EXPAND_DIMS", "Unsqueeze", Rule::reshape, false},
    {73, "LOG", "Log", Rule::same},
    {74, "SUM", "ReduceSum", Rule::reduce},
    {75, "SQRT", "Sqrt", Rule::same},
    {76, "RSQRT", "Pow", Rule::same},
    {77, "SHAPE", "Shape", Rule::shape},
    {78, "POW", "Pow", Rule::broadcast},
    {81, "REDUCE_PROD", "ReduceProd", Rule::reduce},
    {82, "REDUCE_MAX", "ReduceMax", Rule::reduce},
    {83, "PACK", "Stack", Rule::join},
    {89, "REDUCE_MIN", "ReduceMin", Rule::reduce},
    {90, "FLOOR_DIV", "Div", Rule::broadcast},
    {92, "SQUARE", "Pow", Rule::same},
    {95, "FLOOR_MOD", "Mod", Rule::broadcast},
    {97, "RESIZE_NEAREST_NEIGHBOR", "Resize", Rule::image, false},
    {98, "LEAKY_RELU", "LeakyRelu", Rule::same},
    {99, "SQUARED_DIFFERENCE", "Pow", Rule::broadcast},
    {100, "MIRROR_PAD", "Pad", Rule::per_axis},
    {101, "ABS", "Abs", Rule::same},
    {102, "SPLIT_V", "Split", Rule::none, false},
    {111, "ELU", "Elu", Rule::same},
    {114, "QUANTIZE", "QuantizeLinear", Rule::same},
    {117, "HARD_SWISH", "HardSwish", Rule::same},
    {126, "BATCH_MATMUL", "MatMul", Rule::product},
    {130, "BROADCAST_TO", "Expand", Rule::given, false},
    {132, "CONV_3D", "Conv", Rule::none},
    {141, "CONV_3D_TRANSPOSE", "ConvTranspose", Rule::none},
    {150, "GELU", "Gelu", Rule::same},
    {152, "RELU_0_TO_1", "Clip", Rule::same},
    {169, "STABLEHLO_CONCATENATE", "Concat", Rule::none},
    {171, "STABLEHLO_CONVOLUTION", "Conv", Rule::none},
    {197, "STABLEHLO_DOT_GENERAL", "MatMul", Rule::none}};

}  // namespace

const OperatorName* find_operator(int32_t code) {
  const OperatorName* found = std::ranges::find(kOperators, code, &OperatorName::code);
  return found == std::end(kOperators) ? nullptr : found;
}

const OperatorName& find_operator(std::string_view type) {
  return *std::ranges::find(kOperators, type, &OperatorName::type);
}

Quantizer quantizer_of(const Case& layer, Form::Operator op, bool is_asymmetric) {
  if (is_conv(layer)) {
    is_asymmetric =
        op != Form::Operator::conv_2d || layer.groups > 1 || !are_all_equal(layer.weights.scale);
  }
  return is_asymmetric || layer.weights.block > 0 ? Quantizer::row_asymmetric
                                                  : Quantizer::row_symmetric;
}

std::string_view first_release(Form::Operator op, int32_t version) {
  using enum Form::Operator;
  struct Releases {
    Form::Operator op;
    std::vector<std::string_view> by_version;
  };
  static const Releases all[] = {
      {conv_2d, {"1.5.0", "1.14.0", "1.14.0", "2.3.0", "2.4.0", "2.9.0", "2.11.0", "2.15.0"}},
      {depthwise_conv_2d, {"1.5.0", "1.12.0", "1.14.0", "2.2.0", "2.3.0", "2.3.0", "2.11.0"}},
      {transpose_conv, {"1.9.0", "2.2.0", "2.3.0", "2.13.0", "2.15.0"}},
      {fully_connected,
       {"1.5.0", "1.10.0", "1.14.0", "1.14.0", "2.0.0", "2.1.0", "2.3.0", "2.3.0", "2.3.0",
        "2.11.0", "2.15.0", "2.17.0", "2.18.0", "2.21.0"}},
      {batch_matmul, {"2.3.0", "2.3.0", "2.4.0", "2.5.0"}},
      {concatenation, {"1.5.0", "1.14.0", "2.3.0", "2.14.0", "2.21.0"}}};
  const auto& releases = std::ranges::find(all, op, &Releases::op)->by_version;
  return version <= std::ssize(releases) ? releases[version - 1] : "";
}

}  // namespace quantcheck::tflite_facts
