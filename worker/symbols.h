// Looks up the function and source line of a place in a program or library, from the file's own
// symbols and DWARF.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace quantcheck {

// A field is empty, or 0, if the file does not give it.
struct SourcePlace {
  std::string function;
  std::string file;
  int line = 0;
  // The offset counts from the function's symbol. An inlined function has no symbol.
  uint64_t offset = 0;
  bool has_symbol = false;
};

// Returns one place for each function that was inlined at the offset, the innermost first. Any
// thread may call this.
std::vector<SourcePlace> look_up_source(const std::string& binary, uint64_t offset);

}  // namespace quantcheck
