// Tests plugins that are built with each sanitizer of GCC and clang.
#include "cli/tests/guards_shell.h"

namespace quantcheck::testing {
namespace {

struct Sanitized : Guards {
  // A compiler that is missing, or that lacks the runtime, is left out with a message.
  Lines compilers_with(const std::string& sanitizer) {
    write_file(folder / "empty.c", "int main(void) { return 0; }\n");
    Lines commands;
    for (const std::string& compiler : Lines{"gcc", kClang}) {
      const std::string command = compiler + " -fsanitize=" + sanitizer;
      if (!compiler.empty() && shell(command + " empty.c -o empty") == 0) {
        commands.push_back(command);
      } else if (compiler != "gcc" || sanitizer != "memory") {
        MESSAGE("not tested, since it is not installed: ", command);
      }
    }
    return commands;
  }

  // The kernel's report must be a finding, and a right kernel must pass in that same build.
  Finding find_report(const std::string& name, const std::string& report) {
    expect(0, on("right/joins", "check --cases 30"));
    expect(1, on(name, "replay fc.json"));
    const Finding finding = kernel().findings.at(0);
    CHECK_MESSAGE(contains(finding.failure, "trips " + report), finding.failure);
    return finding;
  }

  const std::string kClang =
      std::string_view(QUANTCHECK_CLANG).empty() ? "" : shell_quote(QUANTCHECK_CLANG) + " -x c";
};

TEST_CASE_FIXTURE(Sanitized, "UBSan's report is a finding, and the heap keeps its guards") {
  for (const std::string& compiler : compilers_with("undefined")) {
    INFO(compiler);
    build(compiler);
    const Finding finding = find_report("wrong/undefined", "UndefinedBehaviorSanitizer");
    CHECK(finding.stack.at(0).ends_with(line_of("overflows")));
    CHECK(contains(joined(finding.output, "\n"), "signed integer overflow"));
    expect(1, on("wrong/write-after-free", "replay fc.json"));
  }
}

TEST_CASE_FIXTURE(Sanitized,
                  "a report counts even from a runtime that the plugin keeps to itself") {
  if (shell("gcc -print-file-name=libubsan.a | grep -q ^/") != 0) return;
  build("gcc -fsanitize=undefined -static-libubsan -Wl,--exclude-libs,ALL");
  CHECK(contains(find_report("wrong/undefined", "UndefinedBehaviorSanitizer").failure,
                 line_of("overflows")));
  CHECK(find("wrong/undefined").reproducible);
}

TEST_CASE_FIXTURE(Sanitized, "a C++ kernel may throw and catch under GCC's ASan") {
  write_file(folder / "throws.cpp",
             "static const int caught = [] { try { throw 1; } catch (int i) { return i; } }();\n");
  if (std::ranges::count(compilers_with("address"), "gcc -fsanitize=address") == 0) return;
  build("gcc -fsanitize=address throws.cpp -lstdc++");
  expect(0, on("right/plain", "replay fc.json"));
}

TEST_CASE_FIXTURE(Sanitized, "ThreadSanitizer's report names both accesses of a race") {
  for (const std::string& compiler : compilers_with("thread")) {
    INFO(compiler);
    build(compiler);
    const Finding finding = find_report("wrong/data-race", "ThreadSanitizer (data race)");
    const auto names_it = [](const std::string& line) { return contains(line, line_of("races")); };
    CHECK_MESSAGE(std::ranges::count_if(finding.output, names_it) >= 2, out);
  }
}

TEST_CASE_FIXTURE(Sanitized, "under ASan, overruns, uninitialized blocks and leaks all show") {
  for (const std::string& compiler : compilers_with("address")) {
    INFO(compiler);
    build(compiler);
    find_report("wrong/overrun", "AddressSanitizer (heap-buffer-overflow)");
    expect(1, on("wrong/uninit-pad", "replay fc.json"));
    expect(0, on("wrong/leaks", "check --cases 30"));
    CHECK(contains(warnings(), "it leaks about 1000 bytes"));
  }
}

TEST_CASE_FIXTURE(Sanitized, "MemorySanitizer sees an uninitialized value reach the output") {
  for (const std::string& compiler : compilers_with("memory")) {
    build(compiler);
    find_report("wrong/uninit-bias", "MemorySanitizer");
  }
}

}  // namespace
}  // namespace quantcheck::testing
