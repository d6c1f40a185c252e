// Any bytes must give a case or an Error. A case must be unchanged when written and read back.
#include "corpus/case_file.h"

#include <cstdlib>

#include "oracle/error.h"
#include "oracle/operator.h"
#include "oracle/reference.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace quantcheck;
  CaseFile file;
  try {
    file = parse_case({reinterpret_cast<const char*>(data), size}, "input");
  } catch (const Error&) {
    return 0;
  }
  if (value_count(file.test) > 10'000 || work_of(file.test) > 1e5) return -1;
  reference_of(file.test);
  const std::string text = format_case(file);
  if (format_case(parse_case(text, "output")) != text) std::abort();
  return 0;
}
