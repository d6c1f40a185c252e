// Tests the commands on layers that are not static and 8-bit.
#include <nlohmann/json.hpp>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"

namespace quantcheck::testing {
namespace {

// The case computes 127 * 1 + 10.25 * 4, and a quantizer rounds the 10.25 to 10.
std::string dynamic_case(const std::string& recorded = "") {
  return R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "f32", "shape": [1, 2], "data": [127, 10.25]},
    "weights": {"dtype": "u4", "shape": [1, 2], "block": 32, "scale": 1, "zero_point": 8, "data": [9, 12]},
    "output": {"dtype": "f32")" +
         recorded + "}}";
}

TEST_CASE_FIXTURE(Shell, "oracle prints the real result of a float input, and its bound") {
  write_file(folder / "q4.json", dynamic_case());
  expect(0, kProgram + " oracle q4.json");
  const nlohmann::json answer = nlohmann::json::parse(out);
  CHECK(answer.at("real").at(0) == 168);
  CHECK(answer.at("bound").at(0) < 0.01);
}

TEST_CASE_FIXTURE(Shell,
                  "a file is judged by the kernel's own quantizer, and a recording by the file's") {
  write_file(folder / "q4.json", dynamic_case(", \"data\": [167]"));
  expect(1, kProgram + " replay q4.json --recorded");
  write_file(folder / "right.json", dynamic_case(", \"data\": [168]"));
  expect(0, kProgram + " replay right.json --recorded");
  expect(77, kProgram + " replay q4.json --kernel builtin/scalar");
  CHECK(contains(out + err, "does not declare u4 weights"));
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
  expect(0, kProgram + " replay q4.json --kernel builtin/avx2-q4");
  expect(0,
         kProgram + " bench q4.json --kernel builtin/avx2-q4 --kernel builtin/formats --time 1ms");
  CHECK(contains(out, "builtin/avx2-q4"));
#endif
}

TEST_CASE_FIXTURE(Shell,
                  "each search finds misordered codes, names them, and saves a file that replays") {
  for (const std::string& command : searching_commands()) {
    expect(1, kProgram + " " + command +
                  " --kernel 'planted/*/formats-2-bit-reversed' --cases 200 --corpus c --json "
                  "report.json");
    const Finding finding = report().kernels.at(0).findings.at(0);
    CHECK(finding.cause == "weight-packing");
    expect(1, kProgram + " replay " + shell_quote(finding.file));
    std::filesystem::remove_all(folder / "c");
  }
}

}  // namespace
}  // namespace quantcheck::testing
