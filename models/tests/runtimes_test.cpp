// Runs exports on the real runtimes, with no quantcheck in the process.
#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace testing;

struct Runtimes : Shell {
  // This leaves out the cases that the runtimes are known to get wrong: empty batches, huge values,
  // and SAME padding whose last window ends three before the input does.
  template <class Exporter>
  void write_cases(const std::string& extension, const Exporter& exporter, Contract contract = {}) {
    contract.narrow_weights = true;
    const size_t count = contract.formats.is_static_8_bit() ? 100 : 50;
    for (auto& [test, bytes] : exported_cases(count, exporter, contract)) {
      test.layout = Layout::nhwc;  // The .npz must have the TFLite model's layout.
      const Reference reference = reference_of(test);
      bool is_tame = reference.size() > 0;
      for (size_t i = 0; i < reference.size(); ++i) {
        const double terms = std::abs(reference.sums[i]) + std::abs(reference.accumulator(i));
        is_tame =
            is_tame && terms < 0x1p22 && std::abs(reference.in_steps(i, test.output)) < 0x1p22;
      }
      for (size_t i = 0; i < test.windows.size() && test.op == Op::conv; ++i) {
        const Axis axis = geometry_of(test).axes[i];
        is_tame = is_tame && (test.form.padding == Form::Padding::explicit_pads ||
                              (axis.size - 1) % axis.stride < axis.kernel_span() + 2);
      }
      if (!is_tame) continue;
      const std::string name = fmt::format("case{}", written++);
      write_file(folder / (name + extension), bytes);
      if (extension == ".tflite") write_file(folder / (name + ".npz"), export_npz(test).bytes);
    }
  }

  void run_all(const std::string& python) {
    CHECK(shell(python + " " +
                shell_quote(QUANTCHECK_SOURCE_DIR "/models/tests/runtimes_test.py")) == 0);
    CHECK(written > 70);
    CHECK(contains(out, fmt::format("ran {}\n", written)));
  }

  int written = 0;
};

TEST_CASE_FIXTURE(Runtimes, "TFLite and ONNX Runtime run our models and get our answers") {
  const std::string python = framework_python("tflite");
  write_cases(".tflite", export_tflite);
  write_cases(".py", [](const Case& test) {
    // These types meet the known bug conv-integer-s8u8-saturates.
    if (test.op == Op::conv && test.input().dtype == DType::s8 && test.weights.dtype == DType::u8)
      throw Error("this test cannot express s8 x u8");
    return export_onnxruntime_script({test});
  });
  write_cases(".py", [](const Case& test) {
    return export_tflite_script({test, {}, FindingRecord{"tflite/reference"}});
  });
  for (const Contract& contract : {with_every_format(), with_onnx_dynamic_formats()}) {
    write_cases(
        ".py", [](const Case& test) { return export_onnxruntime_script({test}); }, contract);
  }
  Contract tflite;
  tflite.formats = {.inputs = {DType::s8, DType::s16, DType::f32},
                    .weights = {DType::s8, DType::s4},
                    .biases = {DType::s32, DType::s64, DType::f32},
                    .outputs = {DType::s8, DType::s16, DType::f32},
                    .quantizers = {Quantizer::row_symmetric, Quantizer::row_asymmetric}};
  write_cases(
      ".py",
      [](const Case& test) {
        // These cases meet the known bugs hybrid-depthwise-one-scale, hybrid-groups-one-scale and
        // depthwise-16x4-not-unpacked.
        const std::vector<float>& scales = test.weights.scale;
        const bool has_one_scale = std::ranges::count(scales, scales[0]) == std::ssize(scales);
        if (test.groups > 1 && (test.has_float_sums() ? has_one_scale
                                                      : test.input().dtype == DType::s16 &&
                                                            test.weights.dtype == DType::s4))
          throw Error("this test cannot express that");
        return export_tflite_script({test});
      },
      tflite);
  run_all(python);
  CHECK_MESSAGE(!contains(err, "FAULT"), err);
}

TEST_CASE_FIXTURE(Runtimes, "PyTorch scripts pass where it is right, and show a known bug") {
  const std::string python = framework_python("torch");
  write_cases(".py", [](Case test) {
    test.earlier_calls.clear();
    if (is_concat(test) && !is_8_bit(test.output.dtype))
      throw Error("this test cannot express s32");
    if (test.op == Op::conv_transpose && test.windows.size() == 3)
      throw Error("QNNPACK cannot express 3D");
    return export_torch_script({test, {}, FindingRecord{"torch/qnnpack"}});
  });
  const std::string known =
      QUANTCHECK_SOURCE_DIR "/corpus/cases/torch/qnnpack-stale-output-scale.json";
  REQUIRE(run("export --out known.py " + shell_quote(known)) == 0);
  ++written;
  run_all(python);
  CHECK_MESSAGE(err.substr(std::min(err.find("FAULT"), err.size())) == "FAULT known.py: mismatch\n",
                err);
}

}  // namespace
}  // namespace quantcheck
