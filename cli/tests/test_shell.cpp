#include "cli/tests/test_shell.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>

#include "corpus/store.h"
#include "reports/report.h"

namespace quantcheck::testing {

Lines searching_commands() {
  if (std::filesystem::exists(QUANTCHECK_BUILD_DIR "/libexec/quantcheck-fuzzer"))
    return {"check", "fuzz --workdir w"};
  MESSAGE("fuzz is not tested: the fuzzer needs clang 19");
  return {"check"};
}

int Shell::shell(const std::string& command) {
  const int status = std::system(
      fmt::format("cd {} && {{ {}\n}} >out 2>err", shell_quote((folder / "").string()), command)
          .c_str());
  out = text("out");
  err = text("err");
  return WEXITSTATUS(status);
}

void Shell::expect(int status, const std::string& command) {
  const int actual = shell(command);
  REQUIRE_MESSAGE(actual == status, command, "\n", out, err);
}

void Shell::need(const std::string& program) {
  if (shell("command -v " + program) != 0)
    skip(program + " is not installed; ./run test installs it");
}

std::string Shell::text(const std::string& file) const { return read_file(folder / file); }

Report Shell::report(const std::string& file) const { return parse_report(text(file), file); }

}  // namespace quantcheck::testing
