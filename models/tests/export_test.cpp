// Tests that the readers read each export back, and that they withstand damaged files.
#include <tflite_schema.h>

#include "models/fuzz_entry.h"
#include "models/onnx/graph.h"
#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace testing;

void check_round_trips(Export (*exporter)(const Case&)) {
  for (const auto& [test, bytes] : exported_cases(240, exporter)) {
    INFO(describe(test));
    Case back = only_layer(bytes);
    REQUIRE(back.inputs.size() == test.inputs.size());
    for (size_t i = 0; i < test.inputs.size(); ++i) {
      REQUIRE(element_count(back.inputs[i].shape) == std::ssize(test.inputs[i].data));
      back.inputs[i].data = test.inputs[i].data;
    }
    const Reference wanted = reference_of(test);
    const Reference got = reference_of(back);
    REQUIRE(got.size() == wanted.size());
    size_t different = 0;
    for (size_t i = 0; i < got.size(); ++i) different += got.real(i) != wanted.real(i) ? 1 : 0;
    CHECK(different == 0);
    CHECK(right_outputs(back) == right_outputs(test));
  }
}

TEST_CASE("an ONNX export imports back to the same arithmetic") {
  check_round_trips(export_plain_onnx);
}
TEST_CASE("a TFLite export imports back to the same arithmetic") {
  check_round_trips(export_tflite);
}

Case plain_conv() {
  return parse_case(R"({"format": 1, "op": "conv", "bias": {"dtype": "s32", "data": 7},
    "input": {"dtype": "s8", "shape": [1, 4, 4, 2], "scale": 0.5, "data": 1},
    "weights": {"dtype": "s8", "shape": [2, 3, 3, 2], "scale": [1, 2], "data": 1},
    "output": {"dtype": "s8", "scale": 0.25, "zero_point": -100}})",
                    "")
      .test;
}

TEST_CASE("an ONNX export is one operator, with every tensor's parameters annotated") {
  const onnx_file::Graph graph = onnx_file::parse(export_onnx(plain_conv()).bytes, {});
  REQUIRE(graph.nodes.size() == 1);
  CHECK(graph.nodes[0].type == "QLinearConv");
  for (const auto& [name, scale] : {std::pair("input", 0.5), {"weights", 1}, {"output", 0.25}}) {
    CHECK(graph.constants.at(graph.annotations.at(name).scale)[0] == scale);
  }
  CHECK(graph.constants.at(graph.annotations.at("output").zero_point)[0] == -100);
}

TEST_CASE("a refusal names the part that the format cannot express") {
  const auto refusal = [](auto exporter, auto edit) {
    Case test = plain_conv();
    edit(test);
    return error_of([&] { exporter({test}); });
  };
  CHECK(
      contains(refusal(export_tflite, [](Case& t) { t.windows[0].pad_begin = 2; }), "pads_begin"));
  CHECK(contains(refusal(export_tflite, [](Case& t) { t.output.max = 3; }), "output.max 3"));
  CHECK(contains(refusal(export_tflite, [](Case& t) { t.bias->dtype = DType::f32; }), "f32 bias"));
  CHECK(
      contains(refusal(export_tflite, [](Case& t) { t.weights.zero_point[1] = 1; }), "zero_point"));
  CHECK(
      contains(refusal(export_plain_onnx, [](Case& t) { t.output = {DType::s32, {}}; }), "a bias"));
  CHECK(contains(
      refusal(export_plain_onnx, [](Case& t) { t.earlier_calls = {{t.input(), t.output}}; }),
      "earlier_calls"));
  CHECK(contains(refusal(export_torch_script, [](Case& t) { t.windows[0].pad_end = 1; }),
                 "pads_end"));
}

TEST_CASE("TFLite's fused activations clamp where TFLite does") {
  for (const auto& [low, high] : {std::pair(-100, 127), {-100, -76}, {-104, -96}}) {
    Case test = plain_conv();
    test.output.min = low;
    test.output.max = high;
    const Output back = only_layer(export_tflite(test).bytes).output;
    CHECK(std::pair(back.lower_clamp(), back.upper_clamp()) == std::pair(low, high));
  }
}

TEST_CASE("an export has the activation, version and release that the converter would write") {
  const auto exported = [](const std::string& name) {
    return export_tflite(read_case(test_file(name)).test).bytes;
  };
  CHECK(only_layer(exported("relu6-tiny-scale.json")).form.activation == Form::Activation::relu);
  CHECK(only_layer(exported("deconv-relu.json")).form.version == 4);
  CHECK(contains(exported("deconv-relu.json"), "2.13.0"));
  const CaseFile uneven = read_case(test_file("convinteger-channel-zero-points.json"));
  CHECK(contains(error_of([&] { export_onnxruntime_script(uneven); }), "zero_point per channel"));
}

TEST_CASE("a model's layer is exported in its own form") {
  CHECK(form_of(only_layer(read_file(test_file("same-stride-over-image.tflite")))).padding ==
        Form::Padding::same_upper);
  for (const char* name : {"same-stride-over-image.tflite", "converter-dynamic-valid.tflite",
                           "pytorch-quantized-export.onnx", "function-and-conv.onnx",
                           "float-concat-after-qgemm.onnx"}) {
    const QuantizedModel model = read_model(test_file(name));
    for (const ModelNode* op : model.layers()) {
      const Case& layer = op->layer->test;
      CHECK(only_layer((model.format == "ONNX" ? export_plain_onnx : export_tflite)(layer).bytes) ==
            layer);
    }
  }
}

TEST_CASE("TFLite's BATCH_MATMUL is an FC, whichever way its weights lie") {
  namespace fb = tflite_file;
  for (const bool transposed : {false, true}) {
    flatbuffers::FlatBufferBuilder builder;
    const auto tensor = [&](const std::vector<int32_t>& shape, uint32_t buffer) {
      const std::vector<float> scale{0.5};
      return fb::CreateTensorDirect(builder, &shape, fb::Type::INT8, buffer, "",
                                    fb::CreateParametersDirect(builder, &scale));
    };
    const std::vector tensors{tensor({4, 5, 2}, 0), tensor({2, 2}, 1), tensor({4, 5, 2}, 0)};
    const std::vector<uint8_t> weights{1, 2, 3, 255};
    const std::vector buffers{fb::CreateBuffer(builder), fb::CreateBufferDirect(builder, &weights)};
    const std::vector inputs{0, 1};
    const std::vector outputs{2};
    const std::vector operators{
        fb::CreateOperatorDirect(builder, 0, &inputs, &outputs, fb::Options::MatMul,
                                 fb::CreateMatMul(builder, false, transposed).Union())};
    const std::vector graphs{
        fb::CreateGraphDirect(builder, &tensors, &inputs, &outputs, &operators)};
    const std::vector codes{fb::CreateOperatorCode(builder, 126)};
    fb::FinishModelBuffer(builder,
                          fb::CreateModelDirect(builder, 3, &codes, &graphs, "", &buffers));
    const Case test =
        only_layer({reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
    CHECK(test.input().shape == Shape{4, 5, 2});
    CHECK(test.weights.data == (transposed ? std::vector{1, 2, 3, -1} : std::vector{1, 3, 2, -1}));
  }
}

TEST_CASE("a damaged model is read or refused, and a truncated one is refused") {
  int read = 0;
  int refused = 0;
  Random random(1);
  for (const auto exporter : {export_plain_onnx, export_tflite}) {
    for (const auto& [test, bytes] : exported_cases(24, exporter)) {
      // Only padding may be missing from a file that is still read.
      for (size_t size = 0; size + 4 < bytes.size(); size += 1 + size / 16)
        REQUIRE_THROWS_AS(read_and_audit(bytes.substr(0, size)), Error);
      for (int round = 0; round < 250; ++round) {
        std::string damaged = bytes;
        for (int64_t count = random.between(1, 3); count > 0; --count)
          damaged[random.below(damaged.size())] =
              static_cast<char>(random.pick<uint64_t>({0, 1, 127, 255, random.next()}));
        try {
          read_and_audit(damaged);
          ++read;
        } catch (const Error&) {
          ++refused;
        }
      }
    }
  }
  CHECK(read > 1000);
  CHECK(refused > 1000);
}

TEST_CASE_FIXTURE(Shell, "a finding's reproducer runs the library that has the bug, and no other") {
  const auto export_of = [](const std::string& name, const std::string& file) {
    return fmt::format("{} export {}/{}.json --out {}", kProgram,
                       shell_quote(QUANTCHECK_SOURCE_DIR "/corpus/cases"), name, file);
  };
  expect(2, export_of("onednn/v2-depthwise-8-taps", "a.py"));
  CHECK(contains(err, "export it as .cpp"));
  expect(2, export_of("torch/qnnpack-stale-padding", "a.cpp"));
  CHECK(contains(err, "export it as .py"));
  expect(0, export_of("tflite/requantizer-overflow", "a.py"));
  CHECK(contains(text("a.py"), "from tensorflow import lite"));
  for (int again = 0; again < 2; ++again)
    expect(0, export_of("onednn/v2-depthwise-8-taps", "a.md"));
  for (const char* part : {": depthwise\n", "**Version:** 2.6.3", "```cpp\n", "// Build: c++ "})
    CHECK_MESSAGE(contains(text("a.md"), part), part);

  CaseFile file = read_case(QUANTCHECK_SOURCE_DIR "/corpus/cases/xnnpack/subconv-stray-write.json");
  file.note = "<b>\n```";
  const std::string report = export_bug_report(file, {"a.cpp", "", {"// ````\n"}}).bytes;
  CHECK(contains(report, R"(\<b\>?\`\`\`)"));
  CHECK(contains(report, "`````cpp\n"));
}

}  // namespace
}  // namespace quantcheck
