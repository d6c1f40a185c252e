#include "properties/check/printed.h"

#include <algorithm>
#include <sstream>

#include "worker/connection.h"
#include "worker/stack.h"

namespace quantcheck {
namespace {

constexpr ptrdiff_t kLastLines = 10;
constexpr size_t kLongestLastWords = 300;

bool starts_a_report(const std::string& line) {
  constexpr std::string_view kStarts[] = {"Traceback (most recent call last)",
                                          "(most recent call first)",
                                          "Fatal Python error",
                                          "==ERROR: ",
                                          "Sanitizer: CHECK failed",
                                          "WARNING: ThreadSanitizer",
                                          "WARNING: MemorySanitizer",
                                          ": runtime error: "};
  return std::ranges::any_of(
      kStarts, [&](std::string_view start) { return line.find(start) != std::string::npos; });
}

}  // namespace

std::vector<std::string> split_lines(std::string_view printed) {
  std::vector<std::string> lines;
  std::istringstream stream{std::string(printed)};
  for (std::string line; std::getline(stream, line);) {
    if (!line.empty()) lines.push_back(one_line(line));
  }
  return lines;
}

std::vector<std::string> lines_to_show(std::string_view printed) {
  std::vector<std::string> lines = split_lines(printed);
  const auto report = std::ranges::find_if(lines, starts_a_report);
  std::transform(report, lines.end(), report, with_source_names);
  lines.erase(lines.begin(), report - std::min(report - lines.begin(), kLastLines));
  return lines;
}

std::string last_words(std::string_view printed) {
  const std::vector<std::string> lines =
      split_lines(printed.substr(0, printed.find("Fatal Python error")));
  return lines.empty() ? "" : lines.back().substr(0, kLongestLastWords);
}

}  // namespace quantcheck
