// The raw format holds a case for the fuzzer, and is what libFuzzer leaves in a crash-* file. It is
// compact and quick to read. docs/fuzzing.md gives the layout.
#pragma once

#include <string>
#include <string_view>

#include "oracle/case.h"

namespace quantcheck {

struct RawCase {
  std::string kernel;
  Case test;
};

bool is_raw_case(std::string_view bytes);
std::string format_raw_case(const std::string& kernel, const Case& test);
RawCase parse_raw_case(std::string_view bytes);  // Throws Error unless the case is valid.

}  // namespace quantcheck
