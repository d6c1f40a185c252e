// Tests the way from a finding to a fix: stacks, what the kernel prints, a debugger, and `known`.
#include <fmt/format.h>

#include <algorithm>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"
#include "reports/report.h"
#include "reports/text.h"

namespace quantcheck::testing {
namespace {

const std::string kDebugged = " --plugin " + shell_quote(QUANTCHECK_DEBUG_PLUGIN);

struct Debugging : Shell {
  Debugging() {
    write_file(folder / "fc.json", R"({"format": 1, "op": "fully_connected",
      "input": {"dtype": "u8", "shape": [2, 5], "scale": 1.0, "data": 3},
      "weights": {"dtype": "s8", "shape": [3, 5], "scale": 1.0, "data": 2},
      "output": {"dtype": "u8", "scale": 1.0}})");
  }

  static std::string line_of(const std::string& behaviour) {
    const std::string source = read_file(QUANTCHECK_SOURCE_DIR "/cli/tests/debug_plugin.c");
    const auto end =
        source.begin() + static_cast<ptrdiff_t>(source.find("/* " + behaviour + " */"));
    return fmt::format("debug_plugin.c:{}", 1 + std::count(source.begin(), end, '\n'));
  }

  static std::string replay(const std::string& behaviour) {
    return kProgram + " replay fc.json --kernel debug/" + behaviour + kDebugged;
  }

  Finding only_finding() const { return report().kernels.at(0).findings.at(0); }
};

TEST_CASE_FIXTURE(Debugging, "each way to fail names its function, file and line") {
  for (const std::string behaviour : {"overruns", "underruns", "changes-weights",
                                      "overruns-scratch", "aborts", "exits", "hangs", "errs"}) {
    expect(1, replay(behaviour) + " --timeout 200ms --json report.json");
    const std::string stack = joined(only_finding().stack, "\n");
    CHECK_MESSAGE(contains(stack + "\n", line_of(behaviour) + "\n"), behaviour, ":\n", stack);
    CHECK(contains(stack, "run_fc at "));
    CHECK_FALSE(contains(stack, "quantcheck-worker"));
    CHECK(contains(out, line_of(behaviour)));
  }
  expect(1, replay("overruns"));
  CHECK(contains(out, "#0 store_tail at "));
  expect(1, replay("jit"));
  CHECK(contains(out, "#0 generated (JIT) code"));
}

TEST_CASE_FIXTURE(Debugging, "what a kernel prints is shown with its crash, and by replay -v") {
  expect(1, replay("aborts"));
  CHECK(contains(out, "output    about to give up"));
  expect(0, replay("prints"));
  CHECK_FALSE(contains(out, "rows: 2"));
  expect(0, replay("prints") + " -v");
  CHECK(contains(out, "| rows: 2\nKernels"));
}

TEST_CASE_FIXTURE(Debugging, "--debug gives the same verdicts, with the terminal attached") {
  expect(0, replay("prints") + " --debug");
  CHECK(out.starts_with("rows: 2\n"));
  for (const std::string behaviour : {"overruns", "overruns-scratch", "aborts", "exits", "errs"}) {
    expect(1, replay(behaviour) + " --debug --json report.json");
    CHECK_MESSAGE(contains(out, "FAIL  debug/" + behaviour), out);
    CHECK(only_finding().file == "fc.json");
  }
  expect(124, "timeout 1 " + replay("hangs") + " --debug --timeout 10ms");
  expect(2, kProgram + " replay fc.json --debug" + kDebugged);
  CHECK(contains(err, "--debug runs one kernel"));
}

TEST_CASE_FIXTURE(Debugging, "an overrun goes from check, through gdb and known, to a fix") {
  const std::string check = kProgram + " check --kernel debug/overruns --cases 300" + kDebugged;
  expect(1, check + " --json report.json");
  const Finding finding = only_finding();
  CHECK(finding.title.starts_with("writes past the end of the output: FC with "));
  CHECK(finding.title.ends_with("output_channels % 4 == 3"));
  CHECK(contains(out, "NEW   " + finding.title));
  const std::string file = " " + finding.file + kDebugged;

  need("gdb");
  shell("gdb -batch -nx -ex run -ex backtrace --args " + finding.replay + " --debug");
  CHECK_MESSAGE(contains(out, "SIGSEGV"), out, err);
  CHECK(contains(out, "run_fc ("));
  CHECK(contains(out, "/debug_plugin.c:"));

  expect(2, kProgram + " known" + file + " --reason Tail --where 'output_channels > 100'");
  CHECK(contains(err, "leaves out every case"));
  CHECK(is_as_written(folder / finding.file));
  expect(0, kProgram + " known" + file + " --reason 'The tail is stored whole.' --cases 300");
  for (const char* part : {"version == 1.4.2 and ", " of 20 new cases that match it",
                           "% of the cases", "300 cases pass"})
    CHECK_MESSAGE(contains(out, part), out);
  expect(0, kProgram + " known");
  CHECK(contains(out, "The tail is stored whole."));
  expect(0, check + " --junit report.xml --html report.html");
  CHECK(contains(out, "KNOWN The tail is stored whole: FC"));
  for (const std::string& part : Lines{"name=\"known: " + finding.file, R"(name="seed" value="1")",
                                       R"(name="cases" value="300")"})
    CHECK_MESSAGE(contains(text("report.xml"), part), part);
  CHECK(contains(text("report.html"), "debug 1.4.2"));
  expect(0, kProgram + " known --prune" + kDebugged);
  CHECK(contains(out, "it fails on debug/overruns"));

  const std::string fixed = "DEBUG_PLUGIN_IS_FIXED=1 ";
  expect(0, fixed + check);
  CHECK(contains(out, "FIXED The tail is stored whole: FC"));
  expect(0, fixed + kProgram + " known --prune" + kDebugged);
  CHECK_FALSE(contains(text(finding.file), "known"));
  expect(0, fixed + finding.replay);
  expect(2, fixed + kProgram + " known" + file + " --reason Tail");
  expect(1, finding.replay);
}

TEST_CASE_FIXTURE(Debugging, "known loses no comment, and takes a file as Windows saves it") {
  expect(1, kProgram + " shrink fc.json --out small.json --kernel debug/errs" + kDebugged);
  expect(0, R"(sed 's/$/\r/' small.json > crlf.json && sed '1a // mine' small.json > mine.json)");
  const std::string terms = kDebugged + " --reason Why --cases 50";
  expect(0, kProgram + " known crlf.json" + terms);
  expect(2, kProgram + " known mine.json" + terms);
  CHECK(contains(text("mine.json"), "// mine"));
  expect(2, kProgram + " known fc.json" + terms);
  expect(2, kProgram + " known small.json --excuse nonsense" + terms);
}

TEST_CASE_FIXTURE(Debugging, "the index goes by harm, and skipped kernels share a line") {
  Report run{"check"};
  run.kernel("a").findings = {{.file = "1", .title = "vast", .is_extreme = true},
                              {.file = "2", .kind = Kind::timeout, .title = "stuck"},
                              {.file = "3", .title = "wrong"},
                              {.file = "4", .kind = Kind::out_of_bounds, .title = "overrun"}};
  run.kernel("a").known = {{"5", "accepted"}, {"6", "gone", true}};
  for (const char* name : {"b", "c"}) run.kernel(name).reason = "no such CPU";
  write_file(folder / "report.json", json_report(run));
  expect(1, kProgram + " report report.json");
  CHECK(
      out.starts_with("Bugs:\n  NEW   overrun [a] 4\n  NEW   wrong [a] 3\n  NEW   stuck [a] 2\n"
                      "  NEW   vast [a] 1\n  FIXED gone [a] 6\n  KNOWN accepted [a] 5\n"));
  CHECK(contains(out, "SKIP  b, c: no such CPU\n"));
}

TEST_CASE_FIXTURE(Debugging, "a mistyped command or option gets a suggestion") {
  for (const auto& [typed, meant] : {std::pair{"chekc", "check?"},
                                     {"check --kernal x", "--kernel?"},
                                     {"fuzz --workdri=w", "--workdir?"},
                                     {"replay fc.json --verb", "--verbose?"}}) {
    expect(2, kProgram + " " + typed);
    CHECK_MESSAGE(contains(err, std::string("did you mean ") + meant), err);
  }
}

TEST_CASE_FIXTURE(Debugging, "Valgrind follows --debug into the kernel") {
  need("valgrind");
  expect(1, "valgrind -q " + replay("overruns") + " --debug");
  CHECK_MESSAGE(contains(err, line_of("overruns")), err);
}

}  // namespace
}  // namespace quantcheck::testing
