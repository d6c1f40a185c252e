// Any bytes must give an array that reads back the same once it is written, or an Error.
#include "models/arrays/npy.h"

#include "oracle/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace quantcheck;
  Array array;
  try {
    array = parse_npy({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  if (parse_npy(format_npy(array)) != array || array.values().size() != array.size()) std::abort();
  return 0;
}
