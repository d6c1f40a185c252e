// What a kernel has printed, which may end in a sanitizer's report or a Python traceback.
#pragma once

#include <string>
#include <vector>

namespace quantcheck {

std::vector<std::string> split_lines(std::string_view printed);

// The last few lines, and a report or traceback whole, with the names of its frames.
std::vector<std::string> lines_to_show(std::string_view printed);

// The last line that is the kernel's own; empty if there is none.
std::string last_words(std::string_view printed);

}  // namespace quantcheck
