// Compares the readers with the runtimes, on networks that the real tools make.
#include "models/tests/test_networks.h"

namespace quantcheck {
namespace {

using namespace testing;

TEST_CASE_FIXTURE(Networks, "each layer from PyTorch and ONNX Runtime's tools is as it runs") {
  const auto operators = compare(framework_python("exporters"), "onnx", Rounding::unspecified);
  for (const char* name : {"Conv",
                           "ConvTranspose",
                           "Gemm",
                           "MatMul",
                           "Concat",
                           "QLinearConv",
                           "QGemm",
                           "QLinearMatMul",
                           "QLinearConcat",
                           "none f32 u8 tensor-asymmetric",
                           "DynamicQuantizeMatMul f32 u8 tensor-asymmetric",
                           "MatMulNBits f32 u4 none",
                           "MatMulNBits f32 u4 block-symmetric",
                           "MatMul f32 u4 none",
                           "MatMul f32 s4 none",
                           "Conv s16 s4 none",
                           "MatMul s16 s4 none",
                           "add",
                           "max_pool",
                           "average_pool",
                           "rearrange",
                           "quantize",
                           "dequantize"})
    CHECK_MESSAGE(operators.contains(name), std::string(name));
}

TEST_CASE_FIXTURE(Networks, "each layer from TensorFlow's converter is as it runs") {
  const auto operators = compare(framework_python("tflite"), "tflite", accuracy_of_tflite());
  for (const char* name : {"CONV_2D",
                           "DEPTHWISE_CONV_2D",
                           "TRANSPOSE_CONV",
                           "FULLY_CONNECTED",
                           "CONCATENATION",
                           "CONV_2D f32 s8 row-asymmetric",
                           "DEPTHWISE_CONV_2D f32 s8 row-asymmetric",
                           "TRANSPOSE_CONV f32 s8 row-asymmetric",
                           "FULLY_CONNECTED f32 s8 row-asymmetric",
                           "CONV_2D s16 s8 none",
                           "DEPTHWISE_CONV_2D s16 s8 none",
                           "TRANSPOSE_CONV s16 s8 none",
                           "FULLY_CONNECTED s16 s8 none",
                           "CONV_2D s8 s4 none",
                           "DEPTHWISE_CONV_2D s8 s4 none",
                           "FULLY_CONNECTED s8 s4 none",
                           "max_pool",
                           "mean",
                           "pad",
                           "rearrange",
                           "quantize",
                           "dequantize"})
    CHECK_MESSAGE(operators.contains(name), std::string(name));
}

}  // namespace
}  // namespace quantcheck
