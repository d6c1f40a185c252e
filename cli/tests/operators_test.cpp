// Tests the commands on the operators without weights, and the accuracy that a kernel declares.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"

namespace quantcheck::testing {
namespace {

// Builds the manual's add as add.so, with each pair's first text replaced by its second.
void build_manual_add(Shell& shell,
                      const std::vector<std::pair<std::string, std::string>>& changes = {}) {
  const std::string manual = read_file(QUANTCHECK_SOURCE_DIR "/docs/operators.md");
  const size_t start = manual.find("#include <math.h>");
  std::string source = manual.substr(start, manual.find("```", start) - start);
  for (const auto& [from, to] : changes) {
    REQUIRE(contains(source, from));
    source.replace(source.find(from), from.size(), to);
  }
  write_file(shell.folder / "add.c", source);
  shell.need("cc");
  shell.expect(0, "cc -O1 -shared -fPIC add.c -o add.so -lm -I" +
                      shell_quote(QUANTCHECK_SOURCE_DIR "/kernels/include"));
}

TEST_CASE_FIXTURE(Shell, "the manual's add passes, and fails if it truncates under any accuracy") {
  build_manual_add(*this);
  for (const std::string& command : searching_commands())
    expect(0, kProgram + " " + command + " --plugin ./add.so --cases 300");
  build_manual_add(
      *this,
      {{"rintf", "floorf"},
       {".run = run,", R"(.run = run, .accuracy = "multiplier_bits = 15; double_rounding",)"}});
  expect(1, kProgram + " check --plugin ./add.so --cases 300 --fail-fast");
  expect(1, kProgram + " probe --plugin ./add.so --cases 100");
}

TEST_CASE_FIXTURE(Shell,
                  "probe finds the accuracy of a short multiplier, which a search then accepts") {
  // The kernel rounds each input's multiplier to 10 bits after the point.
  const std::pair<std::string, std::string> shortens(
      "return x->scale[0] *",
      "return (float)(rint(1024.0 * x->scale[0] / y->scale[0]) / 1024) * y->scale[0] *");
  build_manual_add(*this, {shortens});
  expect(1, kProgram + " check --plugin ./add.so --fail-fast --corpus first");
  expect(0, kProgram + " probe --plugin ./add.so --cases 500 --json probe.json");
  const std::string accuracy =
      nlohmann::json::parse(text("probe.json"))["kernels"][0]["contract"]["accuracy"];
  CHECK(accuracy == "multiplier_fraction_bits = 10 if op == add and input_type != s16");
  build_manual_add(
      *this,
      {shortens, {".run = run,", fmt::format(R"(.run = run, .accuracy = "{}",)", accuracy)}});
  expect(0, kProgram + " check --plugin ./add.so --seed 2 --corpus first");
}

TEST_CASE_FIXTURE(Shell, "a recorded result is judged, and exported, under an accuracy") {
  write_file(folder / "case.json", R"({"format": 1, "op": "requantize",
    "input": {"dtype": "s16", "shape": [1], "scale": 1, "data": [30000]},
    "output": {"dtype": "s8", "scale": 300, "data": [117]}})");
  const std::string accuracy = " --accuracy 'multiplier_fraction_bits = 8'";
  expect(1, kProgram + " replay case.json --recorded");
  expect(0, kProgram + " replay case.json --recorded" + accuracy);
  CHECK_FALSE(contains(out, "rounding model"));
  expect(2, kProgram + " replay case.json --recorded --accuracy sloppy");
  CHECK(contains(err, "'sloppy' is not one of"));
  expect(0, kProgram + " export case.json --out plain.c");
  expect(0, kProgram + " export case.json --out loose.c" + accuracy);
  CHECK(contains(text("plain.c"), "case_high[1] = {100}"));
  CHECK(contains(text("loose.c"), "case_high[1] = {127}"));
}

TEST_CASE_FIXTURE(Shell, "by default the further operators take no cases from the layers") {
  build_manual_add(*this, {{"op == add and",
                            "(op == add or op == concat and inputs == 1 and not scales_differ and "
                            "not zero_points_differ and contiguous and clamp == none) and"},
                           {"  const qc_tensor* y = p->output;\n",
                            "  const qc_tensor* y = p->output;\n"
                            "  if (p->op == QC_CONCAT) return memcpy(y->data, p->inputs[0]->data, "
                            "qc_elements(y)), QC_OK;\n"}});
  expect(0, kProgram + " check --plugin ./add.so --json report.json");
  CHECK(report().kernels.front().cases == 2000);
}

TEST_CASE_FIXTURE(Shell, "a known finding in one further operator hides no bug in another") {
  // Both the add and the sub now truncate.
  build_manual_add(
      *this, {{"rintf", "floorf"},
              {"op == add and", "(op == add or op == sub) and"},
              {"+ real(p->inputs[1]", "+ (p->op_name[0] == 's' ? -1 : 1) * real(p->inputs[1]"}});
  const std::string check =
      kProgram + " check --plugin ./add.so --cases 200 --fail-fast --corpus cases";
  expect(1, check + " --where 'op == add' --json report.json");
  const std::string known = kProgram + " known --plugin ./add.so --reason truncates " +
                            shell_quote(report().kernels.front().findings.front().file);
  expect(0, known + " --where 'rank > 0'");
  expect(1, check + " --where 'op == sub'");
}

}  // namespace
}  // namespace quantcheck::testing
