// Tests stored results, the formats that are made from them, and bench.
#include <algorithm>
#include <regex>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"
#include "properties/check/printed.h"

namespace quantcheck::testing {
namespace {

TEST_CASE_FIXTURE(Shell,
                  "a stored report gives the same text, JSON, JUnit and HTML as the run did") {
  const auto formats = [](const std::string& name) {
    return " --json " + name + ".json --junit " + name + ".xml --html " + name + ".html";
  };
  expect(1, kProgram +
                " check --cases 200 --kernel test/right --kernel 'test/<*' --kernel test/absent" +
                kPlugin + formats("a"));
  const std::string shown = out;
  expect(1, kProgram + " report a.json" + formats("b"));
  // A stored report opens with its index, and a run ends with it. A run prints each finding
  // when it has FOUND it, before the repeats are counted.
  const auto sorted_lines = [](const std::string& printed) {
    Lines lines = split_lines(std::regex_replace(printed, std::regex("; \\d+ more like it"), ""));
    std::erase_if(lines, [](const std::string& line) { return line.starts_with("FOUND "); });
    std::ranges::sort(lines);
    return lines;
  };
  CHECK(sorted_lines(out) == sorted_lines(shown));
  CHECK(out.starts_with("Bugs:\n"));
  for (const std::string extension : {".json", ".xml", ".html"})
    CHECK(text("a" + extension) == text("b" + extension));

  const std::string html = text("a.html");
  CHECK_FALSE(contains(html, "test/<b>"));
  CHECK_FALSE(contains(text("a.xml"), "test/<b>"));
  for (const char* part : {"test/&#60;b&#62;", "dropped-tail", "Map of the wrong outputs",
                           "Histogram of errors", "no such device"})
    CHECK_MESSAGE(contains(html, part), part);
  for (const char* part : {"<script", "src=", "http"}) CHECK_FALSE(contains(html, part));

  const Report run = report("a.json");
  const Finding& finding = run.kernels.at(1).findings.at(0);
  CHECK(finding.map.rows * finding.map.channels > 1);
  CHECK(finding.map.case_text.starts_with("fully_connected"));
  for (const std::string& part : {run.origin.started, std::string("check --cases 200")})
    CHECK_MESSAGE((!part.empty() && contains(html, part)), part);
  expect(1, finding.replay);
  int64_t within_tolerance = 0;
  for (size_t bin = 0; bin < kErrorBins; ++bin) {
    const int64_t count = run.kernels.at(0).error_histogram[bin];
    if (bin < kErrorEdges.size() && kErrorEdges[bin] <= 0.53) within_tolerance += count;
  }
  CHECK(within_tolerance == run.kernels.at(0).exercised(Property::close_to_oracle));
}

TEST_CASE_FIXTURE(
    Shell, "merge adds the shards' counts, keeps one finding per bug, and survives a bad shard") {
  for (const std::string shard : {"1", "2"}) {
    expect(1, kProgram + " check --cases 200 --kernel test/drops-tail --shard " + shard +
                  "/2 --corpus c" + shard + " --json " + shard + ".json" + kPlugin);
  }
  expect(1, kProgram + " merge 1.json 2.json 1.json --json report.json");
  CHECK(report().kernels.at(0).cases == 400);
  CHECK(report().kernels.at(0).findings.size() == 1);
  write_file(folder / "bad.json",
             R"({"kernels": [{"name": "x", "cases": "many", "findings": []}]})");
  expect(2, kProgram + " merge 1.json bad.json --json report.json");
  CHECK(contains(err, "bad.json: cases:"));
  CHECK(report().kernels.at(0).cases == 200);
}

TEST_CASE_FIXTURE(Shell, "bench times only what is right") {
  write_file(folder / "fc.json", R"({"format": 1, "op": "fully_connected",
    "input": {"dtype": "u8", "shape": [1, 5], "scale": 1.0, "zero_point": 0, "data": 3},
    "weights": {"dtype": "s8", "shape": [2, 5], "scale": 1.0, "zero_point": 0, "data": 2},
    "output": {"dtype": "u8", "scale": 1.0, "zero_point": 0}})");
  const std::string bench =
      kProgram +
      " bench fc.json --time 1ms --json times.json --kernel test/right --kernel builtin/scalar" +
      kPlugin;
  expect(0, bench);
  CHECK(contains(out, "GMAC/s"));
  CHECK_FALSE(contains(text("times.json"), "\"run_ns\": null"));
  expect(1, bench + " --kernel test/drops-tail");
  CHECK(contains(out, "WRONG: 2 of 2 outputs"));
  CHECK(contains(text("times.json"), "\"run_ns\": null"));
  expect(77, kProgram + " bench --suite qcat --kernel test/right" + kPlugin);
  expect(2, kProgram + " bench");
}

}  // namespace
}  // namespace quantcheck::testing
