// These functions pick lines from what a kernel has printed, which may end in a sanitizer's report
// or a Python traceback.
#pragma once

#include <string>
#include <vector>

namespace quantcheck {

std::vector<std::string> split_lines(std::string_view printed);

// Returns the last few lines, and the whole of a report or traceback with its frames named.
std::vector<std::string> lines_to_show(std::string_view printed);

// Returns the last line that the kernel itself has printed, if there is one.
std::string last_words(std::string_view printed);

}  // namespace quantcheck
