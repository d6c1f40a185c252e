// Tests other CPUs, under qemu-user.
#include "package/tests/test_behaviours.h"

namespace quantcheck::testing {
namespace {

TEST_CASE_FIXTURE(
    Project, "a NEON kernel passes on AArch64, and its planted bug is found, shrunk and replayed") {
  need("aarch64-linux-gnu-gcc");
  need("qemu-aarch64");
  install();
  const std::string compile =
      "aarch64-linux-gnu-gcc -O2 -Wall -Wextra -Werror -I 'the prefix/include' ";
  expect(0, compile + "-D_GNU_SOURCE -rdynamic 'the prefix'/share/quantcheck/worker/*.c -o worker");
  expect(0,
         compile + "-shared -fPIC 'the prefix/share/quantcheck/examples/neon_fc.c' -lm -o neon.so");
  expect(2, installed + " check --plugin neon.so");
  CHECK(contains(err, "built for another CPU"));

  const std::string target =
      " --plugin ./neon.so --worker ./worker --runner 'qemu-aarch64 -L /usr/aarch64-linux-gnu'";
  expect(1, installed + " check --cases 1000 --json report.json" + target);
  CHECK(report().kernels.at(0).status() == Status::passed);
  CHECK(report().kernels.at(0).exercised(Property::exact_rounding) > 900);
  // The bug needs four particular values. No condition can say that, so it may get a duplicate.
  const std::vector<Finding> findings = report().kernels.at(1).findings;
  CHECK((findings.size() == 1 || findings.size() == 2));
  for (const Finding& finding : findings) {
    CHECK(value_count(read_case(folder / finding.file).test) == 18);
    expect(1, finding.replay);
    expect(0, installed + " replay " + shell_quote(finding.file) + " --kernel neon/fc" + target);
  }

  expect(0, compile + "-Wno-missing-field-initializers -g -shared -fPIC " + kBehavioursSource +
                " -o neon.so");
  check_behaviours(*this, installed + " replay" + target,
                   {{"clobbers", "release() leaves the callee-saved d9 changed"},
                    {"reads-null-bias", "follows a null pointer"}});
  // A block's margin shows this store only after the call, and AArch64 has no single steps.
  expect(1, installed + " replay one.json --kernel wrong/writes-before-block" + target);
  CHECK_MESSAGE(contains(out, "#0 writes_before_block at "), out);

  expect(0, compile + "-Wno-missing-field-initializers -shared -fPIC " +
                shell_quote(QUANTCHECK_SOURCE_DIR "/package/tests/aarch64_plugin.c") +
                " -o neon.so");
  write_file(folder / "copy.json", R"({"format": 1, "op": "concat", "axis": 0,
    "inputs": [{"dtype": "u8", "shape": [1], "scale": 1, "data": 7}], "output": {"dtype": "u8", "scale": 1}})");
  std::map<std::string, std::string> failures{{"x29", "leaves the callee-saved x29 changed"},
                                              {"za", "leaves SME's ZA storage on"},
                                              {"streaming", "leaves SME's streaming mode on"}};
  expect(1, installed + " replay copy.json --json report.json" + target);
  for (const KernelReport& kernel : report().kernels) {
    INFO(kernel.name);
    REQUIRE(kernel.findings.size() == (kernel.name == "right" ? 0 : 1));
    if (kernel.findings.empty()) continue;
    const Finding& found = kernel.findings.front();
    if (failures.contains(kernel.name)) {
      CHECK(found.failure == "run() " + failures[kernel.name]);
      continue;
    }
    CHECK(found.failure.starts_with("run() " + kernel.name.substr(0, kernel.name.find('_')) +
                                    "s byte "));
    CHECK(found.stack.at(0).starts_with(kernel.name + "+0x10 at neon.so+"));
  }
}

TEST_CASE_FIXTURE(Project, "the worker builds for RISC-V, and judges a kernel there") {
  need("riscv64-linux-gnu-gcc");
  need("qemu-riscv64");
  const std::string share = shell_quote(QUANTCHECK_BUILD_DIR "/share/quantcheck");
  const std::string compile = "riscv64-linux-gnu-gcc -O2 -g -Wall -Wextra -Werror -I " +
                              shell_quote(QUANTCHECK_BUILD_DIR "/include") + " ";
  expect(0, compile + "-D_GNU_SOURCE -rdynamic " + share + "/worker/*.c -o worker");
  expect(0, "cp " + share + "/template/*.c .");
  const std::string build = compile + "-shared -fPIC plugin.c my_fc.c -lm -o my.so";
  const std::string check = kProgram +
                            " check --plugin ./my.so --worker ./worker --runner 'qemu-riscv64 -L "
                            "/usr/riscv64-linux-gnu'";
  expect(0, build + " && " + check + " --cases 300");

  replace("my_fc.c", "k < depth;", "k <= depth;");
  expect(1, build + " && " + check + " --where 'depth == 1 and rows == 1' --cases 5");
  CHECK(contains(out, "past the end of the"));
  CHECK_FALSE(contains(out, "may lack this instruction"));

  // The architecture reserves this word, so that no CPU has it.
  replace("my_fc.c", "k <= depth;", "({ __asm__ volatile(\".word 0\"); k < depth; });");
  expect(1, build + " && " + check + " --where 'depth == 1 and rows == 1' --cases 5");
  CHECK(contains(out, "if the runner is an emulator, it may lack this instruction"));
}

#ifdef __x86_64__
TEST_CASE_FIXTURE(Shell, "the same program runs on a CPU without AVX") {
  need("qemu-x86_64");
  const std::string old_cpu = "qemu-x86_64 -cpu Nehalem";
  const std::string check =
      kProgram +
      " check --cases 150 --kernel builtin/scalar --kernel builtin/avx2-fc --json report.json";
  expect(0, check);
  const int64_t clamped = report().kernels.at(0).clamped;
  expect(0, old_cpu + " " + check + " --runner '" + old_cpu + "'");
  CHECK(report().kernels.at(0).clamped == clamped);
  CHECK(report().kernels.at(1).status() == Status::skipped);
  expect(0, old_cpu + " " + kProgram + " generate --out cases --cases 50 --saturation adjacent");
}
#endif

}  // namespace
}  // namespace quantcheck::testing
