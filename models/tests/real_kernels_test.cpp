// Compares the oracle with TFLite and ONNX Runtime, on the models and cases in the folder that
// QUANTCHECK_SHARED names.
#include "generators/edits/setters.h"
#include "models/inputs.h"
#include "models/tests/test_support.h"
#include "models/worst_case.h"
#include "properties/check/check.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

using namespace testing;
Worker worker_for(const std::string& name) {
  const KernelInfo kernel = Catalog().select({name}).front();
  if (!kernel.unavailable.empty()) skip(kernel.name + ": " + kernel.unavailable);
  return {kernel, std::nullopt};
}

// Returns the same sums in a form that both libraries take: with one type, and with the padding in
// the input.
Case in_common_form(Case test) {
  test.layout = Layout::nhwc;
  test.form = {};
  const DType type = is_concat(test) || test.weights.dtype == DType::u8 ? DType::u8 : DType::s8;
  for (Tensor& input : test.inputs) set_dtype(input, type);
  set_output_dtype(test, type);
  if (!is_conv(test)) return test;
  const Tensor old = test.input();
  const Window rows = test.windows[0];
  const Window columns = test.windows[1];
  Tensor& x = test.input();
  x.shape[1] += rows.pad_begin + rows.pad_end;
  x.shape[2] += columns.pad_begin + columns.pad_end;
  x.data.assign(element_count(x.shape), x.zero_point[0]);
  const int64_t length = old.shape[2] * old.shape[3];
  for (int64_t row = 0; row < old.shape[1]; ++row) {
    std::copy_n(&old.data[row * length], length,
                &x.data[((row + rows.pad_begin) * x.shape[2] + columns.pad_begin) * x.shape[3]]);
  }
  for (Window& window : test.windows) window.pad_begin = window.pad_end = 0;
  return test;
}

TEST_CASE("the oracle agrees with TFLite's reference kernels and ONNX Runtime on every layer") {
  Worker tflite = worker_for("tflite/reference");
  Worker s8s8 = worker_for("onnxruntime/s8s8");
  Worker u8u8 = worker_for("onnxruntime/u8u8");
  Worker concat = worker_for("onnxruntime/concat");
  int layers = 0;
  for (const auto& entry : std::filesystem::directory_iterator(shared_path("models"))) {
    if (entry.path().extension() == ".md" || contains(entry.path().string(), "float32")) continue;
    const QuantizedModel model = read_model(entry.path());
    for (const ModelNode* op : first_four_of(model)) {
      INFO(entry.path().filename().string(), " ", op->name);
      Case test = op->layer->test;
      Random random(1, layers++);
      draw_layer_inputs(random, test);
      const Case common = in_common_form(test);
      const bool is_tflite = model.format == "TFLite";
      CHECK(check(tflite, is_tflite ? test : common).state == Verdict::State::passed);
      test.form = {};
      // ONNX Runtime's u8 x s8 kernels saturate on these weights, as the next test shows.
      const bool is_signed = common.output.dtype == DType::s8;
      for (Tensor& input : test.inputs) set_dtype(input, common.output.dtype);
      set_output_dtype(test, common.output.dtype);
      CHECK(check(is_concat(test) ? concat : (is_signed ? s8s8 : u8u8), test).state ==
            Verdict::State::passed);
    }
  }
  CHECK(layers == 10 + 10 + 28 + 55 + 55 + 2);
}

TEST_CASE("the oracle agrees with each model's own runtime on its further operators") {
  Worker tflite = worker_for("tflite/reference");
  Worker onnxruntime = worker_for("onnxruntime/qdq-operators");
  int layers = 0;
  for (const auto& entry : std::filesystem::directory_iterator(shared_path("models"))) {
    if (entry.path().extension() == ".md") continue;
    const QuantizedModel model = read_model(entry.path());
    for (const ModelNode* op : model.layers()) {
      // ONNX Runtime's softmax has known bugs at the output scale 1/255, which one model has.
      if (!op->is_further || op->layer->test.output.scale == 1.0F / 255) continue;
      INFO(entry.path().filename().string(), " ", op->name);
      Case test = op->layer->test;
      Random random(1, layers++);
      draw_layer_inputs(random, test);
      CHECK(check(model.format == "TFLite" ? tflite : onnxruntime, test).state ==
            Verdict::State::passed);
    }
  }
  CHECK(layers > 40);
}

TEST_CASE("XNNPACK's delegate claims the converter's layers as we hand them over") {
  Worker worker = worker_for("tflite/xnnpack");
  for (const std::string name : {"conv2d", "depthwise"}) {
    Case test = only_layer(read_file(shared_path("models/converter_" + name + "_u8.tflite")));
    Random random(1);
    draw_layer_inputs(random, test);
    CHECK(check(worker, test).state == Verdict::State::passed);
  }
}

TEST_CASE("a proof of saturation makes a kernel that uses vpmaddubsw go wrong" *
          doctest::skip(kBuiltinSimd != "builtin/avx2-")) {
  Worker worker = worker_for("builtin/avx2-conv");
  Contract contract = worker.contract();
  contract.saturation = Saturation::none;
  worker.assume(contract);
  int shown = 0;
  const QuantizedModel model = read_model(shared_path("models/ultraface_qoperator_u8.onnx"));
  for (const ModelNode* op : model.layers()) {
    const Case& layer = op->layer->test;
    const auto proof =
        is_concat(layer) || layer.groups > 1 ? std::nullopt : prove_saturation(layer);
    if (!proof || proof->error <= 1.1 || proof->pair.index[0] % 2 != 0) continue;
    Case test = case_of(*proof, layer);
    test.layout = Layout::nhwc;
    CHECK_MESSAGE(check(worker, test).state == Verdict::State::failed, op->name);
    ++shown;
  }
  CHECK(shown > 20);
}

TEST_CASE("TFLite overflows its requantizer, and passes a double rounding only by its contract") {
  const Case overflow = read_case(shared_path("cases/tflite-requantizer-overflow.json")).test;
  const Case quarter = read_case(shared_path("cases/double-rounding.json")).test;
  for (const char* name : {"tflite/reference", "tflite/optimized"}) {
    Worker worker = worker_for(name);
    CHECK(check(worker, overflow).state == Verdict::State::failed);
    CHECK(check(worker, quarter).state == Verdict::State::passed);
    for (const Rounding other : {Rounding::unspecified, Rounding::f32_half_even,
                                 Rounding::f32_half_away, Rounding::fixed_half_up}) {
      worker.assume({.accuracy = other});
      CHECK(check(worker, quarter).state == Verdict::State::failed);
    }
  }
}

}  // namespace
}  // namespace quantcheck
