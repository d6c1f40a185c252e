// Any bytes must give an ONNX, TFLite or GGUF model, or an Error.
#include "models/fuzz_entry.h"
#include "oracle/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  quantcheck::read_and_audit({reinterpret_cast<const char*>(data), size});
  return 0;
} catch (const quantcheck::Error&) {
  return 0;
}
