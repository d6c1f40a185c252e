// The names of a place in a program or library, from its own symbols and DWARF.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace quantcheck {

// Each part is empty, or 0, if the file does not say.
struct SourcePlace {
  std::string function;
  std::string file;
  int line = 0;
  uint64_t offset = 0;  // From the function's symbol. An inlined function has none.
  bool has_symbol = false;
};

// One for each function that was inlined there, the innermost first. Safe on any thread.
std::vector<SourcePlace> look_up_source(const std::string& binary, uint64_t offset);

}  // namespace quantcheck
