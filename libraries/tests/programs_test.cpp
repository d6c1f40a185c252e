// Builds exported programs, and runs them with their library alone. QUANTCHECK_CASE names a known
// bug, whose program must fail. QUANTCHECK_KERNEL names a kernel, whose programs must pass for the
// cases that it passes.
#include <cstdlib>

#include "models/tests/test_support.h"
#include "properties/harness/harness.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

using namespace testing;

struct Programs : Shell {
  void build(const std::string& arguments) {
    expect(0, kProgram + " export --out 'the repro.cpp' " + arguments);
    expect(0, R"sh(sh -c "$(sed -n 's|^// Build: ||p' 'the repro.cpp')")sh");
  }
};

TEST_CASE_FIXTURE(Programs, "a known bug shows with its library alone" *
                                doctest::skip(std::getenv("QUANTCHECK_CASE") == nullptr)) {
  const std::string file = shell_quote(std::getenv("QUANTCHECK_CASE"));
  if (run("replay --timeout 5s " + file) != 0 || !contains(out, "KNOWN "))
    skip("the bug does not show on this machine");
  // With --kernel, the program is written for the version of the library that is installed here.
  const FindingRecord finding =
      read_case(std::getenv("QUANTCHECK_CASE")).finding.value_or(FindingRecord{});
  build(file + " --kernel " + finding.kernel);
  const int status = shell("./repro");
  // A read of stale memory, or a race, may well go right in another process.
  if (status == 0 && !finding.reproducible) skip("the bug did not show this time");
  CHECK_MESSAGE(status == 1, out, err);
  CHECK(contains(out, "FAULT: "));
}

TEST_CASE_FIXTURE(Programs, "a program passes where its kernel does" *
                                doctest::skip(std::getenv("QUANTCHECK_KERNEL") == nullptr)) {
  const KernelInfo kernel = Catalog().select({std::getenv("QUANTCHECK_KERNEL")}).front();
  if (!kernel.unavailable.empty()) skip(kernel.unavailable);
  const Settings settings{.known = read_corpus(QUANTCHECK_SOURCE_DIR "/corpus/cases").known};
  Harness harness(kernel, settings);
  const char* count = std::getenv("QUANTCHECK_CASES");
  int left = count != nullptr ? std::stoi(count) : 2;
  for (uint64_t index = 0; left > 0; ++index) {
    REQUIRE(index < 1'000'000);
    Random random(1, index);
    const Case test = draw_case(random, {kernel.contract});
    const bool is_expressible = test.earlier_calls.empty() || !kernel.name.starts_with("onnx");
    const bool has_gaps =
        test.gaps.input > 0 && test.gaps.output > 0 && geometry_of(test).rows() > 1;
    if (left == 1 && kernel.contract.takes_row_strides && !has_gaps) continue;
    const std::optional<Trial> trial =
        work_of(test) < 20'000 && is_expressible ? Trial::of(harness.worker(), test) : std::nullopt;
    if (!trial) continue;
    const Result result = harness.run(*trial);
    if (result.known != nullptr || result.verdict.state != Verdict::State::passed ||
        result.verdict.outputs - result.verdict.clamped < 8)
      continue;
    write_file(folder / "case.json", format_case({test}));
    build("case.json --kernel " + kernel.name);
    CHECK_MESSAGE(shell("./repro") == 0, describe(test), "\n", out, err);
    --left;
  }
}

}  // namespace
}  // namespace quantcheck
