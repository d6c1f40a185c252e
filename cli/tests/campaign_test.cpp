// Tests that a run loses no failure and that a campaign goes on, whatever happens around it.
#include "cli/tests/stress_shell.h"
#include "corpus/raw_case.h"
#include "oracle/operator.h"

namespace quantcheck::testing {
namespace {

namespace fs = std::filesystem;

Case fc_of_ones(int64_t depth, int64_t channels) {
  Case test;
  set_geometry(test, {Op::fully_connected, 0, 1, 1, depth, channels});
  test.input().data.assign(depth, 1);
  test.weights.data.assign(depth * channels, 1);
  return test;
}

TEST_CASE_FIXTURE(Stress, "no stored input or report keeps a campaign from resuming") {
  need_fuzzer();
  expect(0, on("right/plain", "fuzz --workdir w --cases 20"));
  const fs::path inputs = fs::directory_iterator(folder / "w/inputs")->path();
  // Release 3477137 could store such an input, which then crashed every later run.
  Case wide = fc_of_ones(1, 70'000);
  wide.weights.scale.assign(70'000, 1);
  wide.weights.zero_point.assign(70'000, 0);
  const std::string input = format_raw_case("right/plain", wide);
  REQUIRE(input.size() > 1 << 19);
  write_file(inputs / "wide", input);
  write_file(inputs / "cut", input.substr(0, 99));
  write_file(inputs / "empty", "");
  expect(0, on("right/plain", "fuzz --workdir w --cases 500"));
  CHECK(kernel().cases == 520);
  CHECK(kernel().warnings.empty());
  expect(0, "truncate -s 50 w/report.json && " + on("right/plain", "fuzz --workdir w --cases 100"));
  CHECK(contains(err, "the counts start again"));
}

TEST_CASE_FIXTURE(Stress, "trouble with one kernel is reported, and the others go on") {
  for (const std::string& command : searching_commands()) {
    expect(2, on("right/plain", command + " --cases 200 --jobs 1 --kernel lost/worker"));
    CHECK(contains(err, "lost/worker: lost the connection"));
    CHECK(report().kernel("right/plain").status() == Status::passed);
    CHECK(report().kernel("right/plain").cases == 200);
  }
}

TEST_CASE_FIXTURE(Stress, "a kernel's process or a helper that something kills is no finding") {
  expect(0, on("right/killed-once", "check --cases 200"));
  CHECK(contains(out, "something else killed its process"));
  need_fuzzer();
  const std::string chooser = "pkill -KILL -P $! quantcheck-choo";
  expect(0, on("right/plain", "fuzz --workdir w --cases 4000") + " & " + wait_until(chooser) +
                "; wait $!");
  CHECK(kernel().cases == 4000);
}

TEST_CASE_FIXTURE(Stress, "a path for each shape does not make the report or the search grow") {
  expect(0, on("right/path-by-shape", "check --cases 3000"));
  CHECK(kernel().paths.size() <= 257);
  CHECK(kernel().paths.at("(other paths)") > 500);
}

TEST_CASE_FIXTURE(Stress, "a finding that no longer fails is FIXED, until it fails again") {
  need_fuzzer();
  const std::string fuzz = on("tail/a", "fuzz --workdir w --cases 300 --junit junit.xml");
  expect(1, fuzz);
  const std::string file = kernel().findings.at(0).file;
  expect(1, kProgram + " merge w --out all");
  expect(1, "FIX=part " + fuzz);
  CHECK(contains(out, "has passed once, but is not fixed"));
  for (int run = 0; run < 2; ++run) {
    expect(0, "FIX=all " + fuzz);
    CHECK(contains(out, "FIXED "));
    CHECK(kernel().has_fixed(file));
    CHECK_FALSE(contains(text("junit.xml"), "<failure"));
  }
  for (const char* command : {" report w", " merge w", " merge w --out all", " report all"}) {
    expect(0, kProgram + command);
    CHECK(contains(out, "FIXED "));
  }
  expect(1, kProgram + " replay w" + kStress);
  expect(1, on("tail/a", "fuzz --workdir w --cases 1"));
  CHECK(kernel().fixed.empty());
  expect(1, kProgram + " merge w --out all");
  expect(1, kProgram + " report all");
}

TEST_CASE_FIXTURE(Stress, "a shard's earlier fix does not close a finding that has failed since") {
  need_fuzzer();
  expect(1, on("tail/a", "fuzz --workdir shard --cases 200"));
  expect(0, "FIX=all " + on("tail/a", "fuzz --workdir shard --cases 200"));
  expect(0, kProgram + " merge shard --out all");
  expect(1, on("tail/a", "fuzz --workdir all --cases 200"));
  for (int i = 0; i < 2; ++i) expect(1, kProgram + " merge shard --out all");
}

TEST_CASE_FIXTURE(Stress, "a merged record goes once its shard has triaged it") {
  need_fuzzer();
  const std::string fuzz = on("tail/a", "fuzz --workdir w --cases 200 --corpus other");
  expect(1, fuzz);
  expect(1, "mkdir w/pending && mv w/findings/* w/pending && " + kProgram + " merge w --out all");
  shell("FIX=all " + fuzz);
  expect(0, "FIX=all " + fuzz);
  expect(0, kProgram + " merge w --out all");
}

TEST_CASE_FIXTURE(Stress, "a campaign's finding is not FIXED on a CPU that takes another path") {
  need_fuzzer();
  expect(1, on("wrong/dispatches", "fuzz --workdir w --cases 300"));
  expect(1, "CPU=old " + on("wrong/dispatches", "fuzz --workdir w --cases 300"));
  CHECK(contains(out, "it failed on the path avx2, and here it takes scalar"));
}

TEST_CASE_FIXTURE(Stress, "a kill during triage loses no failure, though it never comes again") {
  for (const std::string& command : searching_commands()) {
    const std::string pending = command == "check" ? "corpus/cases/pending" : "w/pending";
    const std::string search = on("wrong/once", command + " --cases 300 --jobs 1");
    expect(137, "rm -rf failed corpus; STALL=1 " + search + " & " +
                    wait_until("ls " + pending + "/*.json") + "; kill -KILL $!; wait $!");
    if (command != "check") expect(1, kProgram + " report w");
    expect(1, search);
    REQUIRE(kernel().findings.size() == 1);
    CHECK_FALSE(kernel().findings.front().reproducible);
    CHECK(fs::exists(folder / kernel().findings.front().file));
    CHECK_FALSE(fs::exists(folder / pending));
    if (command != "check") expect(1, search);
  }
}

TEST_CASE_FIXTURE(Stress, "a second bug has a file of its own, even if it is flaky") {
  expect(1, on("wrong/two-bugs", "check --cases 1000"));
  std::set<std::string> conditions;
  for (const SavedCase& saved : corpus()) {
    CHECK(saved.file.variants.empty());
    conditions.insert(saved.file.finding->condition);
  }
  CHECK(conditions ==
        std::set<std::string>{"depth % 8 == 3", "output_channels >= 3 and depth % 8 == 5"});
  expect(1, "rm -r corpus && " + on("wrong/twice", "check --cases 300"));
  CHECK(corpus().size() == 2);
  expect(1, "rm -r corpus && " + on("wrong/two-flaky-bugs", "check --cases 1500"));
  std::set<bool> needs_rows;
  for (const SavedCase& saved : corpus())
    needs_rows.insert(saved.file.test.input().shape.size() > 1 &&
                      geometry_of(saved.file.test).rows() > 2 && saved.file.test.bias);
  CHECK(needs_rows.size() == 2);
}

TEST_CASE_FIXTURE(Stress, "runs that share a corpus lose nothing") {
  const auto check = [](const std::string& name) {
    return fmt::format("{0} check --cases 300 --jobs 1 --json {1}.json --kernel tail/{1}{2}",
                       kProgram, name, kStress);
  };
  for (const bool has_first_run : {true, false}) {
    expect(0, "rm -rf corpus");
    if (has_first_run) expect(1, check("a"));
    shell("SLOW=1 " + check("c") + " & " + check("d") + " & " + check("b") + " & " + check("a") +
          " & wait");
    for (const std::string name : {"a", "b", "c", "d"}) {
      const Finding finding = report(name + ".json").kernels.at(0).findings.at(0);
      CHECK(names_kernel(read_case(folder / finding.file), "tail/" + name));
      expect(1, finding.replay);
    }
    std::string files;
    for (const auto& saved : corpus()) files += format_case(saved.file);
    CHECK_MESSAGE(corpus().size() == 2, files);
  }
}

TEST_CASE_FIXTURE(Stress, "--time runs every regression case, or says that it has not") {
  constexpr int kFiles = 2000;
  for (int i = 0; i < kFiles; ++i) {
    CaseFile file{fc_of_ones(i + 1 < kFiles ? 4 : 3, 1 + i % 50), {}, {{"tail/a", "mismatch"}}};
    file.test.input().data[0] = i / 50;
    write_file_quickly(folder / fmt::format("corpus/cases/{:04}.json", i), format_case(file));
  }
  // Only the last file fails. A very slow machine may not get to it, and must then say so.
  const int status = shell(on("tail/a", "check --time 1s"));
  if (status == 2) {
    CHECK(contains(err, "regression cases had run"));
  } else {
    CHECK(status == 1);
    CHECK(contains(out, "corpus/cases/1999.json"));
  }
}

TEST_CASE_FIXTURE(Stress, "Ctrl-C ends a run while a kernel hangs") {
  for (const std::string& command : searching_commands()) {
    // Unless the signal stops the run, the hang outlasts `timeout`. `timeout` also lets a
    // background job receive SIGINT.
    shell("rm -f hung; timeout -s KILL 100 " + on("wrong/hangs", command + " --timeout 1h") +
          " & " + wait_until("test -e hung") + "; kill -INT $!; wait $!");
    CHECK(report().ending != Ending::unfinished);
    CHECK(report().count_faults() == 0);
    CHECK(contains(out, "it may hang"));
  }
}

TEST_CASE_FIXTURE(Stress, "a lack of threads or memory is an error of the run") {
  for (const std::string name : {"right/needs-threads", "right/needs-memory"}) {
    expect(0, on(name, "check --cases 20 --jobs 1"));
    expect(2, "ulimit -s 8192; ulimit -v 400000; " + on(name, "check --cases 20 --jobs 1"));
    CHECK_MESSAGE(contains(err, "the kernel cannot be judged"), err);
    CHECK(corpus().empty());
  }
  expect(1, on("wrong/asks-too-much", "check --cases 20"));
}

TEST_CASE_FIXTURE(Stress, "--timeout does not change which cases are drawn") {
  expect(0, on("right/plain", "check --cases 1000"));
  const int64_t outputs = kernel().outputs;
  expect(0, on("right/plain", "check --cases 1000 --timeout 10m"));
  CHECK(kernel().outputs == outputs);
  expect(1, on("wrong/large-only", "check --cases 6000 --timeout 10m"));
}

TEST_CASE_FIXTURE(Stress, "an earlier pass does not stand when nothing can be written") {
  for (const std::string& command : searching_commands()) {
    const std::string search = on("right/plain", command + " --cases 100 --junit junit.xml");
    expect(0, search);
    expect(2, "(trap '' XFSZ; ulimit -f 0; " + search + " >/dev/null 2>&1)");
    CHECK(text("report.json").empty());
    CHECK(text("junit.xml").empty());
    if (command == "check") continue;
    expect(2, kProgram + " report w");
    expect(0, search);
    CHECK(kernel().cases == 200);
  }
}

TEST_CASE_FIXTURE(Stress,
                  "the plain libFuzzer target sees a crash between calls, and large cases") {
  need_fuzzer();
  const auto fuzzer = [](const std::string& name, int runs) {
    return fmt::format("{} -seed=1 -runs={} --kernel={} --plugin={}",
                       shell_quote(QUANTCHECK_BUILD_DIR "/libexec/quantcheck-fuzzer"), runs, name,
                       shell_quote(QUANTCHECK_STRESS_PLUGIN));
  };
  expect(0, fuzzer("right/plain", 500));
  CHECK(shell(fuzzer("wrong/dies-between-calls", 2000)) != 0);
  CHECK(contains(err, "signal 6"));
  CHECK(shell("rm -f crash-*; " + fuzzer("wrong/large-only", 100'000)) != 0);
  expect(1, kProgram + " replay crash-*" + kStress);
}

TEST_CASE_FIXTURE(Stress, "a finding of any property fails the test of the properties") {
  expect(1, fmt::format("QUANTCHECK_PLUGIN={} QUANTCHECK_KERNEL=wrong/rounding-mode "
                        "QUANTCHECK_CORPUS=corpus {}",
                        shell_quote(QUANTCHECK_STRESS_PLUGIN),
                        shell_quote(QUANTCHECK_BUILD_DIR "/properties/properties_test")));
  CHECK(contains(out, "ERROR:   leaves"));
}

}  // namespace
}  // namespace quantcheck::testing
