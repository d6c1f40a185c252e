// Tests what a kernel's author runs every day: --against, --fail-fast and bench.
#include <nlohmann/json.hpp>

#include "cli/tests/guards_shell.h"
#include "properties/check/printed.h"

namespace quantcheck::testing {
namespace {

const std::string kOwnBuild = shell_quote(QUANTCHECK_GUARDS_PLUGIN);

TEST_CASE_FIXTURE(Guards, "--against passes an equal build, and finds another rounding of ties") {
  build("cc");
  expect(0, on("right/plain", "check --cases 100 --against " + kOwnBuild));
  CHECK(kernel().exercised(Property::same_as_baseline) > 80);

  build("cc -DROUND=roundf");
  expect(0, on("right/plain", "check --cases 300"));
  expect(1, on("right/plain", "check --cases 300 --against " + kOwnBuild));
  REQUIRE(kernel().findings.size() == 1);
  const Finding finding = kernel().findings.front();
  CHECK(finding.property == Property::same_as_baseline);
  CHECK(value_count(read_case(folder / finding.file).test) <= 12);
  expect(1, finding.replay);
  expect(0, on("right/plain", "replay " + finding.file));
  CHECK(contains(out, "only --against shows"));
}

TEST_CASE_FIXTURE(Guards, "the oracle says which side of a difference is closer") {
  const std::string right = plugin;
  build("cc '-DSUMMED(d)=(d > 4 ? d / 4 * 4 : d)'", "tail.so");
  const Finding wrong = find("right/plain", "--fail-fast --against " + kOwnBuild);
  CHECK(wrong.cause == "dropped-tail");
  CHECK_MESSAGE(wrong.failure.ends_with(right + " is closer to the oracle"), wrong.failure);
  plugin = right;
  const Finding fixed = find("right/plain", "--fail-fast --against tail.so");
  CHECK_MESSAGE(fixed.failure.ends_with(
                    "of tail.so, which are wrong, and this kernel is closer to the oracle"),
                fixed.failure);
}

TEST_CASE_FIXTURE(Guards,
                  "--against takes a kernel's name, and never passes for lack of a baseline") {
  expect(0, on("right/caches", "check --cases 100 --against right/plain"));
  expect(0, on("right/caches", "check --cases 100 --against " + kOwnBuild + ":right/plain"));
  expect(2, on("right/plain", "check --against nowhere.so"));
  expect(2, on("right/plain", "check --against " + shell_quote(QUANTCHECK_TEST_PLUGIN)));
  CHECK(contains(err, "has no kernel named right/plain"));
  expect(2, on("right/plain", "check --cases 20 --against odd/selects-none"));
  CHECK(contains(err, "no case was compared"));
  // A bug in the baseline is no failure of this kernel.
  expect(0, on("right/plain", "check --cases 100 --against wrong/in-some-cases"));
  CHECK_MESSAGE(contains(warnings(), "wrong/in-some-cases fails on some cases"), warnings());
}

TEST_CASE_FIXTURE(Guards, "--fail-fast ends the whole run with one finding") {
  for (const std::string& command : searching_commands()) {
    expect(1, on("wrong/borrows-*",
                 command + " --cases 100000 --fail-fast --jobs 1 --kernel right/plain"));
    CHECK(report().count_faults() == 1);
    CHECK(report().errors.empty());
    CHECK(report().kernel("right/plain").status() == Status::skipped);
    std::filesystem::remove_all(folder / "corpus");
  }
  expect(0, on("right/plain", "check --cases 100 --fail-fast"));
  expect(2, on("right/plain", "check --cases 100 --fail-fast --kernel odd/selects-none"));
}

TEST_CASE_FIXTURE(Guards, "a finding is printed while the search goes on, and only once") {
  expect(1, "{ " + on("wrong/uninit-pad", "check --time 1h --kernel right/plain") + " >live & }; " +
                "for i in $(seq 2000); do grep -q ' replay ' live && break; sleep 0.05; done; " +
                "cp live early; kill -TERM $!; wait $!");
  CHECK(text("early").starts_with("FOUND wrong/uninit-pad\n"));
  CHECK_FALSE(contains(text("early"), "Kernels passed"));
  CHECK(contains(err, "wrong/uninit-pad fails at case "));

  expect(1, on("wrong/read-after-free", "check --cases 100"));
  CHECK(out.find("    cause  ") == out.rfind("    cause  "));
  const Finding finding = kernel().findings.at(0);
  CHECK(contains(finding.found_failure, " outputs are wrong, by up to "));
  CHECK(contains(out,
                 "as found  " + finding.found_case + "\n              " + finding.found_failure));
}

TEST_CASE_FIXTURE(Guards, "a pass is one line, which names only what was declared and never got") {
  expect(0, on("right/plain", "check --cases 200"));
  CHECK(split_lines(out).size() == 2);
  CHECK_FALSE(contains(out, "never got"));
  expect(0, on("right/plain", "check --cases 200 -v"));
  for (const char* row : {"domain    op == ", "not run   conv", "paths     fully_connected"})
    CHECK_MESSAGE(contains(out, row), out);
  expect(0, on("odd/half-declared", "check --cases 200"));
  CHECK(split_lines(out).at(0).ends_with("; it declares but never got input_type == f16"));
}

TEST_CASE_FIXTURE(Guards, "a kernel that takes no case says why, once") {
  for (const auto& [name, why] : {std::pair{"odd/selects-none", "its select() returned NULL"},
                                  {"odd/undeclared-type", "needs input_type == f32"}}) {
    expect(2, on(name, "check"));
    CHECK_MESSAGE(contains(kernel().reason, why), kernel().reason);
    CHECK(out.find("SKIP ") == out.rfind("SKIP "));
  }
}

TEST_CASE_FIXTURE(Guards, "bench times given shapes in each format, with a spread and a speed-up") {
  const auto cases = [&] { return nlohmann::json::parse(text("report.json")).at("cases"); };
  expect(0, on("right/plain", "bench --shape 2x96x40 --time 1ms --cold --against right/caches"));
  REQUIRE(cases().size() == 1);
  CHECK(cases()[0].at("multiply_adds") == 2 * 96 * 40);
  const nlohmann::json timing = cases()[0].at("timings").at(0);
  CHECK(timing.at("run_first_quartile_ns") <= timing.at("run_ns"));
  CHECK(timing.at("run_ns") <= timing.at("run_third_quartile_ns"));
  CHECK(timing.at("speed_up").get<double>() ==
        doctest::Approx(timing.at("baseline").at("run_ns").get<double>() /
                        timing.at("run_ns").get<double>()));
  CHECK(contains(out, "+/-"));
  CHECK(contains(out, "speed-up "));

  const std::string bench = kProgram + " bench --time 1ms --json report.json --kernel builtin/";
  expect(0, bench +
                "formats --shape 1x256x8 --where 'input_type == f16 and weight_bits == 4 and block "
                "== 64'");
  CHECK(cases().size() == 6);  // These are u4, s4, three tables and the encoding nf4.
  CHECK(contains(out, "f16[1x256] * u4[8x256]"));
  CHECK(contains(out, "block=64"));
  expect(0, bench + "encodings --shape 1x256x8 --where 'encoding == q4_K'");
  CHECK_MESSAGE(cases().size() == 2, out);  // One has a float input, and one has it in Q8_K.
  expect(0, bench + "scalar --shape 1x9x9x8:16x3x3x4:2 --cases 1");
  CHECK_MESSAGE(contains(out, "groups=2 strides=2x2"), out);
  CHECK(contains(out, "[1x5x5x16]"));
  expect(0, bench + "scalar --suite llm --cases 1 --where 'rows == 1 and output_channels == 512'");
  CHECK(contains(out, "Llama 3.2 1B, key: "));
  for (const char* shape :
       {"4096x4096", "0x1x1", "1x2x-3", "1x8x8x6:4x3x3x4", "1x99999x99999", "''"})
    expect(2, bench + "scalar --shape " + shape);
}

TEST_CASE_FIXTURE(Guards, "a saved case that the baseline does not run is no pass") {
  for (const std::string command : {"replay fc.json", "replay fc.json --debug", "shrink fc.json"}) {
    expect(0, on("right/plain", command + " --against right/caches"));
    expect(2, on("right/plain", command + " --against odd/selects-none"));
    CHECK_MESSAGE(contains(err, "no case was compared"), command);
  }
}

TEST_CASE_FIXTURE(Guards, "bench gives no speed-up of a wrong kernel, or over one") {
  expect(1, on("wrong/sums-half", "bench --shape 1x256x256 --time 1ms --against right/plain"));
  CHECK_FALSE(contains(out, "speed-up "));
  expect(2, on("right/plain", "bench --shape 1x256x256 --time 1ms --against wrong/sums-half"));
  CHECK(contains(err, "no case was compared"));
  expect(2, on("right/plain", "check --against " + shell_quote(plugin + ":right/absent")));
  CHECK(contains(err, "has no kernel named 'right/absent'"));
  expect(0, on("right/plain", "bench --shape 1x200000x2 --time 1ms"));
}

}  // namespace
}  // namespace quantcheck::testing
