#include "models/tflite/operators.h"

#include <algorithm>
#include <cmath>

namespace quantcheck::tflite_facts {

const OperatorName* find_operator(int32_t code) {
  static constexpr OperatorName kNames[] = {{0, "ADD", "Add"},
                                            {1, "AVERAGE_POOL_2D", "AveragePool", false},
                                            {2, "CONCATENATION", "Concat"},
                                            {3, "CONV_2D", "Conv"},
                                            {4, "DEPTHWISE_CONV_2D", "Conv"},
                                            {5, "DEPTH_TO_SPACE", "DepthToSpace", false},
                                            {6, "DEQUANTIZE", "DequantizeLinear"},
                                            {9, "FULLY_CONNECTED", "MatMul"},
                                            {11, "L2_NORMALIZATION", "LpNormalization"},
                                            {14, "LOGISTIC", "Sigmoid"},
                                            {17, "MAX_POOL_2D", "MaxPool", false},
                                            {18, "MUL", "Mul"},
                                            {19, "RELU", "Relu"},
                                            {20, "RELU_N1_TO_1", "Clip"},
                                            {21, "RELU6", "Clip"},
                                            {22, "RESHAPE", "Reshape", false},
                                            {23, "RESIZE_BILINEAR", "Resize", false},
                                            {25, "SOFTMAX", "Softmax"},
                                            {28, "TANH", "Tanh"},
                                            {34, "PAD", "Pad", false},
                                            {36, "GATHER", "Gather", false},
                                            {39, "TRANSPOSE", "Transpose", false},
                                            {40, "MEAN", "ReduceMean"},
                                            {41, "SUB", "Sub"},
                                            {42, "DIV", "Div"},
                                            {43, "SQUEEZE", "Squeeze", false},
                                            {45, "STRIDED_SLICE", "Slice", false},
                                            {49, "SPLIT", "Split", false},
                                            {60, "PADV2", "Pad", false},
                                            {65, "SLICE", "Slice", false},
                                            {67, "TRANSPOSE_CONV", "ConvTranspose"},
                                            {70, "EXPAND_DIMS", "Unsqueeze", false},
                                            {74, "SUM", "ReduceSum"},
                                            {97, "RESIZE_NEAREST_NEIGHBOR", "Resize", false},
                                            {98, "LEAKY_RELU", "LeakyRelu"},
                                            {102, "SPLIT_V", "Split", false},
                                            {114, "QUANTIZE", "QuantizeLinear"},
                                            {117, "HARD_SWISH", "HardSwish"},
                                            {126, "BATCH_MATMUL", "MatMul"},
                                            {130, "BROADCAST_TO", "Expand", false},
                                            {132, "CONV_3D", "Conv"},
                                            {141, "CONV_3D_TRANSPOSE", "ConvTranspose"},
                                            {150, "GELU", "Gelu"}};
  const OperatorName* found = std::ranges::find(kNames, code, &OperatorName::code);
  return found == std::end(kNames) ? nullptr : found;
}

void fuse_activation(int activation, Output& output) {
  enum : uint8_t { kNone, kRelu, kMinusOneToOne, kRelu6 };
  const auto stored = [&](float real) {
    const double value = double{std::round(real / *output.scale)} + output.zero_point;
    return static_cast<int32_t>(
        std::clamp<double>(value, lowest(output.dtype), highest(output.dtype)));
  };
  output.min = output.max = std::nullopt;
  if (activation != kNone) output.min = stored(activation == kMinusOneToOne ? -1 : 0);
  if (activation == kMinusOneToOne) output.max = stored(1);
  if (activation == kRelu6) output.max = stored(6);
}

}  // namespace quantcheck::tflite_facts
