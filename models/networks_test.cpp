// The readers against the runtimes, on networks that the real tools make.
#include <set>

#include "models/test_support.h"
#include "oracle/form.h"

namespace quantcheck {
namespace {

using namespace testing;

struct Networks : Shell {
  // Gives the operators that it met.
  std::set<std::string_view> compare(const std::string& python, const std::string& tools,
                                     Rounding rounding) {
    expect(0, fmt::format("{} {} {} {}", python,
                          shell_quote(QUANTCHECK_SOURCE_DIR "/models/networks_test.py"), tools,
                          kProgram));
    std::set<std::string_view> operators;
    for (const std::filesystem::path& path : find_case_files(folder / "recorded")) {
      const CaseFile file = read_case(path);
      const Case& test = file.test;
      INFO(path.filename().string(), ": ", describe(test));
      CHECK(judge(test, test.output, reference_of(test), file.recorded.back().value_or(Values()),
                  rounding)
                .passed());
      operators.insert(name_of(test.form.op));
    }
    return operators;
  }
};

TEST_CASE_FIXTURE(Networks, "each layer from PyTorch and ONNX Runtime's tools is as it runs") {
  const auto operators = compare(framework_python("exporters"), "onnx", Rounding::unspecified);
  for (const char* name :
       {"Conv", "ConvTranspose", "Gemm", "MatMul", "Concat", "QLinearConv", "QGemm",
        "QLinearMatMul", "QLinearConcat", "ConvInteger", "MatMulInteger"})
    CHECK_MESSAGE(operators.contains(name), std::string(name));
}

TEST_CASE_FIXTURE(Networks, "each layer from TensorFlow's converter is as it runs") {
  const auto operators = compare(framework_python("tflite"), "tflite", Rounding::fixed_any);
  for (const char* name :
       {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "CONCATENATION"})
    CHECK_MESSAGE(operators.contains(name), std::string(name));
}

}  // namespace
}  // namespace quantcheck
