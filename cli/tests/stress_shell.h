// A fixture for the tests that run the kernels of stress_plugin.c.
#pragma once

#include <fmt/format.h>

#include "cli/tests/test_shell.h"
#include "corpus/known.h"
#include "corpus/store.h"

namespace quantcheck::testing {

inline const std::string kStress = " --plugin " + shell_quote(QUANTCHECK_STRESS_PLUGIN);

class Stress : public Shell {
 public:
  static std::string on(const std::string& kernel, const std::string& command) {
    return fmt::format("{} {} --json report.json --kernel {}{}", kProgram, command,
                       shell_quote(kernel), kStress);
  }
  static std::string known(const std::string& arguments) {
    return fmt::format("{} known {}{}", kProgram, arguments, kStress);
  }
  // The limit only keeps a broken build from hanging the tests.
  static std::string wait_until(const std::string& condition) {
    return fmt::format("for i in $(seq 2000); do {} && break; sleep 0.05; done", condition);
  }
  static void need_fuzzer() {
    if (searching_commands().size() == 1) skip("the fuzzer is not built: it needs clang 19");
  }

  KernelReport kernel() const { return report().kernels.at(0); }
  std::vector<SavedCase> corpus() const { return read_corpus(folder / "corpus").findings; }

  // Searches the kernel, and returns the file of its one finding.
  std::string find(const std::string& name, const std::string& options = "") {
    expect(1, on(name, "check --cases 300 " + options));
    REQUIRE_MESSAGE(kernel().findings.size() == 1, out);
    return kernel().findings.front().file;
  }
  std::string find_and_accept(const std::string& name, const std::string& options = "") {
    const std::string file = find(name, options);
    expect(0, known(file + " --cases 50 --reason accepted " + options));
    return file;
  }
};

}  // namespace quantcheck::testing
