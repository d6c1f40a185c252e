// Runs layers in their own form on TFLite and ONNX Runtime.
#include "models/inputs.h"
#include "models/tests/test_support.h"
#include "oracle/operators/form.h"
#include "properties/check/check.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

using namespace testing;
Worker runtime(const std::string& name) {
  const KernelInfo kernel = Catalog().select({name}).front();
  if (!kernel.unavailable.empty()) skip(kernel.name + ": " + kernel.unavailable);
  return {kernel, std::nullopt};
}

Case saved(const std::string& name) { return read_case(test_file(name)).test; }

TEST_CASE("XNNPACK's delegate fails a layer with SAME, and passes the same numbers as VALID") {
  Worker xnnpack = runtime("tflite/xnnpack");
  Case test = only_layer(read_file(test_file("same-stride-over-image.tflite")));
  for (int32_t value = 1; value <= 30; ++value) test.input().data.push_back(value);
  CHECK(right_outputs(test) == Values{18});
  CHECK(check(xnnpack, test).state == Verdict::State::failed);
  test.form = {};
  CHECK(check(xnnpack, test).state == Verdict::State::passed);
  Shell user;
  CHECK(user.run("check --kernel tflite/xnnpack --no-known --jobs 1 --model " +
                 shell_quote(test_file("same-stride-over-image.tflite").string())) == 1);
  CHECK(contains(user.out, "padding=same_upper"));
}

TEST_CASE("TFLite runs each operator that a case names, and a bound of half a step is no bug") {
  for (const std::string name : {"tflite/reference", "tflite/optimized", "tflite/xnnpack"}) {
    INFO(name);
    Worker worker = runtime(name);
    Case tie = saved("relu6-tie.json");
    CHECK(check(worker, tie).state ==
          (name == "tflite/xnnpack" ? Verdict::State::refused : Verdict::State::passed));
    tie.form.activation = Form::Activation::relu6;
    CHECK(check(worker, tie).state == Verdict::State::passed);

    Case depthwise = saved("depthwise-one-channel.json");
    CHECK(worker.select(depthwise) == "conv_2d-int8");
    depthwise.form.op = other_operator(depthwise).value_or(Form::Operator::none);
    CHECK(worker.select(depthwise) == "depthwise_conv_2d-int8");
    CHECK(check(worker, depthwise).state == Verdict::State::passed);
    if (name == "tflite/xnnpack") continue;

    // This layer is outside the specification, which has no weight of -128.
    const Case matmul = parse_case(R"({"format": 1, "op": "fully_connected",
      "form": {"operator": "BATCH_MATMUL", "version": 2},
      "input": {"dtype": "s8", "shape": [2, 1, 2], "scale": 1, "data": [1, 2, 0, -3]},
      "weights": {"dtype": "s8", "shape": [3, 2], "scale": 1, "data": [-128, 2, 3, 4, 5, 6]},
      "output": {"dtype": "s8", "scale": 1}})",
                                   "")
                            .test;
    CHECK(worker.select(matmul) == "batch_matmul-int8");
    CHECK(check(worker, matmul).state == Verdict::State::passed);
  }
}

TEST_CASE("a conv of one channel is also checked as a depthwise conv") {
  Worker worker = runtime("tflite/optimized");
  Case empty = saved("depthwise-one-channel.json");
  CHECK(check(worker, empty).other_path == "depthwise_conv_2d-int8");
  // An empty batch meets the known bug depthwise-empty-batch, which CONV_2D does not have.
  empty.input().shape[0] = 0;
  empty.input().data.clear();
  const Verdict verdict = check(worker, empty);
  CHECK(testing::contains(verdict.failure.value_or(Failure{}).detail, "DEPTHWISE_CONV_2D"));
}

TEST_CASE("ONNX Runtime runs s8 x u8, and a QDQ layer only through its optimizer") {
  Worker s8u8 = runtime("onnxruntime/s8u8");
  CHECK(check(s8u8, saved("s8u8-convinteger.json")).got == Values{-600});
  Worker qdq = runtime("onnxruntime/qdq");
  Worker u8s8 = runtime("onnxruntime/u8s8");
  for (const char* name :
       {"relu-then-clip.onnx", "clip-min-over-max.onnx", "gemm-beta-no-bias.onnx"}) {
    Case test = only_layer(read_file(test_file(name)));
    Random random(1);
    draw_layer_inputs(random, test);
    CHECK(check(qdq, test).state == Verdict::State::passed);
    CHECK_FALSE(u8s8.select(test));
  }
}

TEST_CASE("each of ONNX's forms gives the oracle's result, with any activation") {
  using enum Form::Operator;
  Worker qdq = runtime("onnxruntime/qdq");
  Worker u8u8 = runtime("onnxruntime/u8u8");
  for (const Form::Operator op :
       {conv, conv_transpose, gemm, matmul, qlinear_conv, qlinear_matmul, qgemm}) {
    const bool is_conv = op == conv || op == conv_transpose || op == qlinear_conv;
    Case test =
        parse_case(fmt::format(R"({{"format": 1, "op": "{}", "layout": "NCHW", "groups": {},
      "input": {{"dtype": "u8", "shape": [2, 4, 4], "scale": 0.02, "zero_point": 100, "data": 0}},
      "weights": {{"dtype": "u8", "shape": {}, "scale": 0.003, "zero_point": 120, "data": 0}},
      "bias": {{"dtype": "s32", "data": 900}}, "output": {{"dtype": "u8", "scale": 0.03, "zero_point": 50}}}})",
                               op == conv_transpose ? "conv_transpose"
                                                    : (is_conv ? "conv" : "fully_connected"),
                               is_conv ? 2 : 1, is_conv ? "[6, 2, 3]" : "[6, 4]"),
                   "")
            .test;
    if (op == qlinear_matmul) test.bias.reset();
    Random random(1);
    for (Tensor* tensor : {&test.input(), &test.weights}) {
      for (int32_t& value : tensor->data) value = static_cast<int32_t>(random.between(0, 255));
    }
    for (uint8_t code = 0; code < 4; ++code) {
      test.form = {op, 13, {}, Form::Activation{code}};
      test.output = clamps_of(test.form.activation, test.output).front();
      Worker& worker = test.form.is_qdq() ? qdq : u8u8;
      INFO(describe(test));
      CHECK(worker.select(test) == std::string(name_of(op)));
      CHECK(check(worker, test).state == Verdict::State::passed);
    }
  }
}

}  // namespace
}  // namespace quantcheck
