// Tests the program as users run it.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"
#include "oracle/operators/layer/saturation.h"

namespace quantcheck {
namespace {

using nlohmann::json;
using testing::contains;
using testing::kPlugin;
using testing::kProgram;

// Two products of 255 * 127 overflow int16, and their sum is 253 once it is scaled.
const std::string kSaturating = R"({"format": 1, "op": "fully_connected",
  "input": {"dtype": "u8", "shape": [1, 2], "scale": 1.0, "zero_point": 0, "data": 255},
  "weights": {"dtype": "s8", "shape": [1, 2], "scale": 1.0, "zero_point": 0, "data": 127},
  "output": {"dtype": "u8", "scale": 256.0, "zero_point": 0}})";

class Shell : public testing::Shell {
 public:
  int check(const std::string& kernel, const std::string& more = "") {
    return run("check --cases 300 --json report.json --kernel test/" + kernel + kPlugin + " " +
               more);
  }

  json kernel() const { return json::parse(read_file(folder / "report.json")).at("kernels").at(0); }
  json finding() const { return kernel().at("findings").at(0); }
  CaseFile saved() const { return read_case(folder / finding().at("file")); }
};

TEST_CASE_FIXTURE(Shell, "a right kernel passes, whatever it prints, and saves nothing") {
  for (const char* name : {"right", "chatty", "short-struct"}) {
    CHECK(check(name) == 0);
    CHECK(kernel().at("status") == "passed");
    CHECK(kernel().at("cases") == 300);
    CHECK_FALSE(contains(out + err, "noise"));
  }
  CHECK_FALSE(std::filesystem::exists(folder / "corpus"));
}

TEST_CASE_FIXTURE(Shell, "a bug is found, shrunk, named and replayed, and passes once fixed") {
  REQUIRE(check("drops-tail", "--corpus \"it's here\" --junit junit.xml") == 1);
  CHECK(kernel().at("findings").size() == 1);
  CHECK(finding().at("kind") == "mismatch");
  CHECK(finding().at("cause") == "dropped-tail");
  CHECK(saved().test.weights.shape == Shape{1, 5});
  CHECK(contains(out, "]: got "));
  CHECK(contains(read_file(folder / "junit.xml"), "<failure type=\"mismatch\""));
  CHECK(shell(finding().at("replay")) == 1);
  CHECK(run("replay \"it's here\"" + kPlugin) == 1);
  CHECK(run("replay \"it's here\" --kernel test/right" + kPlugin) == 0);
  CHECK(run("replay \"it's here\"") == 2);
  CHECK(contains(err, "--plugin"));
}

TEST_CASE_FIXTURE(Shell, "an exit, a hang or an abort is a finding, and the run goes on") {
  for (const auto& [name, kind, outputs] :
       {std::tuple{"exits", "crash", 3}, {"hangs", "timeout", 7}, {"select-aborts", "crash", 5}}) {
    REQUIRE(check(name, "--timeout 200ms") == 1);
    CHECK(kernel().at("cases") == 300);
    CHECK(kernel().at("findings").size() == 1);
    CHECK(finding().at("kind") == kind);
    CHECK(saved().test.weights.shape == Shape{outputs, 1});
    CHECK(shell(finding().at("replay")) == 1);
  }
}

TEST_CASE_FIXTURE(Shell, "a failure that needs earlier runs is saved with them") {
  for (const char* name : {"wears-out", "deadlocks"}) {
    REQUIRE(check(name, "--jobs 1 --timeout 200ms") == 1);
    CHECK_MESSAGE(kernel().at("findings").size() == 1, out);
    CHECK_FALSE(saved().history.empty());
    CHECK(shell(finding().at("replay")) == 1);
    std::filesystem::remove_all(folder / "corpus");
  }
}

TEST_CASE_FIXTURE(Shell, "a scale has no slack either") {
  REQUIRE(check("reads-past-scale") == 1);
  CHECK(kernel().at("findings").size() == 1);
  CHECK(contains(out, "past the end of the scales"));
}

TEST_CASE_FIXTURE(Shell, "a run in which nothing ran does not pass") {
  CHECK(check("refuses") == 2);
  CHECK(check("takes-nothing") == 2);
  CHECK(contains(err, "ran no case"));
  CHECK(check("right", "--suite qcat") == 2);
  CHECK(check("absent") == 77);
  CHECK(kernel().at("status") == "skipped");
  CHECK(contains(out, "no such device"));
}

TEST_CASE_FIXTURE(Shell, "a known finding is skipped, and reported once it passes") {
  REQUIRE(check("drops-tail") == 1);
  const std::filesystem::path path = folder / finding().at("file");
  CaseFile file = saved();
  file.finding->known = Known{"ticket 7", "depth > 4 and depth % 4 != 0", {}};
  write_file(path, format_case(file));
  CHECK(check("drops-tail") == 0);
  CHECK(kernel().at("excluded") > 0);
  CHECK(contains(out, "excluded as known"));
  CHECK(run("replay corpus/cases" + kPlugin) == 0);
  CHECK(contains(out, "ticket 7"));
  CHECK(run("replay corpus/cases --no-known" + kPlugin) == 1);
  CHECK(check("drops-tail", "--no-known") == 1);
  CHECK(read_case(path).finding->known);

  file.finding->kernel = "test/right";
  write_file(path, format_case(file));
  CHECK(check("right") == 0);
  CHECK(contains(out, "now passes"));
  // A known finding of one kernel excuses no other kernel.
  CHECK(check("drops-tail") == 1);
}

TEST_CASE_FIXTURE(Shell, "a case outside a contract is skipped with the reason") {
  write_file(folder / "case.json", kSaturating);
  CHECK(run("replay case.json --kernel planted/control/any-pair") == 77);
  CHECK(contains(out, "255*127 + 255*127 = 64770"));
  CHECK(run("replay case.json --kernel builtin/scalar") == 0);
  REQUIRE(run("oracle case.json") == 0);
  CHECK(json::parse(out) == json{{"shape", {1, 1}}, {"real", {64770.0}}, {"quantized", {253}}});
}

TEST_CASE_FIXTURE(Shell, "a recorded output is judged under the model given") {
  write_file(folder / "case.json", R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "s8", "shape": [1], "scale": 1, "data": 1},
    "weights": {"dtype": "s8", "shape": [1, 1], "scale": 1, "data": 1},
    "output": {"dtype": "s8", "scale": 4, "data": 1}})");
  CHECK(run("replay case.json --recorded") == 1);
  CHECK(run("replay case.json --recorded --rounding fixed-double") == 0);
  write_file(folder / "case.json", kSaturating);
  CHECK(run("replay case.json --recorded") == 2);
}

TEST_CASE_FIXTURE(Shell, "generate writes what is asked for, and shrink minimises it") {
  REQUIRE(run("generate --out some --cases 5 --where 'op == fully_connected and depth == 23 and "
              "batch == 3 and max_scaled > 50' --kernel test/right" +
              kPlugin) == 0);
  const std::filesystem::path first = find_case_files(folder / "some").at(0);
  CHECK(read_case(first).test.weights.shape.back() == 23);
  CHECK(run("shrink some/000000* --kernel test/right" + kPlugin) == 0);
  // A case does not show the bug if its last products are 0, or if its outputs are clamped.
  REQUIRE(
      std::ranges::any_of(find_case_files(folder / "some"), [&](const std::filesystem::path& path) {
        return run("shrink " + shell_quote(path.string()) +
                   " --out small.json --kernel test/drops-tail" + kPlugin) == 1;
      }));
  CHECK(value_count(read_case(folder / "small.json").test) == 10);

  for (const char* mode : {"adjacent", "provoke"}) {
    REQUIRE(run(fmt::format("generate --out {0} --cases 30 --saturation {0}", mode)) == 0);
    const std::vector<std::filesystem::path> files = find_case_files(folder / mode);
    CHECK(files.size() == 30);
    for (const std::filesystem::path& path : files) {
      CHECK(find_saturating_pair(read_case(path).test, Saturation::adjacent).has_value() ==
            (mode[0] == 'p'));
    }
  }
}

TEST_CASE_FIXTURE(Shell, "a bad file gets status 2, and does not stop the others") {
  std::string bad = kSaturating;
  write_file(folder / "cases/a.json", bad.replace(bad.find("127"), 3, "128"));
  write_file(folder / "cases/b.json", kSaturating);
  CHECK(run("replay cases --kernel builtin/scalar") == 2);
  CHECK(contains(err, "cases/a.json: weights.data: 128"));
  CHECK(contains(out, "PASS  cases/b.json"));
}

TEST_CASE_FIXTURE(Shell, "bad usage gets status 2 and names the cause") {
  const std::pair<std::string, std::string> rows[] = {
      {"check --kernel nothing/*", "nothing/*"},
      {"check --cases 0", "--cases"},
      {"check --time soon", "--time"},
      {"check --shard 3/2", "--shard"},
      {"check --suite caffe", "caffe2"},
      {"check --where 'grups > 1'", "groups"},
      {"check --plugin missing.so", "missing.so"},
      {"list --plugin out", "out: "},
      {"replay missing.json", "missing.json"},
      {"replay", "required"},
      {"frobnicate", "frobnicate"},
      {"", "Usage"},
      {"check --kernel builtin/scalar --runner false", "lost the connection"}};
  for (const auto& row : rows) {
    CHECK_MESSAGE(run(row.first) == 2, row.first);
    CHECK_MESSAGE(contains(err, row.second), row.first, " said: ", err);
  }
  CHECK(shell("TEST_PLUGIN_BAD_STRUCT=1 " + kProgram + " list" + kPlugin) == 2);
  CHECK(contains(err, "struct_size"));
}

}  // namespace
}  // namespace quantcheck
