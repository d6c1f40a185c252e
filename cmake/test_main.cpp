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

Scratch::Scratch() {
  std::string name = std::filesystem::temp_directory_path() / "quantcheck test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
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
