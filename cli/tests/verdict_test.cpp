// Tests that every command gives the same verdict: each failure counts, and a pass means that the
// work was done.
#include <fmt/format.h>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"
#include "generators/operators/layer/resize.h"

namespace quantcheck::testing {
namespace {

class Verdicts : public Shell {
 public:
  static std::string on(const std::string& kernel, const std::string& command) {
    return fmt::format("{} {} --json report.json --kernel {}{}", kProgram, command, kernel,
                       kTricky);
  }

  KernelReport kernel() const { return report().kernels.at(0); }
  std::string file() const { return kernel().findings.at(0).file; }

  // Each search must save a file, on which `replay` and `shrink` fail too.
  std::vector<CaseFile> found_by_each(const std::string& name, const std::string& options = "",
                                      const std::string& narrowing = "", size_t most_files = 1) {
    std::vector<CaseFile> files;
    for (const std::string& command : searching_commands()) {
      expect(1, "rm -rf corpus && " +
                    on(name, command + " --jobs 1 --cases 300 " + options + narrowing));
      REQUIRE_MESSAGE(!kernel().findings.empty(), out);
      CHECK_MESSAGE(kernel().findings.size() <= most_files, out);
      CHECK(kernel().findings.front().reproducible);
      const std::string saved = file();
      files.push_back(read_case(folder / saved));
      expect(1, on(name, "replay " + saved + " " + options));
      expect(1, on(name, "shrink " + saved + " --out small.json " + options));
    }
    return files;
  }

  // Leaves corpus/cases/known.json, from a search with that TAIL.
  void accept_tail(const std::string& environment = "", const Lines& excuses = {}) {
    expect(1, environment + on("wrong/tail", "check --cases 200 --corpus first"));
    CaseFile known = read_case(folder / file());
    known.finding->known = Known{"accepted", "depth % 8 == 3", {}, excuses};
    write_file(folder / "corpus/cases/known.json", format_case(known));
  }

  // Runs every command that runs a kernel. The files that one command saves are removed before the
  // next.
  void expect_of_all(int status, const std::string& environment) {
    Lines commands = searching_commands();
    for (std::string& command : commands) command += " --cases 200";
    add_new(commands,
            {"replay corpus/cases", "bench corpus/cases --time 1ms", "probe --cases 300"});
    for (const std::string& command : commands) {
      expect(status, "rm -rf w corpus/cases/wrong-* && " + environment + on("wrong/tail", command));
    }
  }
};

TEST_CASE_FIXTURE(Verdicts, "a failure in the run with one thread that follows a case counts") {
  for (const CaseFile& file : found_by_each("wrong/pool", "", " --where 'threads == 2'"))
    CHECK(file.test.threads == 2);
  expect(1, on("wrong/pool", "probe --cases 300"));
}

TEST_CASE_FIXTURE(Verdicts, "a known finding does not make a failure in that run look fixed") {
  expect(1, on("wrong/pool", "check --cases 300 --corpus first --where 'threads == 2'"));
  const std::string found = file();
  CaseFile known = read_case(folder / found);
  const auto accept = [&](const std::string& where) {
    known.finding->known = Known{"accepted", where};
    write_file(folder / "corpus/cases/known.json", format_case(known));
  };
  accept("depth >= 1");
  expect(0, on("wrong/pool", "replay corpus/cases"));
  CHECK(contains(out, "KNOWN"));
  CHECK_FALSE(contains(out, "FIXED"));
  accept("threads == 1");
  expect(0, on("wrong/pool", "replay " + found));
  CHECK(contains(out, " times, but for a run that a known finding excludes"));
}

TEST_CASE_FIXTURE(Verdicts, "a failure that needs an earlier case is saved with it, shrunk") {
  for (const CaseFile& file : found_by_each("wrong/cache")) {
    REQUIRE(file.history.size() == 1);
    CHECK(file.history.front().test->weights.shape == Shape{5, 1});
    CHECK(file.test.weights.shape == Shape{3, 1});
  }
}

TEST_CASE_FIXTURE(Verdicts, "a hang on the Nth call is saved with that many calls") {
  // Each hang costs a wait, so time can cut a shrink short, and its case then stays apart.
  for (const CaseFile& file : found_by_each("wrong/deadlock", "--timeout 300ms", "", 2))
    CHECK_FALSE(file.history.empty());
}

TEST_CASE_FIXTURE(Verdicts, "a flaky failure is saved with its rate, and a pass repeats") {
  for (const CaseFile& file : found_by_each("wrong/chance")) CHECK(file.finding->rate < 0.5);
  expect(0, on("right/plain", "replay small.json"));
  CHECK(contains(out, " times"));
}

TEST_CASE_FIXTURE(Verdicts, "a failure that depends on the heap's addresses replays") {
  for (const CaseFile& file : found_by_each("wrong/aligned-load"))
    CHECK(file.finding->kind == "crash");
}

TEST_CASE_FIXTURE(Verdicts, "a crash when threads overlap is a failure") {
  // In a small case, the first thread finishes before the second starts, unless the worker holds
  // it. Depending on the machine's load, a race repeats always, is flaky, or repeats only in a
  // process that has warmed up. Failures that repeat in different ways are kept apart.
  for (const CaseFile& file :
       found_by_each("wrong/race", "", " --where 'depth * rows * group_outputs < 200'", 3))
    CHECK(file.test.threads > 1);
}

TEST_CASE_FIXTURE(Verdicts, "a death in select() or between calls counts, repeated or not") {
  for (const char* name : {"wrong/select", "wrong/late-thread"}) {
    for (const std::string& command : searching_commands())
      expect(1, "rm -rf w corpus && " + on(name, command + " --cases 300"));
    expect(1, on(name, "probe --cases 300"));
  }
}

TEST_CASE_FIXTURE(Verdicts, "a slow start, a large reservation and blocked signals are no bug") {
  for (const char* name : {"right/slow-start", "right/large-arena", "right/deaf-thread"}) {
    for (const std::string& command : searching_commands())
      expect(0, on(name, command + " --cases 150"));
    expect(0, on(name, "probe --cases 300"));
  }
}

TEST_CASE_FIXTURE(Verdicts, "a known finding excuses only failures like its own") {
  accept_tail();
  expect_of_all(0, "");
  expect_of_all(1, "TAIL=crash ");
  expect_of_all(1, "TAIL=overrun ");
}

TEST_CASE_FIXTURE(Verdicts, "a known overrun excuses no other buffer, unless it lists that") {
  accept_tail("TAIL=overrun ");
  expect_of_all(0, "TAIL=overrun ");
  expect(1, "TAIL=over-read " + on("wrong/tail", "replay corpus/cases"));
  accept_tail("rm -r first && TAIL=overrun ", {"input", "mismatch"});
  expect_of_all(0, "TAIL=over-read ");
  expect_of_all(0, "");
}

TEST_CASE_FIXTURE(Verdicts, "a known finding that passes excludes nothing, and JUnit says so") {
  accept_tail();
  for (const std::string& command : searching_commands()) {
    expect(0, "TAIL=fixed " + on("wrong/tail", command + " --cases 200 --junit junit.xml"));
    CHECK(kernel().excluded == 0);
    CHECK(contains(text("junit.xml"), "known finding now passes"));
  }
  expect(0, "TAIL=fixed " + on("wrong/tail", "replay corpus/cases --junit junit.xml"));
  CHECK(contains(out, "FIXED "));
  CHECK(contains(text("junit.xml"), "known finding now passes"));
}

TEST_CASE_FIXTURE(Verdicts, "a known finding that passes excuses no other failure") {
  accept_tail();
  CaseFile known = read_case(folder / "corpus/cases/known.json");
  CaseFile other = known;
  other.finding->known.reset();
  write_file(folder / "corpus/cases/other.json", format_case(other));
  Geometry passing = geometry_of(known.test);
  passing.group_inputs = 4;
  resize(known.test, passing);
  known.finding->known->where = "true";
  write_file(folder / "corpus/cases/known.json", format_case(known));
  expect_of_all(1, "");
}

TEST_CASE_FIXTURE(Verdicts, "a campaign keeps to its corpus's file, wherever both lie") {
  if (searching_commands().size() == 1) return;
  expect(1, on("wrong/tail", "check --cases 200"));
  CaseFile mine = read_case(folder / file());
  mine.note = "my own note";
  write_file(folder / "corpus/cases/moved/mine.json", format_case(mine));
  std::filesystem::remove(folder / file());
  for (int run = 0; run < 2; ++run) {
    expect(1, on("wrong/tail", "fuzz --cases 200 --workdir \"$PWD/w\""));
    CHECK(find_case_files(folder / "corpus").size() == 1);
    CHECK(find_case_files(folder / "w/findings").size() == 1);
  }
  CHECK(read_case(folder / "corpus/cases/moved/mine.json").note == mine.note);
  expect(1, kProgram + " report w");
  expect(1, kProgram + " merge w --out \"$PWD/all\"; " + kProgram + " report all");
}

TEST_CASE_FIXTURE(Verdicts, "the share excluded is of the cases that would have run") {
  const std::string check =
      kProgram + " check --kernel builtin/scalar --cases 1000 --json report.json";
  expect(0, check);
  const KernelReport all = kernel();
  const auto biased = static_cast<double>(all.covered.at("s32-bias") + all.covered.at("f32-bias"));
  accept_tail();
  CaseFile known = read_case(folder / "corpus/cases/known.json");
  known.finding->known = Known{"accepted", "bias != none", {"builtin/*"}};
  write_file(folder / "corpus/cases/known.json", format_case(known));
  expect(0, check);
  CHECK(kernel().excluded_share() == doctest::Approx(biased / 1000).epsilon(0.08));
}

TEST_CASE_FIXTURE(Verdicts, "a misspelt `known` or corpus is reported") {
  accept_tail();
  expect(0, on("right/plain", "check --cases 100 --corpus corpus/case"));
  CHECK(contains(err, "there is a folder corpus/cases"));
  expect(2, on("right/plain", "check --cases 100 --corpus corpus/cases/known.json"));
  expect(2, "sed -i s/\\\"known/\\\"knwon/ corpus/cases/known.json && " +
                on("right/plain", "check --cases 100"));
  CHECK(contains(err, "knwon"));
}

TEST_CASE_FIXTURE(Verdicts, "a kernel that stops running cases does not pass") {
  for (const std::string& command : searching_commands()) {
    expect(2, on("wrong/leak", command + " --cases 1000"));
    CHECK(kernel().status() != Status::passed);
  }
  expect(2, on("wrong/leak", "probe"));
}

TEST_CASE_FIXTURE(Verdicts, "a regression case that its kernel refuses does not pass") {
  expect(1, on("wrong/tail", "check --cases 200"));
  const std::string saved = file();
  expect(0, kProgram +
                " generate --out corpus/cases --cases 1 --where 'depth == 8' --kernel right/plain" +
                kTricky);
  expect(0, "TAIL=fixed " + on("wrong/tail", "replay corpus/cases"));
  expect(2, "TAIL=refuse " + on("wrong/tail", "replay corpus/cases"));
  CHECK(contains(err, "no longer runs its own case " + saved));
  expect(2, "TAIL=refuse " + on("wrong/tail", "shrink " + saved));
  expect(2, "TAIL=refuse " + on("wrong/tail", "bench corpus/cases --time 1ms"));
  for (const std::string& command : searching_commands())
    expect(2, "TAIL=refuse " + on("wrong/tail", command + " --cases 100"));
}

TEST_CASE_FIXTURE(Verdicts, "replay repeats a flaky failure whose other runs are refused") {
  expect(1, "TAIL=crash " + on("wrong/tail", "check --cases 200"));
  const std::string saved = file();
  CaseFile flaky = read_case(folder / saved);
  flaky.finding->reproducible = false;
  write_file(folder / saved, format_case(flaky));
  expect(1, "TAIL=refuse-or-crash " + on("wrong/tail", "replay " + saved));
}

TEST_CASE_FIXTURE(Verdicts, "a regression case outside its kernel's contract gets a warning") {
  expect(1, on("wrong/tail", "check --cases 200"));
  const std::string saved = file();
  CaseFile outside = read_case(folder / saved);
  std::string reason;
  SUBCASE("by its shape") {
    outside.test.gaps.input = 1;
    reason = "does not declare row strides";
  }
  SUBCASE("by its values") {
    Case& test = outside.test;
    for (Tensor* tensor : {&test.inputs.front(), &test.weights}) {
      std::ranges::fill(tensor->zero_point, 0);
      std::ranges::fill(tensor->data, 1);
    }
    test.bias = Bias{DType::s32, std::vector<double>(test.output_channels(), INT32_MAX)};
    reason = "an accumulator leaves int32";
  }
  write_file(folder / saved, format_case(outside));
  expect(0, kProgram +
                " generate --out corpus/cases --cases 1 --where 'depth == 8' --kernel right/plain" +
                kTricky);
  Lines commands = searching_commands();
  for (std::string& command : commands) command += " --cases 200";
  commands.emplace_back("replay corpus/cases");
  for (const std::string& command : commands) {
    CAPTURE(command);
    expect(0, "TAIL=fixed " + on("wrong/tail", command));
    const Lines warnings = kernel().warnings;
    REQUIRE(warnings.size() == 1);
    CHECK(contains(warnings.front(), saved));
    CHECK(contains(warnings.front(), reason));
    CHECK(contains(out + err, saved));
    CHECK(contains(out + err, reason));
  }
  expect(0, "TAIL=fixed " + on("wrong/tail", "bench corpus/cases --time 1ms"));
  CHECK(contains(out + err, reason));
  // The saved case does not concern any other kernel.
  expect(0, on("right/plain", "check --cases 200"));
  CHECK(kernel().warnings.empty());
}

TEST_CASE_FIXTURE(Verdicts, "missing, killed or interrupted shards do not pass") {
  const auto shard = [&](int index, const std::string& options) {
    return fmt::format("{0} check --kernel right/plain{1} --shard {2}/2 --json {2}.json {3}",
                       kProgram, kTricky, index, options);
  };
  expect(0, shard(0, "--cases 100") + " && " + shard(1, "--cases 100"));
  expect(0, kProgram + " merge 0.json 1.json");
  expect(2, kProgram + " merge 0.json");
  CHECK(contains(err, "1 of 2 shards are missing"));
  expect(2, kProgram + " merge 0.json gone.json");
  for (const auto& [signal, status] : {std::pair{"KILL", 2}, {"TERM", 130}}) {
    shell(fmt::format(
        "rm 1.json; {} & until test -s 1.json && pgrep -P $!; do sleep 0.05; done; sleep 0.5; "
        "kill -{} $!; wait $!",
        shard(1, "--time 1h"), signal));
    expect(status, kProgram + " report 1.json");
    expect(status, kProgram + " merge 0.json 1.json");
  }
}

TEST_CASE_FIXTURE(Verdicts, "a run that cannot start leaves no earlier report standing") {
  for (const char* bad : {"--plugin missing.so", "--cases none", "--frobnicate"}) {
    expect(0, on("right/plain", "check --cases 100 --junit junit.xml"));
    expect(2, on("right/plain", fmt::format("check --junit junit.xml {}", bad)));
    CHECK(report().kernels.empty());
    CHECK(contains(text("junit.xml"), "<error"));
  }
  if (searching_commands().size() == 1) return;
  expect(0, on("right/plain", "fuzz --workdir w --cases 100"));
  expect(2, on("right/plain", "fuzz --workdir w --cases 100 --plugin missing.so"));
  expect(2, kProgram + " merge w");
}

TEST_CASE_FIXTURE(Verdicts, "a number of cases finds the same with any number of jobs") {
  for (const std::string& command : searching_commands()) {
    std::vector<int64_t> outputs;
    for (const char* jobs : {"1", "3"}) {
      expect(0, "rm -rf w && " +
                    on("right/plain",
                       command + " --kernel right/large-arena --cases 300 --jobs " + jobs));
      for (const KernelReport& one : report().kernels) outputs.push_back(one.outputs);
    }
    CHECK(outputs.at(0) == outputs.at(2));
    CHECK(outputs.at(1) == outputs.at(3));
  }
}

}  // namespace
}  // namespace quantcheck::testing
