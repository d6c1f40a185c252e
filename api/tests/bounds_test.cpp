// This test is linked with AddressSanitizer, and asks it which bytes a kernel could touch.
#include <quantcheck/quantcheck.h>

#include "cmake/tests/testing.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer's name.
extern "C" int __asan_address_is_poisoned(const volatile void* address);

namespace quantcheck {
namespace {

void check_ends_with_its_data(const qc_tensor& tensor) {
  int64_t size = tensor.dtype == QC_U8 || tensor.dtype == QC_S8 ? 1 : 4;
  for (int32_t axis = 0; axis < tensor.rank; ++axis) size *= tensor.shape[axis];
  const char* end = static_cast<const char*>(tensor.data) + size;
  INFO(size, " bytes");
  CHECK(__asan_address_is_poisoned(end) != 0);
  if (size > 0) CHECK(__asan_address_is_poisoned(end - 1) == 0);
}

TEST_CASE("each buffer ends where its data does") {
  for (const char* where : {"op != concat and batch > 0", "op != concat and batch == 0"}) {
    const Generator generator(where);
    for (uint64_t seed = 0; seed < 40; ++seed) {
      const Problem problem = generator.draw(seed);
      for (const qc_tensor* tensor :
           {problem->inputs[0], problem->weights, problem->bias, problem->output}) {
        if (tensor != nullptr) check_ends_with_its_data(*tensor);
      }
    }
  }
}

}  // namespace
}  // namespace quantcheck
