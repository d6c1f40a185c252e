// Tests plugins that are built with each of clang's kinds of coverage, as other fuzzers' builds
// are.
#include "package/tests/test_project.h"

namespace quantcheck::testing {
namespace {

class Covered : public Project {
 public:
  void build(const std::string& flags) {
    need("clang-19");
    const std::string source = shell_quote(QUANTCHECK_SOURCE_DIR);
    expect(0, "clang-19 -O2 -shared -fPIC " + flags + " -I " + source + "/kernels/include " +
                  source + "/fuzz/tests/test_plugin.c -o plugin.so");
  }

  static std::string on_plugin(const std::string& arguments) {
    return kProgram + " " + arguments + " --plugin plugin.so --seed 1 --jobs 1 --json report.json";
  }
};

TEST_CASE_FIXTURE(Covered, "a plugin with any kind of coverage loads") {
  for (const std::string kind : {"trace-pc-guard", "inline-bool-flag",
                                 "trace-pc-guard,pc-table,indirect-calls,trace-div,trace-gep"}) {
    build("-fsanitize-coverage=" + kind);
    expect(0, on_plugin("check --kernel fuzz/right --cases 20"));
    CHECK(report().kernels.at(0).cases == 20);
  }
}

TEST_CASE_FIXTURE(Covered, "trace-pc-guard leads the fuzzer through a chain of comparisons") {
  if (!std::filesystem::exists(QUANTCHECK_BUILD_DIR "/libexec/quantcheck-fuzzer"))
    skip("the fuzzer is not built: it needs clang 19");
  build("-fsanitize=address -fsanitize-coverage=trace-pc-guard,trace-cmp");
  expect(1, on_plugin("fuzz --kernel fuzz/chain --cases 2000 --workdir w"));
  const KernelReport kernel = report().kernels.at(0);
  REQUIRE(kernel.findings.size() == 1);
  CHECK(read_case(folder / kernel.findings.front().file).test.input().data.at(0) == 0x51);
}

}  // namespace
}  // namespace quantcheck::testing
