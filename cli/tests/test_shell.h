// A fixture for tests that run the program as users do, in a folder of their own.
#pragma once

#include "cmake/tests/testing.h"
#include "properties/record.h"
#include "worker/connection.h"

namespace quantcheck::testing {

inline const std::string kProgram = shell_quote(QUANTCHECK_PROGRAM);
inline const std::string kPlugin = " --plugin " + shell_quote(QUANTCHECK_TEST_PLUGIN);
inline const std::string kTricky = " --plugin " + shell_quote(QUANTCHECK_TRICKY_PLUGIN);

// Returns the commands that search. `fuzz` is left out, with a message, if the fuzzer is not built.
Lines searching_commands();

class Shell {
 public:
  int shell(const std::string& command);
  int run(const std::string& arguments) { return shell(kProgram + " " + arguments); }
  // Fails the test, with all that the command printed, unless it ends with this status.
  void expect(int status, const std::string& command);
  // Skips the test case unless the program is on PATH.
  void need(const std::string& program);

  std::string text(const std::string& file) const;
  Report report(const std::string& file = "report.json") const;

  Scratch folder;
  std::string out;
  std::string err;
};

}  // namespace quantcheck::testing
