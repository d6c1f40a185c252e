// Tests row strides, guards, registers and domains on the example microkernel.
#include "package/tests/test_behaviours.h"

namespace quantcheck::testing {
namespace {

class Microkernel : public Project {
 public:
  Microkernel() {
#ifndef __x86_64__
    skip("the example is written for AVX2");
#endif
    expect(0, "cp " + shell_quote(QUANTCHECK_BUILD_DIR "/share/quantcheck/examples") +
                  "/gemm_4x8*.c .");
    build();
    expect(0, kProgram + " list" + plugin);
    if (contains(out, "unavailable")) skip(out);
  }

  void build(const std::string& source = "gemm_4x8_plugin.c") {
    expect(0, "cc -O2 -g -Wall -Werror -shared -fPIC -I " +
                  shell_quote(QUANTCHECK_BUILD_DIR "/include") + " " + source + " -lm -o gemm.so");
  }

  // The default search finds the mistake, as one finding that replays until it is fixed.
  Finding find_mistake(const std::string& right, const std::string& wrong) {
    replace("gemm_4x8.c", right, wrong);
    build();
    expect(1, kProgram + " check --json report.json" + plugin);
    const std::vector<Finding> findings = report().kernels.at(0).findings;
    REQUIRE_MESSAGE(findings.size() == 1, out);
    expect(1, findings[0].replay);
    replace("gemm_4x8.c", wrong, right);
    build();
    expect(0, findings[0].replay);
    return findings[0];
  }

  const std::string plugin = " --plugin ./gemm.so";
};

TEST_CASE_FIXTURE(Microkernel, "the example passes, with and without gaps between its rows") {
  expect(0, kProgram + " check --json report.json" + plugin);
  const KernelReport kernel = report().kernels.at(0);
  CHECK(kernel.covered.at("row-gaps") > 100);
  CHECK(kernel.covered.at("row-gaps") < 900);
  CHECK(kernel.exercised(Property::keeps_registers) == kernel.cases);
  CHECK(report().kernels.at(0).domain.starts_with("op == fully_connected and"));
}

TEST_CASE_FIXTURE(Microkernel, "the depth used as the input's row stride is found") {
  const Finding finding = find_mistake("a + m * a_stride + k", "a + m * depth + k");
  CHECK(read_case(folder / finding.file).test.gaps == RowGaps{1, 0});
  CHECK(contains(finding.condition, "input_gap"));
  expect(77, kProgram + " replay --kernel builtin/scalar " + shell_quote(finding.file));
  CHECK(contains(out, "does not declare row strides"));
}

TEST_CASE_FIXTURE(Microkernel, "a store that runs into the gap after a row is found") {
  const Finding finding =
      find_mistake("n + i < columns;", "n + i < (m + 1 < rows ? c_stride : columns);");
  CHECK(finding.site == "between rows of output");
  CHECK(read_case(folder / finding.file).test.gaps == RowGaps{0, 1});
  CHECK(contains(finding.stack.at(0), "gemm_4x8.c:"));
}

TEST_CASE_FIXTURE(Microkernel, "a read past the packed weights is found") {
  const Finding finding =
      find_mistake("    for (size_t m = 0; m < rows; ++m) {\n      __m256 scaled",
                   "    (void)*(const volatile int8_t*)packed;\n"
                   "    for (size_t m = 0; m < rows; ++m) {\n      __m256 scaled");
  CHECK(contains(finding.failure, "reads byte 1 past the end of its own heap block"));
}

TEST_CASE_FIXTURE(Microkernel, "flush-to-zero that is left on is found, and hides nothing") {
  const std::string loop = "  for (size_t n = 0; n < columns; n += NR) {";
  const std::string flushing = "  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);\n" + loop;
  const Finding finding = find_mistake(loop, flushing);
  CHECK(finding.kind == Kind::clobber);
  CHECK(finding.failure == "run() leaves flush-to-zero in MXCSR changed");
  replace("gemm_4x8.c", loop, flushing);
  replace("gemm_4x8.c", "a + m * a_stride + k", "a + m * depth + k");
  build();
  expect(1, kProgram + " check --json report.json" + plugin);
  CHECK(report().kernels.at(0).findings.size() == 2);
}

TEST_CASE_FIXTURE(Microkernel, "every command keeps to a declared domain") {
  // The kernel is wrong just outside its domain, in a shape and in a value.
  replace("gemm_4x8.c", "(uint8_t)(steps[i] + c_zero)",
          "(uint8_t)(steps[i] + c_zero + (depth % 3 == 0 || multiplier > 2 ? 9 : 0))");
  build();
  expect(1, kProgram + " check --cases 100 --json report.json" + plugin);
  const Finding finding = report().kernels.at(0).findings.at(0);
  replace("gemm_4x8_plugin.c", "clamp == none",
          "clamp == none and depth % 3 != 0 and multiplier < 2");
  build();
  expect(77, finding.replay);
  CHECK(contains(out, "outside the contract: the kernel's domain needs "));
  for (const std::string& command : searching_commands())
    expect(0, kProgram + " " + command + " --cases 300" + plugin);
  expect(0, kProgram + " probe --cases 200" + plugin);
  expect(0, kProgram + " generate --cases 100 --out drawn --kernel example/gemm-4x8" + plugin);
  expect(0, kProgram + " replay drawn --json report.json" + plugin);
  CHECK(report().kernels.at(0).cases == 100);
  expect(0, kProgram + " list" + plugin);
  CHECK(contains(out, "and depth % 3 != 0 and multiplier < 2"));

  replace("gemm_4x8_plugin.c", "depth % 3", "dept % 3");
  build();
  expect(2, kProgram + " list" + plugin);
  CHECK(contains(err, "example/gemm-4x8: domain: "));
  CHECK(contains(err, "the nearest feature is 'depth'"));
}

#ifdef __x86_64__
TEST_CASE_FIXTURE(Microkernel, "each behaviour gets its verdict on this machine") {
  build(kBehavioursSource);
  check_behaviours(*this, kProgram + " replay" + plugin,
                   {{"clobbers", "release() leaves the callee-saved r13 changed"}});
}
#endif

}  // namespace
}  // namespace quantcheck::testing
