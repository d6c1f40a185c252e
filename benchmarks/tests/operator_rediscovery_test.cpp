// Tests that a search from an empty corpus finds the runtimes' best-known bugs in operators without
// weights.
#include <fmt/format.h>

#include "benchmarks/detection.h"
#include "benchmarks/rediscovery.h"
#include "cmake/tests/testing.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

void rediscover(const std::string& name, const std::string& kernel) {
  const std::filesystem::path path = QUANTCHECK_SOURCE_DIR "/corpus/cases/" + name + ".json";
  const std::vector known{known_finding_in({path, read_case(path)}).value()};
  const std::vector<KernelInfo> kernels = Catalog().matching(kernel);
  if (kernels.empty() || kernels[0].version != known[0].record().version)
    testing::skip("it needs the runtimes of ./run frameworks");
  Worker worker(kernels[0], std::nullopt);
  // The search is told only the operator and the input type, which keeps the test short.
  const Settings settings{.where = Condition::parse(fmt::format(
                              "op == {} and input_type == {}", name_of(known[0].file.test.op),
                              name_of(known[0].file.test.input().dtype)))};
  const auto found = search_afresh(kernels, {.cases = 600, .settings = settings}).second;
  CHECK_MESSAGE(std::ranges::any_of(found,
                                    [&](const SavedCase& saved) {
                                      return attribute(saved.file, worker, known).fault != nullptr;
                                    }),
                name);
}

TEST_CASE("a search finds ONNX Runtime's bugs in pooling, softmax and resize") {
  rediscover("onnxruntime/average-pool-counts-overhang", "onnxruntime/operators");
  rediscover("onnxruntime/softmax-int8-wraps", "onnxruntime/operators");
  rediscover("onnxruntime/linear-resize-truncates", "onnxruntime/qdq-operators");
}

TEST_CASE("a search finds TFLite's bugs in sum and softmax") {
  rediscover("tflite/sum-int8-read-as-uint8", "tflite/reference");
  rediscover("tflite/softmax-long-row-aborts", "tflite/reference");
}

}  // namespace
}  // namespace quantcheck
