#define DOCTEST_CONFIG_IMPLEMENT
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "cmake/tests/testing.h"

namespace quantcheck::testing {
namespace {

constexpr int kSkipStatus = 77;

bool is_skipping = false;  // The test case under way has called skip().
unsigned skipped = 0;
unsigned failed = 0;
int assertions = 0;

// doctest counts a case that skip() has ended as a failure, and is content with a filter that
// matches no test. This keeps the counts that decide the exit status.
struct Counter : doctest::ConsoleReporter {
  using ConsoleReporter::ConsoleReporter;

  void test_case_end(const doctest::CurrentTestCaseStats& stats) override {
    const bool is_skipped =
        std::exchange(is_skipping, false) && stats.numAssertsFailedCurrentTest == 0;
    skipped += is_skipped ? 1 : 0;
    failed += is_skipped || stats.testCaseSuccess ? 0 : 1;
    if (!is_skipped) ConsoleReporter::test_case_end(stats);
  }

  void test_run_end(const doctest::TestRunStats& stats) override {
    assertions = stats.numAsserts;
    doctest::TestRunStats counted = stats;
    counted.numTestCasesFailed = failed;
    counted.numTestCasesPassingFilters -= skipped;
    ConsoleReporter::test_run_end(counted);
  }
};

}  // namespace

void skip(const std::string& reason) {
  std::printf("SKIPPED: %s\n", reason.c_str());
  std::fflush(stdout);
  is_skipping = true;
  throw doctest::detail::TestFailureException();
}

}  // namespace quantcheck::testing

int main(int argc, char** argv) {
  using namespace quantcheck::testing;
  setenv("RC_PARAMS", "seed=1 max_success=500", 0);
  doctest::registerReporter<Counter>("counted", 0, true);
  doctest::Context context(argc, argv);
  context.addFilter("reporters", "counted");
  const int status = context.run();
  if (context.shouldExit() || (status != 0 && skipped == 0)) return status;
  if (failed > 0) return 1;
  if (skipped > 0) return kSkipStatus;
  if (assertions > 0) return 0;
  std::puts("No assertion ran, so nothing has passed.");
  return 1;
}
