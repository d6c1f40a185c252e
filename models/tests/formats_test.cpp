// Tests exports, imports and model suites in the formats other than static 8-bit.
#include <set>

#include "models/export/program.h"
#include "models/fuzz_entry.h"
#include "models/inputs.h"
#include "models/tests/test_support.h"
#include "oracle/formats/quantizer.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

using namespace testing;

const std::vector<Exported>& models_in_other_formats() {
  static const std::vector<Exported> all = [] {
    std::vector<Exported> models = exported_cases(200, export_plain_onnx, with_every_format());
    std::ranges::move(exported_cases(30, export_plain_onnx, with_onnx_dynamic_formats()),
                      std::back_inserter(models));
    Contract tflite = with_every_format();
    tflite.formats.inputs = tflite.formats.outputs = {DType::s8, DType::s16, DType::f32};
    tflite.formats.weights = {DType::s8, DType::s4, DType::s2};
    tflite.formats.quantizers = {Quantizer::row_symmetric, Quantizer::row_asymmetric};
    tflite.formats.has_offsets = false;
    std::ranges::move(exported_cases(120, export_tflite, tflite), std::back_inserter(models));
    return models;
  }();
  return all;
}

TEST_CASE("an export in another format imports back to the same real values") {
  std::set<std::string_view> operators;
  for (const auto& [test, bytes] : models_in_other_formats()) {
    INFO(describe(test));
    Case back = only_layer(bytes);
    operators.insert(name_of(back.form.op));
    REQUIRE(back.input().dtype == test.input().dtype);
    REQUIRE(element_count(back.input().shape) == std::ssize(test.input().data));
    back.input().data = test.input().data;
    // A TFLite conv cannot ask for its quantizer.
    if (!is_conv(test) || format_of(back.form.op) != Format::tflite)
      CHECK(back.quantizer == test.quantizer);
    CHECK(back.weights.block == test.weights.block);
    const Reference wanted = reference_of(test);
    const Reference got = reference_of(back);
    REQUIRE(got.size() == wanted.size());
    size_t different = 0;
    for (size_t i = 0; i < got.size(); ++i) different += got.real(i) != wanted.real(i) ? 1 : 0;
    CHECK(different == 0);
  }
  for (const char* name : {"MatMulNBits", "DynamicQuantizeMatMul", "Gemm", "Conv", "ConvTranspose",
                           "FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"})
    CHECK_MESSAGE(operators.contains(name), std::string(name));
}

TEST_CASE("a damaged model in another format is read or refused") {
  int refused = 0;
  Random random(1);
  for (const auto& [test, bytes] : models_in_other_formats()) {
    for (int round = 0; round < 20 && bytes.size() < 2000; ++round) {
      std::string damaged = bytes;
      damaged[random.below(damaged.size())] =
          static_cast<char>(random.pick<uint64_t>({0, 1, 255, random.next()}));
      refused += error_of([&] { read_and_audit(damaged); }).empty() ? 0 : 1;
    }
  }
  CHECK(refused > 500);
}

TEST_CASE("a layer in another format has valid variants and neighbours, and inputs on the grid") {
  for (uint64_t seed = 0; seed < models_in_other_formats().size(); seed += 3) {
    const Suite suite = model_suite(parse_model(models_in_other_formats()[seed].bytes), "");
    for (int64_t index = 0; index < suite.size; ++index) {
      Random random(seed, index);
      Case test = suite.unfilled(index, random);
      suite.fill(random, {}, test);
      INFO(index, ": ", describe(test));
      const Flaw flaw = find_flaw(test).value_or(Flaw{});
      CHECK_MESSAGE(flaw.field.empty(), flaw.field, ": ", flaw.message);
      const bool is_drawn = !suite.origin(index).starts_with("the worst input");
      if (!is_drawn || test.form.version == 0 || test.quantizer == Quantizer::none) continue;
      size_t off_grid = 0;
      for (const QuantizerRun& run : quantizer_runs(test, test.input())) {
        for (size_t i = run.begin; i < run.end; ++i)
          off_grid += std::fmod(test.input().value(i), run.step) == 0 ? 0 : 1;
      }
      CHECK(off_grid == 0);
    }
  }
}

TEST_CASE_FIXTURE(Shell,
                  "arrays hold every format with the judge's own bounds, and programs refuse") {
  std::string compile = QUANTCHECK_C_COMPILER " -std=c99 -Wall -pedantic -Werror -fsyntax-only";
  int number = 0;
  for (const auto& [test, bytes] :
       exported_cases(60, [](const Case& one) { return export_npz(one); }, with_every_format())) {
    INFO(describe(test));
    if (++number % 4 == 0) {
      const std::string name = fmt::format("case{}.c", number);
      write_file(folder / name, export_c({test}).bytes);
      compile += " " + name;
    }
    for (const char* kernel : {"fbgemm/packed-avx2", "gemmlowp/avx2", "xnnpack/avx2"}) {
      const CaseFile file{test, {}, FindingRecord{kernel}};
      CHECK(contains(error_of([&] { export_program(file, {}); }), " cannot express "));
    }
    Case last = calls_of(test).back();
    last.layout = Layout::nhwc;
    const Reference reference = reference_of(last);
    const RightAnswer answer = answer_of(last);
    for (const Values* ends : {&answer.low, &answer.high})
      CHECK(judge(last, last.output, reference, *ends, Rounding::unspecified).passed());
    if (!last.has_float_sums()) continue;
    Values past = answer.high;
    for (double& value : past) value = std::nextafter(value, HUGE_VAL);
    CHECK(judge(last, last.output, reference, past, Rounding::unspecified).far.size() ==
          past.size());
  }
  expect(0, compile);
}

}  // namespace
}  // namespace quantcheck
