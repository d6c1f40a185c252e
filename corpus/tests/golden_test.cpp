#include "cmake/tests/testing.h"
#include "corpus/store.h"

namespace quantcheck {
namespace {

TEST_CASE("the oracle gives the results that PyTorch gave in float64") {
  const std::filesystem::path folder = QUANTCHECK_SOURCE_DIR "/corpus/tests/golden";
  int examples = 0;
  for (const std::filesystem::path& path : find_case_files(folder)) {
    const CaseFile file = read_case(path);
    const Reference reference = reference_of(file.test);
    Values quantized(reference.size());
    for (size_t i = 0; i < quantized.size(); ++i)
      quantized[i] = reference.quantized(i, file.test.output);
    CHECK_MESSAGE(quantized == file.recorded.back(), path.string());
    ++examples;
  }
  CHECK(examples >= 8);
}

}  // namespace
}  // namespace quantcheck
