// Tests the worker with no operating system, under qemu.
#include "package/tests/test_behaviours.h"

namespace quantcheck::testing {
namespace {

class Firmware : public Project {
 public:
  void start(const std::string& cpu) {
    need("arm-none-eabi-gcc");
    need("qemu-system-arm");
    install();
    expect(0, installed + " init --target " + cpu + " app");
    replace("app/CMakeLists.txt", "-O2 -g",
            "-O2 -g -Wall -Wextra -Wno-missing-field-initializers -Werror");
    expect(0, "cmake -S app -B app/build");
    CHECK(err.empty());
    expect(0, build);
  }

  Finding find_mistake(const std::string& right, const std::string& wrong) {
    replace("app/my_fc.c", right, wrong);
    expect(0, build);
    expect(1, installed + " check --cases 200 --json report.json" + plugin);
    const Finding finding = report().kernels.at(0).findings.at(0);
    expect(1, finding.replay);
    replace("app/my_fc.c", wrong, right);
    expect(0, build);
    expect(0, finding.replay);
    return finding;
  }

  void use_behaviours() {
    expect(0, "cp " + kBehavioursSource + " app");
    replace("app/CMakeLists.txt", "plugin.c my_fc.c", "behaviours_plugin.c");
    expect(0, build);
  }

  void check_faults() {
    check_behaviours(*this, installed + " replay" + plugin,
                     {{"clobbers", "release() leaves the callee-saved d9 changed"},
                      {"asserts", "dies of a failed assertion in asserts at behaviours_plugin.c:"},
                      {"traps", "dies of an instruction that this processor does not run in traps"},
                      {"recurses", "dies of a stack overflow"},
                      {"jumps-the-guard", "dies of a stack overflow"}});
  }

  const std::string build = "cmake --build app/build --parallel 2";
  const std::string plugin = " --plugin app/build/my_firmware";
};

TEST_CASE_FIXTURE(Firmware, "a Helium kernel passes under ctest, and its planted bugs are found") {
  start("cortex-m55");
  expect(0, "ctest --test-dir app/build --output-on-failure");
  CHECK(contains(out, "properties/my/fc"));
  CHECK(find_mistake("vctp8q(depth - k)", "vctp8q(k > 0 ? depth - k - 1 : depth)").cause ==
        "dropped-tail");
  const Finding overrun = find_mistake("vldrbq_z_s8(x + k, lanes)", "vldrbq_s8(x + k)");
  CHECK(overrun.site == "after input");
  CHECK(contains(overrun.stack.back(), "my_fc.c:"));

  write_file(folder / "large.json", R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "s8", "shape": [1, 1000], "scale": 1, "data": 0},
    "weights": {"dtype": "s8", "shape": [1000, 1000], "scale": 1, "data": 0},
    "bias": {"dtype": "s32", "data": 0}, "output": {"dtype": "s8", "scale": 1}})");
  expect(77, installed + " replay large.json" + plugin);
  CHECK(contains(out, "and the target has room for"));

  // A real attribute and an accuracy cross to the target as they do to a process.
  write_file(folder / "app/leaky.c", R"(#include <quantcheck/helpers.h>
static int32_t run(const qc_kernel* kernel, const qc_problem* p, void* state) {
  const qc_tensor* x = p->inputs[0];
  const qc_tensor* y = p->output;
  (void)kernel, (void)state;
  for (int64_t i = 0; i < qc_elements(y); ++i) {
    const double centered = qc_code(x, i) - x->zero_point[0];
    const double slope = (centered < 0 ? qc_attribute_real(p, "alpha") : 1.0) * x->scale[0] / y->scale[0];
    const double stored = rint(centered * rint(slope * 256) / 256) + y->zero_point[0];
    ((int8_t*)y->data)[i] = (int8_t)fmin(fmax(stored, -128), 127);
  }
  return QC_OK;
}
const qc_kernel* qc_get_kernel(size_t index) {
  static const qc_kernel leaky = {sizeof(qc_kernel), .name = "my/leaky", .run = run,
      .domain = "op == leaky_relu and output_type == s8", .accuracy = "multiplier_fraction_bits = 8"};
  return index == 0 ? &leaky : NULL;
})");
  replace("app/CMakeLists.txt", "plugin.c my_fc.c", "leaky.c");
  expect(0, build);
  expect(0, installed + " check --cases 200" + plugin);
  replace("app/leaky.c", "bits = 8", "bits = 16");
  expect(0, build);
  expect(1, installed + " check --cases 200 --fail-fast --corpus leaky" + plugin);
  replace("app/CMakeLists.txt", "leaky.c", "plugin.c my_fc.c");

  use_behaviours();
  check_faults();
  // The count of calls starts again after a fault, as it would in a new process.
  expect(1, installed + " check --kernel later/aborts --cases 20 --json report.json" + plugin);
  const Finding later = report().kernels.at(0).findings.at(0);
  CHECK(later.reproducible);
  expect(1, later.replay);
}

TEST_CASE_FIXTURE(Firmware, "a DSP kernel passes under ctest, and the older MPU guards it too") {
  start("cortex-m4");
  expect(0, "ctest --test-dir app/build --output-on-failure");
  CHECK(find_mistake("k + 4 <= depth", "k < depth").kind == Kind::out_of_bounds);
  use_behaviours();
  check_faults();

  // An emulator that is missing or dies is an error, and no finding.
  expect(2, "PATH=/nowhere " + installed + " check" + plugin);
  CHECK(contains(err, "the package qemu-system-arm"));
  write_file(
      folder / "dies.sh",
      "test -e started && exit 1\n: > started\nexec qemu-system-arm -M mps2-an386 -display none "
      "-monitor none -serial none -semihosting -kernel \"$1\"\n");
  expect(2, installed + " check --kernel right/plain --runner 'sh dies.sh'" + plugin);
  CHECK(contains(err, "lost the connection"));
  CHECK_FALSE(contains(out, "FAIL"));

  // A board needs only its two functions.
  replace("app/CMakeLists.txt",
          "target_link_libraries(my_firmware PRIVATE quantcheck::cortex_m_qemu m)", R"(
      set(qemu "${quantcheck_DIR}/../../../share/quantcheck/worker/cortex_m/qemu")
      target_sources(my_firmware PRIVATE uart_board.c "${qemu}/start.c")
      target_link_options(my_firmware PRIVATE -nostartfiles "-T${qemu}/link.ld")
      target_link_libraries(my_firmware PRIVATE quantcheck::cortex_m m))");
  expect(0, "cp " + shell_quote(QUANTCHECK_SOURCE_DIR "/package/tests/uart_board.c") + " app && " +
                build);
  expect(2, installed + " list" + plugin);
  CHECK(contains(err, "give a --runner"));
  const std::string by_serial_port = installed + " replay one.json" + plugin +
                                     " --runner 'exec qemu-system-arm -M mps2-an386 -display none "
                                     "-monitor none -serial stdio -kernel'";
  expect(0, by_serial_port + " --kernel right/uses-its-heap");
  expect(1, by_serial_port + " --kernel wrong/reads-past-input");
  CHECK(contains(out, "byte 1 past the end of the input"));
}

TEST_CASE_FIXTURE(Firmware, "each ARMv7-M program runs on the board of its own CPU") {
  start("cortex-m7");
  // This wrapper comes before the real qemu, and notes the board.
  write_file(folder / "bin/qemu-system-arm",
             "#!/bin/sh\necho \"$2\" >board\nPATH=${PATH#*:}\nexec qemu-system-arm \"$@\"\n");
  const std::string check =
      "chmod +x bin/* && PATH=\"$PWD/bin:$PATH\" " + installed + " check --cases 30" + plugin;
  expect(0, check);
  CHECK(text("board") == "mps2-an500\n");
  // The compiler's macros are the same for this CPU as for a Cortex-M4.
  expect(0,
         "cmake app/build '-DCMAKE_C_FLAGS=-mcpu=cortex-m7+nofp.dp -mfloat-abi=hard "
         "--specs=nano.specs' && " +
             build);
  expect(0, check);
  CHECK(text("board") == "mps2-an500\n");
  expect(
      0,
      "cmake app/build '-DCMAKE_C_FLAGS=-mcpu=cortex-m4 -mfloat-abi=hard --specs=nano.specs' && " +
          build);
  expect(0, check);
  CHECK(text("board") == "mps2-an386\n");
}

TEST_CASE_FIXTURE(Project, "a project for a Cortex-M says which package is missing") {
  expect(2, kProgram + " init --target cortex-m0 app");
  CHECK_FALSE(std::filesystem::exists(folder / "app"));
  expect(0, kProgram + " init --target cortex-m4 app");
  expect(1,
         "cmake -S app -B app/build -DCMAKE_FIND_ROOT_PATH=/nowhere "
         "-DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=ONLY");
  CHECK(contains(err, "gcc-arm-none-eabi"));
}

}  // namespace
}  // namespace quantcheck::testing
