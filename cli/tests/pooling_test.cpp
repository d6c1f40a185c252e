// Tests the commands on average pooling, which reaches them only through the operator interface.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"

namespace quantcheck::testing {
namespace {

// The real values of the input are 10, 20, 7, 3 and 40.
std::string pool_with(std::string_view attributes) {
  return fmt::format(R"({{"format": 1, "op": "average_pool", {},
    "input": {{"dtype": "u8", "shape": [1, 5, 1], "scale": 1, "zero_point": 5, "data": [15, 25, 12, 8, 45]}},
    "output": {{"dtype": "u8", "scale": 1}}}})",
                     attributes);
}

TEST_CASE_FIXTURE(Shell, "a pool's divisor and its number of outputs follow its attributes") {
  const std::pair<std::string_view, std::vector<double>> rows[] = {
      {R"("kernel_shape": [2], "strides": [2])", {15, 5}},
      {R"("kernel_shape": [2], "strides": [2], "ceil_mode": 1)", {15, 5, 40}},
      {R"("kernel_shape": [2], "strides": [2], "ceil_mode": 1, "count_include_pad": 1)",
       {15, 5, 40}},
      {R"("kernel_shape": [2], "strides": [2], "pads_end": [1], "count_include_pad": 1)",
       {15, 5, 20}},
      {R"("kernel_shape": [4], "strides": [3], "pads_begin": [2])", {15, 17.5}},
      {R"("kernel_shape": [2], "dilations": [3])", {6.5, 30}},
      // A third window would start in the end padding.
      {R"("kernel_shape": [2], "strides": [3], "pads_end": [1], "ceil_mode": 1)", {15, 21.5}}};
  for (const auto& [attributes, real] : rows) {
    write_file(folder / "pool.json", pool_with(attributes));
    expect(0, kProgram + " oracle pool.json");
    CHECK_MESSAGE(nlohmann::json::parse(out).at("real") == real, out);
    expect(0, kProgram + " replay pool.json --kernel builtin/pooling");
  }
}

TEST_CASE_FIXTURE(Shell, "a pool that has no meaning is refused") {
  const std::pair<std::string_view, std::string> rows[] = {
      {R"("strides": [2])", "kernel_shape"},
      {R"("kernel_shape": [6])", "has no output"},
      {R"("kernel_shape": [2], "pads_begin": [2])", "holds only padding"},
      {R"("kernel_shape": [2], "ceil_mode": 2)", "ceil_mode"},
      {R"("kernel_shape": [2], "groups": 5)", "average_pool has none"}};
  for (const auto& [attributes, message] : rows) {
    write_file(folder / "pool.json", pool_with(attributes));
    expect(2, kProgram + " oracle pool.json");
    CHECK_MESSAGE(contains(err, message), err);
  }
}

TEST_CASE_FIXTURE(Shell, "a bug in a pool is found, shrunk, explained and replayed") {
  const std::string kernel = " --kernel planted/divisor/pool-counts-the-overhang";
  for (const std::string& command : searching_commands()) {
    expect(1, kProgram + " " + command + kernel + " --cases 300 --json report.json");
    const Finding finding = report().kernels.front().findings.front();
    CHECK(contains(finding.condition, "window_overhangs == 1"));
    CHECK(contains(finding.condition, "count_include_pad == 1"));
    CHECK(value_count(read_case(folder / finding.file).test) <= 4);
    const std::string replay = kProgram + " replay " + shell_quote(finding.file);
    expect(1, replay + kernel);
    expect(0, replay + " --kernel builtin/pooling");
  }
}

}  // namespace
}  // namespace quantcheck::testing
