// The parser must accept any bytes without crashing.
#include "worker/arm_attributes.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  quantcheck::parse_arm_attributes({reinterpret_cast<const char*>(data), size});
  return 0;
}
