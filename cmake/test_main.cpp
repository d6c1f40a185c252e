#define DOCTEST_CONFIG_IMPLEMENT
#include <cstdio>
#include <cstdlib>

#include "cmake/testing.h"

namespace quantcheck::testing {
namespace {

int assertions = 0;

// doctest itself is content with a filter that matches no test.
struct AssertionCounter : doctest::ConsoleReporter {
  using ConsoleReporter::ConsoleReporter;

  void test_run_end(const doctest::TestRunStats& stats) override {
    assertions = stats.numAsserts;
    ConsoleReporter::test_run_end(stats);
  }
};

}  // namespace

void skip(const std::string& reason) {
  std::printf("SKIPPED: %s\n", reason.c_str());
  std::fflush(stdout);
  std::_Exit(77);
}

}  // namespace quantcheck::testing

int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=1 max_success=500", 0);
  doctest::registerReporter<quantcheck::testing::AssertionCounter>("counted", 0, true);
  doctest::Context context(argc, argv);
  context.addFilter("reporters", "counted");
  const int status = context.run();
  if (status != 0 || context.shouldExit() || quantcheck::testing::assertions > 0) return status;
  std::puts("No assertion ran, so nothing has passed.");
  return 1;
}
