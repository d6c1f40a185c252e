// Tests campaigns as users run them. Budgets are in cases, so nothing here depends on speed.
#include <cstdlib>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"

namespace quantcheck::testing {
namespace {

namespace fs = std::filesystem;

const std::string kFuzzer = QUANTCHECK_BUILD_DIR "/libexec/quantcheck-fuzzer";
const std::string kInstrumented =
    " --plugin " + shell_quote(QUANTCHECK_BUILD_DIR "/fuzz/libfuzz_test_plugin.so");

class Fuzzing : public Shell {
 public:
  Fuzzing() {
    if (!fs::exists(kFuzzer)) skip("the fuzzer is not built: it needs clang 19");
    setenv("ASAN_OPTIONS", "symbolize=0", 0);  // The symbolizer would take most of the time.
  }

  static std::string fuzz(const std::string& options) {
    return kProgram + " fuzz --workdir w --json report.json " + options;
  }
  KernelReport kernel() const { return report().kernels.at(0); }

  // Starts a campaign with no end, and signals it once its first finding is saved.
  static std::string until_first_finding(const std::string& signal, const std::string& options) {
    return fuzz(options) +
           " & until ls w/findings/*.json || ! kill -0 $!; do sleep 0.05; done; kill -" + signal +
           " $!; wait $!";
  }

  // A copy of the plugin under a name of its own marks this test's processes.
  std::string own_plugin() const {
    fs::copy_file(QUANTCHECK_TEST_PLUGIN, folder / "own.so");
    return " --plugin " + shell_quote((folder / "own.so").string());
  }
  void expect_no_process_left() {
    write_file(folder / "pattern", (folder / "own.so").string());
    expect(0,
           "for i in $(seq 600); do grep -qsFf pattern /proc/[0-9]*/cmdline || exit 0; sleep 0.05; "
           "done; exit 1");
  }
};

TEST_CASE_FIXTURE(Fuzzing,
                  "a planted bug is found, shrunk, named and replayed, and found only once") {
  const std::string options = "--cases 1500 --kernel planted/padding-value/zero-in-3d";
  expect(1, fuzz(options));
  REQUIRE(kernel().findings.size() == 1);
  const Finding finding = kernel().findings.front();
  CHECK(kernel().cases == 1500);
  CHECK(finding.cause == "padding-value");
  CHECK(value_count(read_case(folder / finding.file).test) <= 20);
  CHECK(fs::exists(folder / "corpus/cases" / fs::path(finding.file).filename()));
  expect(1, finding.replay);
  expect(1, kProgram + " replay w");

  expect(1, "mv w moved && " + kProgram + " fuzz --workdir moved --json report.json " + options);
  CHECK(kernel().cases == 3000);
  REQUIRE(kernel().findings.size() == 1);
  CHECK(kernel().findings.front().cases_until_found == finding.cases_until_found);
  expect(1, kernel().findings.front().replay);
}

TEST_CASE_FIXTURE(
    Fuzzing, "the built-in kernels pass under the sanitizers, the same at any number of jobs") {
  const std::string options =
      " --cases 300 --kernel builtin/scalar --kernel " + kBuiltinSimd + "fc --where 'depth < 200'";
  expect(0, fuzz("--jobs 1" + options));
  const Report one = report();
  expect(0, "rm -r w && " + fuzz("--jobs 3" + options));
  for (size_t i = 0; i < one.kernels.size(); ++i)
    CHECK(one.kernels[i].outputs == report().kernels.at(i).outputs);
  CHECK(one.kernels.at(0).outputs > 0);
}

TEST_CASE_FIXTURE(Fuzzing,
                  "coverage leads through a chain of comparisons that generated cases miss") {
  expect(0, kProgram + " check --cases 2000 --kernel fuzz/chain" + kInstrumented);
  expect(1, fuzz("--cases 2000 --kernel fuzz/chain" + kInstrumented));
  REQUIRE(kernel().findings.size() == 1);
  const Case shrunk = read_case(folder / kernel().findings.front().file).test;
  CHECK(shrunk.input().data == std::vector{0x51, 0, 0x17, 0xBE, 0, 0xC3, 0});
}

TEST_CASE_FIXTURE(Fuzzing, "ASan sees an overrun of the kernel's own heap") {
  expect(1, fuzz("--cases 200 --kernel fuzz/heap-overrun --kernel fuzz/right" + kInstrumented));
  REQUIRE(kernel().findings.size() == 1);
  CHECK(contains(kernel().findings.front().failure, "heap-buffer-overflow"));
  CHECK(report().kernels.at(1).status() == Status::passed);
}

TEST_CASE_FIXTURE(Fuzzing,
                  "a campaign goes on after crashes and hangs, and saves what ran before one") {
  expect(1, fuzz("--cases 600 --timeout 100ms --kernel test/exits --kernel test/hangs --kernel "
                 "test/wears-out" +
                 kPlugin));
  const Kind kinds[] = {Kind::crash, Kind::timeout, Kind::crash};
  for (size_t i = 0; i < 3; ++i) {
    const KernelReport summary = report().kernels.at(i);
    CHECK(summary.cases == 600);
    REQUIRE_FALSE(summary.findings.empty());
    CHECK(summary.findings.front().kind == kinds[i]);
    CHECK(summary.findings.front().reproducible);
    CHECK(read_case(folder / summary.findings.front().file).history.empty() == (i != 2));
  }
}

TEST_CASE_FIXTURE(Fuzzing,
                  "after SIGKILL no worker lives on, and the campaign resumes with its findings") {
  const std::string options = "--kernel test/drops-tail --kernel test/right" + own_plugin();
  expect(137, until_first_finding("KILL", options));
  expect_no_process_left();
  const std::vector<fs::path> saved = find_case_files(folder / "w/findings");
  const std::string contents = read_file(saved.at(0));
  expect(1, kProgram + " report w");
  expect(1, fuzz("--cases 300 " + options));
  CHECK(kernel().findings.size() == 1);
  CHECK(find_case_files(folder / "w/findings") == saved);
  CHECK(read_file(saved.at(0)) == contents);
  expect(0, "test -z \"$(find w -name '*.partial' -o -name '0*.json')\"");
}

TEST_CASE_FIXTURE(Fuzzing, "SIGTERM ends a campaign with its report") {
  expect(1, until_first_finding("TERM", "--kernel test/drops-tail" + own_plugin()));
  CHECK(contains(out, "dropped-tail: "));
  CHECK(kernel().cases > 0);
  expect_no_process_left();
}

TEST_CASE_FIXTURE(Fuzzing,
                  "a write that fails ends the campaign with the cause, and loses nothing") {
  const std::string options = "--cases 300 --kernel test/drops-tail" + kPlugin;
  expect(1, fuzz(options));
  expect(2,
         "trap '' XFSZ; ulimit -f 1; " + kProgram + " fuzz --workdir w " + options + " >/dev/null");
  CHECK(contains(err, "cannot write"));
  expect(1, fuzz(options));
  CHECK(kernel().findings.size() == 1);
}

TEST_CASE_FIXTURE(Fuzzing,
                  "shards merge into a workdir that resumes, and merging twice changes nothing") {
  const std::string options = " --cases 300 --kernel test/drops-tail" + kPlugin;
  expect(1, kProgram + " fuzz --workdir a --shard 1/2" + options);
  expect(1, kProgram + " fuzz --workdir b --shard 2/2" + options);
  CHECK(report("a/report.json").kernels.at(0).outputs !=
        report("b/report.json").kernels.at(0).outputs);
  for (int i = 0; i < 2; ++i) {
    expect(1, kProgram + " merge a b --out w --json report.json");
    CHECK(kernel().cases == 600);
    CHECK(kernel().findings.size() == 1);
  }
  expect(1, "rm -r a b && " + fuzz(options));
  CHECK(kernel().cases == 900);
  CHECK(kernel().findings.size() == 1);
}

TEST_CASE_FIXTURE(Fuzzing,
                  "on its own the fuzzer leaves a crash-* file, which replay and shrink take") {
  CHECK(shell(shell_quote(kFuzzer) +
              " -seed=1 -runs=5000 --kernel=planted/padding-value/zero-in-3d") != 0);
  expect(1, kProgram + " replay crash-*");
  expect(1, kProgram + " shrink crash-* --out small.json");
  CHECK(read_case(folder / "small.json").finding->cause == "padding-value");
  expect(2, "head -c 40 crash-* > short && " + kProgram + " replay short");
  CHECK(contains(err, "short: this input of the fuzzer ends early"));
}

TEST_CASE_FIXTURE(Fuzzing,
                  "a campaign that can run nothing, or has a foreign workdir, is an error") {
  expect(2, fuzz("--cases 10 --kernel test/takes-nothing" + kPlugin));
  CHECK(contains(err, "ran no case"));
  expect(77, "rm -r w && " + fuzz("--cases 10 --kernel test/absent" + kPlugin));
  expect(2, "echo 2 > w/quantcheck-workdir && " + fuzz("--cases 10 --kernel test/right" + kPlugin));
  CHECK(contains(err, "format 2 is newer"));
  expect(2, "rm w/quantcheck-workdir && mkdir -p w/inputs && " +
                fuzz("--cases 10 --kernel test/right" + kPlugin));
  CHECK(contains(err, "is not a workdir"));
}

TEST_CASE_FIXTURE(
    Fuzzing,
    "earlier passes do not excuse a run that judges no output, and a merge shows its error") {
  const std::string options = "--cases 20 --kernel test/right" + kPlugin;
  expect(0, fuzz(options));
  expect(77, kProgram + " replay w");
  expect(2, "TEST_PLUGIN_REFUSES=1 " + fuzz(options));
  CHECK(contains(err, "refused every case"));
  expect(2, kProgram + " merge w --out all");
  expect(0, fuzz(options));
  expect(1, "TEST_PLUGIN_ERRS=1 " + fuzz("--time 1ms --kernel test/right" + kPlugin));
}

TEST_CASE_FIXTURE(Fuzzing, "a failure that was left unshrunk counts, until it is fixed or known") {
  const std::string options = "--cases 100 --kernel test/drops-tail" + kPlugin;
  expect(1, fuzz(options + " --corpus first"));
  const std::string name = fs::path(kernel().findings.at(0).file).filename();
  const std::string leave_pending =
      "d=w/pending/$(ls w/inputs)/0 && mkdir -p $d && mv w/findings/*.json $d/1.json";
  expect(1, leave_pending + " && " + kProgram + " report w");
  CHECK(contains(out, "not confirmed or shrunk yet"));
  expect(1, kProgram + " merge w --out all");
  expect(1, "echo '{' > w/pending/$(ls w/inputs)/0/0.json && " + fuzz(options));
  CHECK(contains(report().warnings.at(0), "0.json: not valid JSON"));

  CaseFile known = read_case(folder / "first" / name);
  known.finding->known = Known{"planted", "depth > 4 and depth % 4 != 0"};
  write_file(folder / "first" / name, format_case(known));
  expect(0, fuzz(options + " --corpus first"));
  expect(0, kProgram + " report w");

  known.finding = {"test/right", "mismatch"};
  write_file(folder / "left.json", format_case(known));
  const std::string right = fuzz("--cases 20 --kernel test/right" + kPlugin);
  expect(0,
         "rm -r w && " + right +
             " && mkdir -p w/pending/$(ls w/inputs) && mv left.json w/pending/$(ls w/inputs) && " +
             right);
  CHECK(contains(out, "FIXED "));
}

TEST_CASE_FIXTURE(Shell, "a kernel that eats memory is stopped") {
  write_file(folder / "fc.json", R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "u8", "shape": [1, 1], "scale": 1.0, "zero_point": 0, "data": 1},
    "weights": {"dtype": "s8", "shape": [2, 1], "scale": 1.0, "zero_point": 0, "data": 1},
    "output": {"dtype": "u8", "scale": 1.0, "zero_point": 0}})");
  expect(1, kProgram + " replay fc.json --timeout 5m --kernel test/eats-memory" + kPlugin);
  CHECK(contains(out, "takes more than 2048 MiB"));
}

TEST_CASE_FIXTURE(Shell, "a sanitizer's report is kept whole, with its lines") {
  const std::string plugin = QUANTCHECK_BUILD_DIR "/fuzz/libfuzz_test_plugin.so";
  if (!std::filesystem::exists(plugin)) skip("the sanitizers need clang 19");
  expect(1, kProgram +
                " check --cases 100 --kernel fuzz/heap-overrun --json report.json --plugin " +
                shell_quote(plugin));
  const Finding finding = report().kernels.at(0).findings.at(0);
  CHECK(finding.stack.at(0).starts_with("run_fc at "));
  for (const char* part :
       {"ERROR: AddressSanitizer", "allocated by thread", "in run_fc at ", "SUMMARY: "})
    CHECK_MESSAGE(contains(out, part), part);
}

}  // namespace
}  // namespace quantcheck::testing
