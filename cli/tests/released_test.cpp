// Tests that the files of earlier releases open whole, and that plugins built against their headers
// work. cli/tests/released/ has each release's own files, without the large inputs.
#include <nlohmann/json.hpp>
#include <set>

#include "cli/tests/stress_shell.h"
#include "corpus/store.h"

namespace quantcheck::testing {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

class Released : public Shell {
 public:
  explicit Released(const std::string& release = "98a26f0") {
    fs::copy(QUANTCHECK_SOURCE_DIR "/cli/tests/released/" + release, folder / "",
             fs::copy_options::recursive);
  }

  void check_shown_whole(const std::string& run, const std::string& report_file) {
    expect(1, kProgram + " report " + run + " --json again.json --html a.html --junit a.xml");
    const json before = json::parse(text(report_file)).flatten();
    const json after = json::parse(text("again.json")).flatten();
    for (const auto& [key, value] : before.items()) {
      // A workdir's paths are rewritten so that they open from the working directory.
      const bool is_path =
          run != report_file && (key.ends_with("/file") || key.ends_with("/replay"));
      if (!is_path) CHECK_MESSAGE(after.value(key, json("missing")) == value, key);
    }
  }

  // The right kernels of released_plugin.c must pass. Its kernel that takes anything, and declares
  // no formats, must get the operators and types of its release and no newer ones.
  void check_plugin(const std::string& file_name, size_t right_kernels) {
    const std::string plugin = " --plugin " + shell_quote(file_name);
    expect(0, kProgram + " check --kernel 'old/fc*' --cases 200 --corpus none --json new.json" +
                  plugin);
    const Report checked = report("new.json");
    CHECK(checked.kernels.size() == right_kernels);
    for (const KernelReport& kernel : checked.kernels)
      CHECK_MESSAGE(kernel.cases == 200, kernel.name);

    expect(0, kProgram + " generate --kernel old/any --cases 400 --out drawn" + plugin);
    std::set<std::string> kinds;
    for (const fs::path& path : find_case_files(folder / "drawn")) {
      const json file = json::parse(read_file(path));
      kinds.insert(file.at("op").get<std::string>());
      for (const std::string key : {"quantizer", "row_gaps"}) CHECK_FALSE(file.contains(key));
      for (const std::string part : {"input", "weights", "bias", "output"}) {
        if (!file.contains(part)) continue;
        kinds.insert(part + " " + file.at(part).at("dtype").get<std::string>());
        for (const std::string key : {"block", "offset", "scale_dtype"})
          CHECK_FALSE(file.at(part).contains(key));
      }
    }
    CHECK(kinds == std::set<std::string>{"fully_connected", "conv", "conv_transpose", "concat",
                                         "input u8", "input s8", "weights u8", "weights s8",
                                         "bias s32", "bias f32", "output u8", "output s8",
                                         "output s32", "output f32"});
  }
};

TEST_CASE_FIXTURE(Released, "a report and a workdir of 98a26f0 keep every value") {
  check_shown_whole("report.json", "report.json");
  check_shown_whole("workdir", "workdir/report.json");
  expect(1, kProgram + " merge workdir report.json --json merged.json");
  CHECK(report("merged.json").count_faults() == 3);
}

TEST_CASE_FIXTURE(Released, "a corpus of 98a26f0 replays, and a search saves its bugs no more") {
  expect(1, kProgram + " replay corpus --corpus corpus --json new.json");
  CHECK(report("new.json").count_faults() == 3);
  std::string kernels;
  for (const KernelReport& kernel : report("new.json").kernels)
    kernels += " --kernel " + kernel.name;
  expect(1, kProgram + " check --corpus corpus --seed 2 --cases 400 --json new.json" + kernels);
  CHECK(report("new.json").count_faults() == 3);
  CHECK(find_case_files(folder / "corpus").size() == 3);
}

TEST_CASE_FIXTURE(Released,
                  "a plugin of 98a26f0 passes, and gets the kinds of case that it got then") {
  check_plugin(QUANTCHECK_PLUGIN_OF_98A26F0, 1);
}

TEST_CASE_FIXTURE(Released, "a campaign of 98a26f0 resumes with its counts, finding and inputs") {
  size_t inputs = 0;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(folder / "workdir/inputs")) {
    if (!entry.is_regular_file()) continue;
    CHECK_NOTHROW(read_case(entry.path()));
    ++inputs;
  }
  CHECK(inputs > 10);
  if (searching_commands().size() == 1) return;
  expect(1, kProgram +
                " fuzz --workdir workdir --corpus corpus --cases 100 --json new.json --kernel "
                "planted/memory/reads-past-the-bias");
  const KernelReport resumed = report("new.json").kernel("planted/memory/reads-past-the-bias");
  CHECK(resumed.cases == 125);
  CHECK(resumed.findings.size() == 1);
  CHECK(find_case_files(folder / "workdir/findings").size() == 1);
}

struct Released3477137 : Released {
  Released3477137() : Released("3477137") {}
};

TEST_CASE_FIXTURE(Released3477137,
                  "a plugin of 3477137 passes, and gets the kinds of case that it got then") {
  check_plugin(QUANTCHECK_PLUGIN_OF_3477137, 2);
}

TEST_CASE_FIXTURE(Released3477137, "a report and a workdir of 3477137 keep every value") {
  check_shown_whole("report.json", "report.json");
  check_shown_whole("workdir", "workdir/report.json");
  expect(1, kProgram + " merge workdir report.json --out all --json merged.json");
  CHECK(report("merged.json").count_faults() == 2);
}

TEST_CASE_FIXTURE(Released3477137, "a corpus of 3477137 opens whole, with its variants") {
  for (const fs::path& path : find_case_files(folder / "corpus"))
    CHECK_MESSAGE(format_case(read_case(path)) == read_file(path), path.string());
  for (const SavedCase& saved : read_corpus(folder / "corpus").findings) {
    const bool is_planted = saved.file.finding->kernel.starts_with("planted/");
    const std::string replay = " replay --corpus corpus " + shell_quote(saved.path.string());
    expect(saved.file.finding->known ? 0 : 1, kProgram + replay + (is_planted ? "" : kStress));
  }
  // That release kept this kernel's second bug as a variant of the first.
  expect(1, "FIX=first " + Stress::on("wrong/two-bugs", "check --cases 1 --corpus corpus"));
}

TEST_CASE_FIXTURE(Released3477137, "a crash file of format 2 replays") {
  expect(1, kProgram + " replay crash-* --json new.json");
  CHECK(report("new.json").kernels.at(0).name == "planted/weight-packing/formats-swapped-nibbles");
}

TEST_CASE_FIXTURE(Released3477137, "a campaign of 3477137 resumes, and its finding can be fixed") {
  Stress::need_fuzzer();
  const std::string fuzz = kProgram + " fuzz --workdir workdir --corpus none --cases 100" +
                           " --json new.json --kernel tail/d" + kStress;
  expect(1, fuzz);
  CHECK(report("new.json").kernel("tail/d").cases == 250);
  CHECK(report("new.json").kernel("right/plain").cases == 150);
  CHECK(find_case_files(folder / "workdir/findings").size() == 1);
  expect(0, "FIX=all " + fuzz);
  CHECK(contains(out, "FIXED "));
}

}  // namespace
}  // namespace quantcheck::testing
