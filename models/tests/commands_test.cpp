// Tests import, export, audit and check --model, as users run them.
#include "generators/edits/setters.h"
#include "generators/operators/layer/resize.h"
#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace testing;

struct Commands : Shell {
  Commands() { write_file(folder / "case.json", format_case({test})); }

  const Case test = parse_case(R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "s8", "shape": [64, 3], "scale": 0.5, "zero_point": -128, "data": 5},
    "weights": {"dtype": "s8", "shape": [2, 3], "scale": 0.25, "data": [127, 126, 1, -4, 5, 6]},
    "bias": {"dtype": "s32", "data": [-30000, 100]},
    "output": {"dtype": "s8", "scale": 16, "zero_point": -20}})",
                               "")
                        .test;
};

TEST_CASE_FIXTURE(Commands, "a case goes out as a model, comes back, and is checked and audited") {
  for (const std::string model : {"a model.onnx", "a model.TFLITE"}) {
    const std::string file = shell_quote(model);
    REQUIRE(run("export case.json --out " + file) == 0);
    std::filesystem::remove_all(folder / "layers");
    REQUIRE(run("import " + file + " --out layers --json report.json") == 0);
    CHECK(contains(read_file(folder / "report.json"), "\"file\": \"layers/000-"));
    const CaseFile back = read_case(find_case_files(folder / "layers").at(0));
    CHECK(back.test.weights == test.weights);
    CHECK(back.test.bias == test.bias);
    CHECK(contains(back.note, " of " + model));
    CHECK(contains(out, " 0% of outputs clamped"));
    CHECK(run("check --kernel builtin/scalar --model " + file) == 0);
    CHECK(contains(out, "Cases: 9."));
    // Neither runtime saturates on an integer operator with an s8 input.
    CHECK(run("audit " + file + " --out proofs") == 0);
    CHECK(contains(out, "0 of 1 layers can saturate"));
  }
  Case deep = test;
  Geometry geometry = geometry_of(test);
  geometry.group_inputs = 19;
  resize(deep, geometry);
  write_file(folder / "deep.onnx", export_onnx(deep).bytes);
  const std::string check_deep =
      "check --kernel planted/dropped-tail/last-of-4n-plus-3 --model deep.onnx";
  CHECK(run(check_deep) == 1);
  // A known bug still fails the model, until the finding also excuses models.
  const std::string accept = "known " +
                             shell_quote(find_case_files(folder / "corpus/cases").at(0).string()) +
                             " --reason tail";
  REQUIRE(run(accept + " --where 'depth % 4 == 3'") == 0);
  CHECK(run(check_deep) == 1);
  CHECK(contains(out, "of deep.onnx has a known bug"));
  REQUIRE(run(accept + " --excuse models") == 0);
  CHECK(run(check_deep) == 2);
  CHECK(contains(out, "known findings exclude every case"));
  CHECK(contains(out, "Findings: 0."));
  CHECK(run("check --suite teflon --model 'a model.onnx'") == 2);
}

TEST_CASE_FIXTURE(Commands, "a pass on variants alone is no pass of the model, and says why") {
  write_file(folder / "case.json", R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "f32", "shape": [2, 3], "data": 1},
    "weights": {"dtype": "s8", "shape": [2, 3], "scale": 0.25, "data": 3},
    "output": {"dtype": "f32"}})");
  REQUIRE(run("export case.json --out floats.onnx") == 0);
  CHECK(run("check --kernel builtin/scalar --model floats.onnx") == 2);
  CHECK(contains(out, "runs no layer as the model has it"));
  CHECK_MESSAGE(contains(out, "does not run as it is: the kernel does not declare"), out);
  CHECK(run("check --kernel builtin/formats --model floats.onnx") == 0);
  CHECK_FALSE(contains(out, "does not run as it is"));
}

TEST_CASE_FIXTURE(Commands, "a recorded result names the rounding model that fits it") {
  const std::string replay =
      kProgram + " replay --recorded " +
      shell_quote(QUANTCHECK_SOURCE_DIR "/models/tests/data/recorded-optimized.json");
  expect(1, replay);
  CHECK(contains(out, "these rounding models fit: fixed-any;"));
  expect(0, replay + " --rounding fixed-any");
}

TEST_CASE_FIXTURE(Commands, "audit exits with 1 for wrong arithmetic") {
  Case overflowing = test;
  overflowing.bias->data[0] = INT32_MAX;
  write_file(folder / "m.tflite", export_tflite(overflowing).bytes);
  CHECK(run("audit m.tflite --json audit.json") == 1);
  CHECK(contains(read_file(folder / "audit.json"),
                 "\"severity\": \"error\",\n          \"rule\": \"int32-overflow\""));
}

TEST_CASE_FIXTURE(Commands, "audit warns of saturation only for a target that can saturate") {
  Case unsigned_input = test;
  set_dtype(unsigned_input.input(), DType::u8);
  set_output_dtype(unsigned_input, DType::u8);
  write_file(folder / "m.onnx", export_onnx(unsigned_input).bytes);
  CHECK(run("audit m.onnx --out proofs") == 0);
  CHECK(contains(out, "warning vpmaddubsw, in 1 operator:"));
  CHECK(contains(out, "255*127 + 255*126 = 64515"));
  CHECK(find_case_files(folder / "proofs").size() == 1);
  CHECK(run("audit m.onnx --kernel builtin/scalar") == 0);
  CHECK_FALSE(contains(out, "warning vpmaddubsw"));
  write_file(folder / "m.tflite", export_tflite(test).bytes);
  if (run("audit m.tflite --kernel 'builtin/avx2-*'") == 0)
    CHECK(contains(out, "warning vpmaddubsw"));
}

TEST_CASE_FIXTURE(Commands, "import keeps a file that has become a finding") {
  write_file(folder / "m.tflite", export_tflite(test).bytes);
  const std::string finding = format_case({test, {}, FindingRecord{"acme/fc", "mismatch"}});
  write_file(folder / "layers/000-output.json", finding);
  CHECK(run("import m.tflite --out layers") == 2);
  CHECK(read_file(folder / "layers/000-output.json") == finding);
}

TEST_CASE_FIXTURE(Commands, "a bad model or export gets exit 2 and the cause, and writes nothing") {
  const std::pair<std::string, std::string> files[] = {
      {"", "empty"},
      {"PK\x03\x04 and so on", "zip archive"},
      {"just some words\n", "not an ONNX or TFLite model"},
      {format_case({test}), "JSON"},
      {export_onnx(test).bytes.substr(0, 200), "truncated"},
      {export_tflite(test).bytes.substr(0, 200), "truncated"}};
  for (const auto& [bytes, cause] : files) {
    write_file(folder / "bad", bytes);
    for (const char* command : {"import bad --out made", "audit bad", "check --model bad"}) {
      CHECK(run(command) == 2);
      CHECK_MESSAGE(contains(err, cause), err);
    }
  }
  CHECK(run("export case.json --out made/case.txt") == 2);
  CHECK(run("export case.json --out made/case.py --runtime jax") == 2);
  CHECK(run("export case.json --out made/case.onnx --runtime torch") == 2);
  CHECK_FALSE(std::filesystem::exists(folder / "made"));
}

TEST_CASE_FIXTURE(Commands, "C arrays compile alone, and judge a kernel by its rounding") {
  // The exact result is 0.25, which a double rounding turns into 1.
  write_file(folder / "quarter.json", R"({"format": 1, "op": "fully_connected", "note": "a\\",
    "input": {"dtype": "s8", "shape": [2, 1], "scale": 1, "data": [8, 1]},
    "weights": {"dtype": "s8", "shape": [1, 1], "scale": 1, "data": 1},
    "output": {"dtype": "s8", "scale": 4}})");
  REQUIRE(run("export quarter.json --out case.c") == 0);
  write_file(folder / "main.c", R"(#include "case.c"
    int main(void) {
      const int8_t twice[] = {case_input[0] * case_weights[0] / case_output_scale, 1};
      return case_first_mismatch(case_expected) != -1 ? 9 : 1 + (int)case_first_mismatch(twice);
    })");
  const std::string compile =
      QUANTCHECK_C_COMPILER " -std=c99 -Wall -Wextra -pedantic -Werror main.c ";
  CHECK(shell(compile + "&& ./a.out") == 2);
  CHECK(shell(compile + "-DCASE_DOUBLE_ROUNDING && ./a.out") == 0);
}

}  // namespace
}  // namespace quantcheck
