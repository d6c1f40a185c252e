// Compares the oracle with a runtime's own tensors, which networks_test.py records for each layer.
#pragma once

#include <set>

#include "models/tests/test_support.h"
#include "worker/catalog.h"

namespace quantcheck::testing {

// Allows what either set of TFLite's own kernels declares.
inline Accuracy accuracy_of_tflite() {
  std::string clauses;
  for (const KernelInfo& kernel : Catalog().select({"tflite/reference", "tflite/optimized"}))
    clauses += kernel.contract.accuracy.text() + ";";
  return {Rounding::fixed_any, clauses};
}

struct Networks : Shell {
  // Returns the operators that it met, both by name alone and with types, as in "CONV_2D s16 s8
  // none".
  std::set<std::string> compare(const std::string& python, const std::string& tools,
                                const Accuracy& accuracy, const std::string& files = "") {
    expect(0, fmt::format("{} {} {} {} {}", python,
                          shell_quote(QUANTCHECK_SOURCE_DIR "/models/tests/networks_test.py"),
                          tools, kProgram, files));
    std::set<std::string> operators;
    for (const std::filesystem::path& path : find_case_files(folder / "recorded")) {
      const CaseFile file = read_case(path);
      const Case& test = file.test;
      // ONNX Runtime's QLinearSoftmax has a known bug at this scale.
      if (test.op == Op::softmax && test.output.scale == 1.0F / 255 &&
          contains(path.string(), "optimized"))
        continue;
      INFO(path.filename().string(), ": ", describe(test));
      CHECK(judge(test, test.output, reference_of(test), file.recorded.back().value_or(Values()),
                  accuracy)
                .passed());
      if (is_further_operator(test.op)) {
        operators.emplace(name_of(test.op));
        continue;
      }
      operators.emplace(name_of(test.form.op));
      operators.insert(fmt::format("{} {} {} {}", name_of(test.form.op),
                                   name_of(test.input().dtype), name_of(test.weights.dtype),
                                   name_of(test.quantizer)));
      ++layers;
    }
    return operators;
  }

  int layers = 0;  // This leaves out the further operators.
};

}  // namespace quantcheck::testing
