// Compares the oracle with ONNX's own test vectors, through the reader.
#include <regex>

#include "models/onnx/graph.h"
#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace onnx_file;

TEST_CASE("the oracle gives ONNX's results for its quantized convs and matmuls") {
  const std::filesystem::path root = QUANTCHECK_ONNX_VECTORS;
  if (!std::filesystem::exists(root)) testing::skip("install libonnx-testdata");
  // Later releases put the types into the names of QLinearMatMul's vectors.
  const std::regex wanted(
      "test_(qlinearconv|qlinearmatmul_[23]D(_uint8_float32)?|matmulinteger|.*convinteger.*)");
  int vectors = 0;
  for (const std::filesystem::path& folder : std::filesystem::directory_iterator(root)) {
    if (!std::regex_match(folder.filename().string(), wanted)) continue;
    ++vectors;
    INFO(folder.string());
    const auto tensor = [&](const std::string& file) {
      return parse_tensor(read_file(folder / "test_data_set_0" / (file + ".pb")));
    };
    // The vectors feed even the weights at run time.
    Graph graph = parse(read_file(folder / "model.onnx"), {});
    for (size_t i = 1; i < graph.inputs.size(); ++i)
      graph.constants[graph.inputs[i]] = tensor(fmt::format("input_{}", i));
    const Constant input = tensor("input_0");
    const Constant output = tensor("output_0");
    size_t read = 0;
    size_t compared = 0;
    const QuantizedModel model = model_of(graph);
    for (const ModelNode* op : model.layers()) {
      Case test = op->layer->test;
      Tensor& x = test.input();
      while (std::ssize(x.data) < element_count(x.shape))
        x.data.push_back(static_cast<int32_t>(input[read++]));
      x.data = data_from_layout(test, x.shape, x.data);
      for (const double value :
           data_to_layout(test, output_shape(test), testing::right_outputs(test)))
        CHECK(value == output[compared++]);
    }
    CHECK(compared == output.size());
  }
  CHECK(vectors >= 6);
}

}  // namespace
}  // namespace quantcheck
