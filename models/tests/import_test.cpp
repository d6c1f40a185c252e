// Tests import and audit on the small models in data/. Each stands for one way to misread a model.
#include "models/audit.h"
#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace testing;

std::vector<Case> layers_in(const std::string& name, const Shapes& shapes = {}) {
  const QuantizedModel model = read_model(test_file(name), shapes);
  std::vector<Case> layers;
  for (const ModelNode* op : first_four_of(model)) layers.push_back(op->layer->test);
  return layers;
}

TEST_CASE("each valid model has its layers, its reasons for the others, and no error") {
  using Row = std::tuple<std::string, size_t, std::string>;
  for (const auto& [name, count, reason] :
       {Row{"pytorch-quantized-export.onnx", 3, ""}, Row{"converter-dynamic-valid.tflite", 2, ""},
        Row{"ort-optimized-maxpool.onnx", 2, ""},
        Row{"matmulinteger-batched-zero-point.onnx", 2, ""}, Row{"clip-min-over-max.onnx", 1, ""},
        Row{"function-and-conv.onnx", 2, ""}, Row{"output-dtype-0.onnx", 1, ""},
        Row{"gemm-beta-no-bias.onnx", 1, ""},
        Row{"gemm-column-bias.onnx", 0, "the bias varies by row"},
        Row{"gemm-blockwise-bias.onnx", 0, "the bias tensor is quantized in blocks"},
        Row{"float-concat-after-qgemm.onnx", 1,
            "the input tensor is float32, from no DequantizeLinear"}}) {
    const std::string file = name;
    INFO(file);
    const QuantizedModel model = read_model(test_file(name));
    CHECK(first_four_of(model).size() == count);
    std::string reasons;
    for (const OperatorAudit& entry : audit(model)) {
      reasons += entry.op->skipped;
      for (const Remark& remark : entry.remarks) CHECK(remark.severity != Severity::error);
    }
    CHECK(reasons == reason);
  }
}

TEST_CASE("the further operators of a model are layers too, in the order of the graph") {
  using enum Op;
  const QuantizedModel model = read_model(test_file("pytorch-quantized-export.onnx"));
  std::vector<Op> found;
  for (const ModelNode* op : model.layers()) found.push_back(op->layer->test.op);
  CHECK(found == std::vector{quantize, conv, relu, conv, rearrange, fully_connected, dequantize});
}

TEST_CASE("shapes, clamps and zero points are those that the runtime uses") {
  CHECK(layers_in("resize-0.7.onnx").at(0).input().shape == Shape{1, 7, 7, 2});
  CHECK(layers_in("ort-optimized-maxpool.onnx").at(1).input().shape == Shape{1, 8, 8, 8});
  CHECK(layers_in("relu-then-clip.onnx").at(0).output == Output{DType::u8, 0.05F, 128, 128, 148});
  CHECK(layers_in("clip-min-over-max.onnx").at(0).output ==
        Output{DType::u8, 0.05F, 128, 138, 138});
  CHECK(layers_in("output-dtype-0.onnx").at(0).output == Output{DType::u8, 0.05F, 0});
  const std::vector<Case> batch = layers_in("matmulinteger-batched-zero-point.onnx");
  CHECK(batch.at(0).weights.zero_point.at(1) == -25);
  CHECK(batch.at(1).weights.zero_point != batch.at(0).weights.zero_point);
  CHECK(output_shape(batch.at(1)) == Shape{1, 3, 5});
  CHECK(output_shape(
            layers_in("converter-dynamic-valid.tflite", {{"serving_default_x:0", {1, 9, 30, 2}}})
                .at(1)) == Shape{1, 5, 26, 4});
}

TEST_CASE_FIXTURE(
    Shell,
    "open sizes are chosen aloud or given, and a wrong one does not make the model invalid") {
  const std::string model = " " + shell_quote(test_file("converter-dynamic-valid.tflite").string());
  const std::string shape = model + " --shape serving_default_x:0=";
  CHECK(run("audit" + model) == 0);
  CHECK(contains(err, "serving_default_x:0=1x16x16x2 is used"));
  CHECK(run("check --kernel builtin/scalar --model" + shape + "1x5x5x2") == 0);
  CHECK_FALSE(contains(err, "is used"));
  CHECK(run("audit" + shape + "1x4x4x2") == 0);
  CHECK(contains(out, "try another --shape"));
  CHECK(contains(out, "Layers not checked: 1."));
  CHECK(run("audit" + shape + "1x2x2x2") == 2);
  CHECK(contains(err, "only 0 of its 2 quantized layers could be checked"));
  CHECK(run("audit" + shape + "1x9x9x3") == 2);
  CHECK(contains(err, "is 1x?x?x2 in the model"));
  CHECK(run("audit" + model + " --shape y=1") == 2);
  CHECK(contains(err, "its inputs are serving_default_x:0"));
  for (const char* bad : {"", "1x", "x1", "1x0", "1,2", "-1", "99999999999999999999"}) {
    CHECK(run("audit" + shape + bad) == 2);
    CHECK(contains(err, "is not like NAME=1x3x224x224"));
  }
  CHECK(run("check --shape x=1") == 2);
}

}  // namespace
}  // namespace quantcheck
