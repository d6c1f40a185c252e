#include "cmake/testing.h"
#include "corpus/store.h"

namespace quantcheck {
namespace {

TEST_CASE("the oracle gives the results that PyTorch gave in float64") {
  const std::filesystem::path folder = QUANTCHECK_SHARED_DIR "/cases";
  if (!std::filesystem::exists(folder)) testing::skip("there is no " + folder.string());
  int examples = 0;
  for (const std::filesystem::path& path : find_case_files(folder)) {
    const CaseFile file = read_case(path);
    if (!path.filename().string().starts_with("example-")) continue;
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
