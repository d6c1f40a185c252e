// Tests that a known finding excuses one bug, that FIXED needs evidence, and that a finding says
// only what is true.
#include <regex>

#include "cli/tests/stress_shell.h"

namespace quantcheck::testing {
namespace {

class Excuses : public Stress {
 public:
  void expect_of_all(int status, const std::string& environment, const std::string& name) {
    Lines commands = searching_commands();
    for (std::string& command : commands) command += " --cases 300";
    commands.emplace_back("replay corpus/cases");
    expect(0, "rm -rf saved && cp -r corpus saved");
    for (const std::string& command : commands) {
      expect(status, environment + " " + on(name, command));
      expect(0, "rm -rf w corpus && cp -r saved corpus");
    }
  }

  // Release 3477137 saved two bugs like this, with the second as a variant of the first.
  std::string file_with_two_bugs() {
    expect(1, on("wrong/two-bugs", "check --cases 1000 --corpus both"));
    std::vector<SavedCase> files = read_corpus(folder / "both").findings;
    REQUIRE(files.size() == 2);
    std::ranges::sort(files, {}, [](const SavedCase& one) { return value_count(one.file.test); });
    files[0].file.variants = {files[1].file};
    write_file(folder / "corpus/cases/two.json", format_case(files[0].file));
    return "corpus/cases/two.json";
  }

  bool is_known(const std::string& file) const {
    return read_case(folder / file).finding->known.has_value();
  }
};

TEST_CASE_FIXTURE(Excuses, "a known over-read hides no other bug inside its condition") {
  find_and_accept("wrong/over-reads");
  expect_of_all(0, "", "wrong/over-reads");
  for (const char* also : {"wrong", "writes", "writes-instead", "weights", "aborts"})
    expect_of_all(1, fmt::format("ALSO={}", also), "wrong/over-reads");
}

TEST_CASE_FIXTURE(Excuses, "a known overrun of the heap hides no wrong output") {
  find_and_accept("wrong/overruns-scratch");
  expect_of_all(0, "", "wrong/overruns-scratch");
  expect_of_all(1, "ALSO=wrong", "wrong/overruns-scratch");
}

TEST_CASE_FIXTURE(Excuses, "a known read of an earlier release does not excuse a write") {
  const std::string path = find_and_accept("wrong/over-reads");
  CaseFile file = read_case(folder / path);
  file.finding->access = Access::unknown;
  file.finding->symptom.clear();
  for (const char* site : {"after input", ""}) {
    file.finding->site = site;
    write_file(folder / path, format_case(file));
    expect(0, on("wrong/over-reads", "replay " + path));
    expect(1, "ALSO=writes " + on("wrong/over-reads", "replay " + path));
  }
}

TEST_CASE_FIXTURE(Excuses,
                  "another failure of a known crash's own case is repeated and explained") {
  const std::string path = find_and_accept("wrong/over-reads");
  CaseFile file = read_case(folder / path);
  file.finding = {.kernel = "wrong/over-reads",
                  .kind = "crash",
                  .known = Known{"accepted", file.finding->known->where}};
  write_file(folder / path, format_case(file));
  expect(1, on("wrong/over-reads", "check --cases 20"));
  CHECK_MESSAGE(!contains(out, "not shown again"), out);
  CHECK_MESSAGE(contains(out, "passes if"), out);
}

TEST_CASE_FIXTURE(Excuses, "a known hang does not hide one in select()") {
  CaseFile file = read_case(folder / find("tail/a", "--corpus tail"));
  file.finding = {
      .kernel = "wrong/hangs", .kind = "timeout", .known = Known{"accepted", "depth % 8 == 3"}};
  write_file(folder / "corpus/cases/known.json", format_case(file));
  expect(0, on("wrong/hangs", "check --cases 200 --timeout 300ms"));
  expect(1, "ALSO=select " + on("wrong/hangs", "check --cases 200 --timeout 300ms"));
  CHECK(contains(out, "select() does not return"));
}

TEST_CASE_FIXTURE(Excuses, "once the accepted case passes, a variant that fails is new") {
  const std::string file = file_with_two_bugs();
  expect(0, known(file + " --cases 50 --reason accepted --where 'depth % 2 == 1'"));
  expect_of_all(0, "", "wrong/two-bugs");
  expect_of_all(1, "FIX=first", "wrong/two-bugs");
  expect(0, "FIX=first " + known("--prune"));
  CHECK(is_known(file));
  expect_of_all(0, "FIX=first,second", "wrong/two-bugs");
}

TEST_CASE_FIXTURE(Excuses, "a condition that leaves out a variant splits the file") {
  const std::string file = file_with_two_bugs();
  std::string where;
  int64_t accepted_depth = 3;
  SUBCASE("as proposed") {}
  SUBCASE("as given") { where = " --where 'depth % 8 == 3'"; }
  SUBCASE("that keeps the variant alone") {
    where = " --where 'depth % 8 == 5'";
    accepted_depth = 5;
  }
  expect(2, known(file + " --reason accepted --where 'depth == 2'"));
  expect(0, known(file + " --cases 50 --reason accepted" + where));
  REQUIRE(corpus().size() == 2);
  for (const SavedCase& saved : corpus()) {
    const bool is_accepted = saved.file.test.weights.shape.back() == accepted_depth;
    CHECK(saved.file.variants.empty());
    CHECK(saved.file.finding->known.has_value() == is_accepted);
    expect(is_accepted ? 0 : 1, on("wrong/two-bugs", "replay " + shell_quote(saved.path.string())));
  }
}

TEST_CASE_FIXTURE(Excuses, "--kernel accepts a shared finding on that kernel alone") {
  expect(1, on("tail/a", "check --cases 200 --kernel tail/b"));
  REQUIRE(corpus().size() == 1);
  expect(0, known(kernel().findings.at(0).file + " --cases 50 --reason accepted --kernel tail/b"));
  CHECK(corpus().size() == 2);
  expect(0, on("tail/b", "check --cases 200"));
  expect(1, on("tail/a", "check --cases 200"));
}

TEST_CASE("a known crash excuses the same death at any place, and no other") {
  const KnownFinding known =
      known_finding_in({.file = {.finding = FindingRecord{.kind = "crash",
                                                          .known = Known{.where = "true"},
                                                          .site = "null in f"}}})
          .value();
  CHECK(known.excuses({Kind::crash, "signal 11 in g"}));
  CHECK_FALSE(known.excuses({Kind::crash, "signal 6 in f"}));
}

TEST_CASE_FIXTURE(Excuses, "a finding is not fixed on a CPU that does not run its path") {
  const std::string file = find("wrong/dispatches");
  for (const char* where : {"path == avx2 and depth % 8 == 3", "depth % 8 == 3"}) {
    expect(0, known(fmt::format("{} --cases 50 --reason accepted --where '{}'", file, where)));
    expect(0, "CPU=old " + on("wrong/dispatches", "replay " + file));
    CHECK_FALSE(contains(out, "FIXED"));
    expect(0, "CPU=old " + known("--prune"));
    CHECK(is_known(file));
  }
  expect(0, "FIX=all " + known("--prune"));
  CHECK_FALSE(is_known(file));
}

TEST_CASE_FIXTURE(Excuses, "a lucky pass or half a fix neither withdraws an excuse nor prunes it") {
  const std::string file = find_and_accept("tail/a");
  for (const std::string environment : {"LUCKY=1 ", "FIX=part "}) {
    expect_of_all(0, environment, "tail/a");
    expect(0, environment + on("tail/a", "replay " + file));
    CHECK_FALSE(contains(out, "FIXED"));
    expect(0, environment + known("--prune"));
    CHECK(is_known(file));
  }
  expect(0, "FIX=all " + on("tail/a", "replay " + file));
  CHECK(contains(out, "FIXED"));
}

TEST_CASE_FIXTURE(Excuses, "a fix is recognized in a later version than the condition pins") {
  const std::string path = find_and_accept("tail/a");
  CaseFile file = read_case(folder / path);
  file.finding->version = "0.9";
  file.finding->known->where = "version == 0.9 and depth % 8 == 3";
  write_file(folder / path, format_case(file));
  expect(1, on("tail/a", "replay " + path));
  expect(0, "FIX=all " + known("--prune"));
  CHECK_FALSE(is_known(path));
}

TEST_CASE_FIXTURE(Excuses, "a pass in an earlier version than the one that failed fixes nothing") {
  const std::string path = find_and_accept("tail/a");
  CaseFile file = read_case(folder / path);
  file.finding->version = "1.10";
  file.finding->known->where = "version == 1.10 and depth % 8 == 3";
  write_file(folder / path, format_case(file));
  expect(0, "FIX=all " + known("--prune"));
  CHECK(contains(out, "it failed in 1.10, and 1.0 is an earlier version"));
  CHECK(is_known(path));
}

TEST_CASE_FIXTURE(Excuses, "a pass on another CPU fixes nothing until the version changes") {
  const std::string path = find_and_accept("tail/a");
  CaseFile file = read_case(folder / path);
  file.finding->cpu = "Other-1-1";
  write_file(folder / path, format_case(file));
  expect(0, "FIX=all " + known("--prune"));
  CHECK(contains(out, "failed on another CPU, Other-1-1"));
  CHECK(is_known(path));
  file.finding->version = "0.9";
  write_file(folder / path, format_case(file));
  expect(0, "FIX=all " + known("--prune"));
  CHECK_FALSE(is_known(path));
}

TEST_CASE_FIXTURE(Excuses, "the condition of a tail is the true one, whatever the tile") {
  const std::pair<const char*, const char*> kTails[] = {
      {"tail/a", "depth % 8 == 3"},
      {"rows/3", "rows % 3 != 0"},
      {"rows/5", "rows % 5 != 0"},
      {"rows/6", "rows % 6 != 0"},
      {"rows/7", "rows % 7 != 0"},
      {"rows/14", "rows % 14 != 0"},
      {"channels/7", "output_channels % 7 == 4"},
      {"channels/13", "output_channels % 13 == 4"},
      {"channels/24", "output_channels % 24 == 4"},
      {"channels/32", "output_channels % 32 == 4"}};
  for (const auto& [name, condition] : kTails) {
    expect(1, "rm -rf corpus && " + on(name, "check --cases 1500"));
    REQUIRE_MESSAGE(kernel().findings.size() == 1, out);
    CHECK(kernel().findings.front().condition == condition);
  }
}

TEST_CASE_FIXTURE(Excuses, "a condition that is twice too wide does not score well") {
  expect(0, known(find("tail/a") + " --cases 50 --reason accepted --where 'depth % 4 == 3'"));
  std::smatch score;
  REQUIRE(std::regex_search(out, score, std::regex(R"((\d+) of 20 new cases that match it)")));
  CHECK(std::stoi(score[1]) < 15);
}

TEST_CASE_FIXTURE(Excuses, "each zero point under `passes if` passes when only it is edited") {
  expect(1, on("wrong/by-data", "check --cases 3000"));
  const Finding finding = kernel().findings.at(0);
  CHECK(finding.condition_test.empty() == (finding.condition == "true"));
  for (const std::string& line : finding.passes_if) {
    CHECK_MESSAGE(!line.starts_with("weight_zero_point"), line);
    CHECK_MESSAGE(!line.starts_with("input_zero_point"), line);
  }
}

TEST_CASE_FIXTURE(Excuses, "a NaN is called a NaN") {
  find("wrong/nan");
  CHECK(kernel().findings.front().failure == "1 of 3 outputs are NaN");
  CHECK(kernel().findings.front().title.starts_with("outputs are NaN: "));
}

}  // namespace
}  // namespace quantcheck::testing
