// Follows docs/tutorial.md as a reader would, so that the page cannot go stale. The test takes its
// files and commands from three kinds of code block on the page:
//
// - A block after "Save this as `NAME`:" is written to that file.
// - A `diff` block is applied to the file that the sentence before it names.
// - In a `console` block, a line that starts with "$ " is a command, and the lines below it are its
//   output. A command must exit with 0, unless "$ echo $?" follows and shows another status.
#include <algorithm>
#include <regex>
#include <sstream>

#include "package/tests/test_project.h"

namespace quantcheck::testing {
namespace {

using TextLines = std::vector<std::string>;

struct CodeBlock {
  std::string introduction;  // The last line of prose before the block.
  std::string language;
  TextLines lines;
};

std::vector<CodeBlock> code_blocks(const std::string& page) {
  std::vector<CodeBlock> blocks;
  std::istringstream stream(page);
  std::string prose;
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with("```")) {
      CodeBlock block{prose, line.substr(3), {}};
      while (std::getline(stream, line) && line != "```") block.lines.push_back(line);
      blocks.push_back(std::move(block));
    } else if (!line.empty()) {
      prose = line;
    }
  }
  return blocks;
}

std::string file_named_in(const std::string& sentence) {
  std::smatch match;
  REQUIRE_MESSAGE(std::regex_search(sentence, match, std::regex("`([^`]+)`:$")), sentence);
  return match[1];
}

// Returns the parts of a quoted line that the real output must contain. Counts, hashes and shrunk
// values are left out, because they change whenever the generators do.
TextLines stable_parts(const std::string& line) {
  static const std::regex key_line(R"(^ *(FOUND|PASS|FAIL|kind|fails if|replay|100%|\.\.\. ))");
  static const std::regex separator(R"(\.\.\.|: .*| and |fails if +)");
  if (!std::regex_search(line, key_line)) return {};
  return {std::sregex_token_iterator(line.begin(), line.end(), separator, -1), {}};
}

class Tutorial : public Project {
 public:
  void follow(const CodeBlock& block) {
    if (block.language == "console") {
      run_commands(block.lines);
    } else if (block.language == "diff") {
      REQUIRE(block.lines.size() == 2);
      replace(file_named_in(block.introduction), block.lines[0].substr(1),
              block.lines[1].substr(1));
    } else {
      std::string source;
      for (const std::string& line : block.lines) source += line + '\n';
      write_file(folder / file_named_in(block.introduction), source);
    }
  }

  std::vector<int> statuses;

 private:
  void run_commands(const TextLines& lines) {
    const auto is_command = [](const std::string& line) { return line.starts_with("$ "); };
    for (auto command = lines.begin(); command != lines.end();) {
      REQUIRE_MESSAGE(is_command(*command), *command);
      const auto end = std::find_if(command + 1, lines.end(), is_command);
      const bool shows_status = lines.end() - end >= 2 && *end == "$ echo $?";
      statuses.push_back(shows_status ? std::stoi(end[1]) : 0);
      expect(statuses.back(),
             "PATH=" + shell_quote(QUANTCHECK_BUILD_DIR) + ":\"$PATH\"; " + command->substr(2));
      for (const std::string& line : TextLines(command + 1, end)) {
        for (const std::string& part : stable_parts(line))
          CHECK_MESSAGE(contains(out, part), *command, " does not print '", part, "':\n", out);
      }
      command = shows_status ? end + 2 : end;
    }
  }
};

TEST_CASE_FIXTURE(Tutorial, "the tutorial goes from a buggy kernel to a regression test") {
  for (const CodeBlock& block : code_blocks(read_file(QUANTCHECK_SOURCE_DIR "/docs/tutorial.md")))
    follow(block);
  // Both `check` and `replay` must have shown the bug, and the last command must have passed.
  REQUIRE(std::ranges::count(statuses, 1) == 2);
  CHECK(statuses.back() == 0);
}

// At a depth of 1 the tail is the whole loop, so the zero point seems to be dropped everywhere.
TEST_CASE_FIXTURE(Tutorial, "the tutorial's bug gets one finding and no cause, with any seed") {
  for (const CodeBlock& block : code_blocks(read_file(QUANTCHECK_SOURCE_DIR "/docs/tutorial.md"))) {
    if (statuses.empty()) follow(block);  // The first commands build the plugin.
  }
  for (const char* seed : {"2", "3", "4", "5", "5"}) {
    expect(1, shell_quote(QUANTCHECK_BUILD_DIR "/quantcheck") +
                  " check --plugin build/libmy_plugin.so --corpus " + seed + " --seed " + seed);
    CHECK_MESSAGE(contains(out, "Findings: 1."), out);
    CHECK_FALSE_MESSAGE(contains(out, "    cause "), out);
  }
}

}  // namespace
}  // namespace quantcheck::testing
