// Tests the commands on the formats and the arithmetic of language models.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"

namespace quantcheck::testing {
namespace {

std::string llm_file(const std::string& name) {
  return shell_quote(QUANTCHECK_SOURCE_DIR "/cli/tests/llm/" + name);
}

std::string on_llm(const std::string& kernel, const std::string& command) {
  return fmt::format("{} {} --json report.json --plugin {} --kernel '{}'", kProgram, command,
                     shell_quote(QUANTCHECK_LLM_PLUGIN), kernel);
}

TEST_CASE_FIXTURE(Shell, "a block's scale may be negative or 0") {
  for (const auto& [file, right] :
       {std::pair{"negative-scale.json", -32}, {"zero-scale.json", 0}}) {
    expect(0, kProgram + " oracle " + llm_file(file));
    CHECK(nlohmann::json::parse(out).at("real").at(0) == right);
  }
}

TEST_CASE_FIXTURE(Shell,
                  "a search finds a lost sign, unless the domain rules negative scales out") {
  expect(1, on_llm("q4/drops-sign", "check --cases 50"));
  CHECK(report().kernels.at(0).findings.at(0).cause == "lost-sign");
  expect(0, on_llm("q4/positive", "check --cases 300"));
}

TEST_CASE_FIXTURE(Shell, "a domain can say that every zero point is 8, or at least 1") {
  expect(0, on_llm("q4/symmetric", "check --cases 300"));
  expect(0, on_llm("q4/from-1", "check --cases 300"));
}

TEST_CASE_FIXTURE(Shell, "a model's layer keeps its codes, its zero points and its signs") {
  const std::string check = "check --model " + llm_file("symmetric_nbits.onnx");
  if (shell(kProgram + " import --out layers " + llm_file("symmetric_nbits.onnx")) != 0 &&
      contains(err, "built without"))
    skip(err);
  const Tensor weights = read_case(folder / "layers/000-fc.json").test.weights;
  CHECK(std::ranges::count(weights.zero_point, 8) == std::ssize(weights.zero_point));
  CHECK(std::ranges::min(weights.scale) < 0);
  for (const char* kernel : {"q4/symmetric", "q4/selected"}) {
    expect(0, on_llm(kernel, check));
    CHECK(contains(out, "checked 1 of 1 nodes;"));
  }
  expect(1, on_llm("q4/drops-sign", check));
  expect(0, kProgram + " audit --json audit.json " + llm_file("zero_scale_dynamic.onnx"));
  CHECK(contains(text("audit.json"), "\"zero-scale\""));
}

TEST_CASE_FIXTURE(Shell, "the bound allows a 16-bit multiplier, one FMA and any finer quantizer") {
  expect(0, on_llm("dyn/f16-multiplier", "replay " + llm_file("f16_multiplier_case.json")));
  expect(0, on_llm("deq/one-fma", "replay " + llm_file("one_fma_case.json")));
  for (const char* kernels : {"dyn/*-multiplier", "deq/*", "finer/*"})
    expect(0, on_llm(kernels, "check --cases 400"));
  expect(1, on_llm("coarser/63-steps", "check --fail-fast"));
}

TEST_CASE_FIXTURE(Shell, "a quantizer that clips may divide by up to 128") {
  expect(0, on_llm("clipped/*", "check --cases 400"));
  expect(1, on_llm("coarser/clips-at-129", "check --fail-fast"));
}

TEST_CASE_FIXTURE(Shell, "a default search finds an unclamped code on each of five seeds") {
  for (int seed = 1; seed <= 5; ++seed) {
    expect(1, on_llm("dyn/unclamped",
                     fmt::format("check --fail-fast --corpus c{0} --seed {0}", seed)));
    CHECK(report().kernels.at(0).findings.at(0).cause == "quantizer");
  }
}

TEST_CASE_FIXTURE(Shell,
                  "a GGUF file's layers run as they are, with a float or a quantized input") {
  const std::string model =
      shell_quote(QUANTCHECK_SOURCE_DIR "/models/tests/data/twelve-types.gguf");
  expect(0, kProgram + " check --kernel builtin/encodings --model " + model);
  CHECK(contains(out, "checked 12 of 12 nodes;"));
  expect(1,
         kProgram + " check --kernel 'planted/*/llm-q4_K-lowest-bit' --fail-fast --model " + model);
  CHECK(contains(out, "layer blk.6.ffn_up.weight"));
  expect(1, on_llm("q6_K/drops-input-sign", "check --fail-fast --model " + model));
  CHECK(report().kernels.at(0).findings.at(0).cause == "lost-sign");
  expect(0, kProgram + " import --out layers " + model);
  expect(0, kProgram + " replay layers --kernel builtin/encodings");
  expect(0, kProgram + " export layers/006-*.json --out case.c");
  CHECK(contains(text("case.c"), "case_weights_super_scale["));
  expect(2, kProgram + " export layers/009-*.json --out case.tflite");
}

}  // namespace
}  // namespace quantcheck::testing
