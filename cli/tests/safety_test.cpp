// Tests that no command loses a user's files, and that each keeps to its limits.
#include <fmt/format.h>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"
#include "oracle/operator.h"

namespace quantcheck::testing {
namespace {

const std::string kTail = " --kernel wrong/tail" + kTricky;

std::string fc_text(int64_t rows, int64_t depth, int64_t outputs, const std::string& more = "") {
  return fmt::format(R"({{"format": 1, "op": "fully_connected",
    "input": {{"dtype": "u8", "shape": [{0}, {1}], "scale": 1, "data": 1}},
    "weights": {{"dtype": "s8", "shape": [{2}, {1}], "scale": 1, "data": 1}},
    "output": {{"dtype": "u8", "scale": 1}}{3}}})",
                     rows, depth, outputs, more);
}

TEST_CASE_FIXTURE(Shell, "a file that quantcheck did not write is replaced only with --force") {
  write_file(folder / "case.json", fc_text(1, 3, 1));
  Lines commands = searching_commands();
  for (std::string& command : commands) command += " --cases 100" + kTail + " --json mine.c";
  for (const char* option : {"--json", "--junit", "--html"})
    commands.push_back(fmt::format("replay case.json{} {} mine.c", kTail, option));
  add_new(commands, {"shrink case.json --out mine.c" + kTail, "export case.json --out mine.c",
                     "probe --cases 100 --json mine.c" + kTail, "list --json mine.c" + kTail,
                     "bench case.json --json mine.c" + kTail});
  for (const std::string& command : commands) {
    INFO(command);
    write_file(folder / "mine.c", "int mine;\n");
    expect(2, kProgram + " " + command);
    CHECK(contains(err, "--force"));
    CHECK(text("mine.c") == "int mine;\n");
    CHECK(run(command + " --force") < 2);
    CHECK(text("mine.c") != "int mine;\n");
    CHECK(run(command) < 2);  // A command may replace its own output.
  }
}

TEST_CASE_FIXTURE(Shell, "a glob after --json does not cost the first case") {
  for (const char* name : {"cases/a.json", "cases/b.json"})
    write_file(folder / name, fc_text(1, 3, 1));
  expect(2, kProgram + " replay" + kTail + " --json cases/*.json");
  CHECK(text("cases/a.json") == fc_text(1, 3, 1));
}

TEST_CASE_FIXTURE(Shell, "generate keeps recorded results, and shrink keeps `known`") {
  const std::string generate =
      kProgram +
      " generate --out some --cases 1 --where 'depth == 11 and batch > 1 and earlier_calls == 0'" +
      kTail;
  expect(0, generate + " && " + generate);
  const std::filesystem::path path = find_case_files(folder / "some").at(0);
  CaseFile file = read_case(path);
  file.recorded = {Values(element_count(output_shape(file.test)), 7)};
  write_file(path, format_case(file));
  expect(2, generate);
  CHECK(read_file(path) == format_case(file));

  file.recorded.clear();
  file.finding = {.kernel = "wrong/tail", .kind = "mismatch", .known = Known{"accepted", "true"}};
  write_file(folder / "known.json", format_case(file));
  expect(1, kProgram + " shrink known.json --out known.json" + kTail);
  CHECK(value_count(read_case(folder / "known.json").test) < value_count(file.test));
  CHECK(read_case(folder / "known.json").finding->known);
}

TEST_CASE_FIXTURE(Shell, "a closed pipe leaves the reports, and an unsaved finding is shown") {
  for (const std::string& command : searching_commands()) {
    shell(fmt::format("rm -f report.json; {} {} --cases 100 --json report.json{} | true", kProgram,
                      command, kTail));
    CHECK(report().count_faults() == 1);
    CHECK(report().ending == Ending::finished);
  }
  expect(1, "touch wall && TMPDIR=$PWD/wall " + kProgram +
                " check --cases 100 --corpus wall/corpus" + kTail);
  CHECK(contains(out, "outputs are wrong"));
}

TEST_CASE_FIXTURE(Shell, "--time ends a search whose shrinking would take minutes") {
  for (const std::string& command : searching_commands()) {
    for (const char* cases : {"", " --cases 100000"}) {
      // The limit only keeps a broken build from hanging the tests.
      expect(1, fmt::format("rm -rf w corpus; timeout 100 {} {} --time 1s{} --json report.json "
                            "--kernel wrong/slow{}",
                            kProgram, command, cases, kTricky));
      REQUIRE(report().count_faults() == 1);
      CHECK(std::filesystem::exists(folder / report().kernels.at(0).findings.at(0).file));
    }
  }
}

TEST_CASE_FIXTURE(Shell, "a small file that would cost gigabytes is refused, under a memory cap") {
  std::string calls;
  for (int i = 0; i < 1024; ++i)
    calls += fmt::format(
        R"({}{{"input": {{"dtype": "u8", "shape": [1024, 1], "scale": 1, "data": 1}},
                   "output": {{"dtype": "u8", "scale": 1}}}})",
        i > 0 ? "," : "");
  std::string inputs;
  for (int i = 0; i < 64; ++i)
    inputs += fmt::format(
        R"({}{{"dtype": "u8", "shape": [2], "strides": [268435455], "scale": 1, "data": 1}})",
        i > 0 ? "," : "");
  for (
      const std::string& text :
      {fc_text(16384, 1, 16384), fc_text(1024, 1, 1024, ", \"earlier_calls\": [" + calls + "]"),
       R"({"format": 1, "op": "concat", "axis": 0, "output": {"dtype": "u8", "scale": 1}, "inputs": [)" +
           inputs + "]}"}) {
    write_file(folder / "large.json", text);
    for (const char* command :
         {"replay large.json --kernel builtin/scalar", "shrink large.json --kernel builtin/scalar",
          "bench large.json --kernel builtin/scalar", "oracle large.json",
          "export large.json --out x.npz"}) {
      expect(2, fmt::format("ulimit -v 1000000; {} {}", kProgram, command));
      CHECK_MESSAGE(contains(err, "limit"), err);
    }
  }
}

TEST_CASE_FIXTURE(Shell, "a hung kernel's children die with it") {
  write_file(folder / "case.json", fc_text(1, 1, 1));
  expect(1, kProgram + " replay case.json --timeout 300ms --kernel wrong/child" + kTricky);
  expect(0,
         "test -s children && for child in $(cat children); do "
         "timeout 100 sh -c \"while grep -qs 'State:.[^Z]' /proc/$child/status; do sleep 0.05; "
         "done\" || exit 1; done");
}

TEST_CASE_FIXTURE(Shell, "any text makes valid JUnit, and a very long path name is no error") {
  write_file(folder / "a\uFFFF.json", fc_text(1, 3, 1));
  expect(1, kProgram + " replay a*.json --junit junit.xml" + kTail);
  CHECK_FALSE(contains(text("junit.xml"), "\uFFFF"));
  expect(0, "LONG_PATH=1 " + kProgram + " check --cases 100 --kernel right/plain" + kTricky);
}

}  // namespace
}  // namespace quantcheck::testing
