// Tests a case's form in files, edits, the judge and a model's suite.
#include "oracle/operators/form.h"
#include "corpus/raw_case.h"
#include "generators/edits/edits.h"
#include "generators/operators/layer/resize.h"
#include "generators/shrink/shrinker.h"
#include "generators/values/overflow.h"
#include "models/inputs.h"
#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace testing;

// This case's ReLU6 ends at 12.5 steps, and every sum is far past that.
std::string depthwise_text(const std::string& form) {
  return R"({"format": 1, "op": "conv", "form": {)" + form + R"(},
    "strides": [2, 2], "pads_begin": [0, 1], "pads_end": [1, 1],
    "input": {"dtype": "s8", "shape": [1, 6, 7, 1], "scale": 1, "data": -9},
    "weights": {"dtype": "s8", "shape": [2, 3, 3, 1], "scale": 1, "data": -128},
    "output": {"dtype": "s8", "scale": 0.48, "min": 0, "max": 13}})";
}

Case named_depthwise() {
  return parse_case(depthwise_text(R"("operator": "DEPTHWISE_CONV_2D", "version": 3,
                                      "padding": "same_upper", "activation": "relu6")"),
                    "")
      .test;
}

TEST_CASE("both kinds of file keep a form, and a file whose form is untrue is refused") {
  const Case test = named_depthwise();
  CHECK(parse_case(format_case({test}), "").test == test);
  CHECK(parse_case(format_raw_case("a/b", test), "").test == test);
  for (const auto& [form, field] : {std::pair(R"("operator": "QGemm")", "form.operator"),
                                    {R"("version": 3)", "form.version"},
                                    {R"("padding": "same_lower")", "form.padding"},
                                    {R"("padding": "valid")", "form.padding"},
                                    {R"("activation": "relu")", "form.activation"}}) {
    const std::string text = depthwise_text(form);
    CHECK(contains(error_of([&] { parse_case(text, ""); }), field));
  }
}

TEST_CASE("a crash file of format 1 opens as it did") {
  const CaseFile file = read_case(test_file("crash-format-1"));
  CHECK(file.test == read_case(test_file("deconv-relu.json")).test);
  CHECK(file.finding.value_or(FindingRecord()).kernel == "a/b");
}

TEST_CASE("SAME and an activation follow an edit, and no edit leaves a file that does not open") {
  Case test = named_depthwise();
  Geometry geometry = geometry_of(test);
  geometry.axes[0].size = 5;
  resize(test, geometry);
  set_output_parameters(test, {0.25F, -100});
  CHECK(test.windows[0] == Window{2, 1, 1, 1});
  CHECK(test.output == Output{DType::s8, 0.25F, -100, -100, -76});
  CHECK(form_of(test) == named_depthwise().form);
  int dropped = 0;
  for (const Edit& change : edits_of(test)) {
    const Case changed = apply_edit(change, test, {}).value_or(test);
    CHECK(parse_case(format_case({changed}), "").test.form == form_of(changed));
    dropped += form_of(changed) != test.form ? 1 : 0;
  }
  CHECK(dropped > 10);
}

TEST_CASE("shrinking keeps the part of a form that the failure needs, and no other") {
  const auto needs_same = [](const Case& test) {
    return form_of(test).padding == Form::Padding::same_upper && test.weights.data.size() > 2;
  };
  Shrinker shrinker(named_depthwise(), {}, needs_same, 2000);
  shrinker.run();
  const Case& smallest = shrinker.best();
  CHECK(smallest.form == Form{.padding = Form::Padding::same_upper});
  CHECK(value_count(smallest) <= 6);
}

TEST_CASE("only a named bound of half a step may be rounded either way") {
  const auto passes = [](const Case& test, double value) {
    const Reference reference = reference_of(test);
    return judge(test, test.output, reference, Values(reference.size(), value),
                 Rounding::f32_half_even)
        .passed();
  };
  Case test = named_depthwise();
  for (const int value : {11, 12, 13, 14})
    CHECK(passes(test, value) == (value == 12 || value == 13));
  set_output_parameters(test, {0.47F, 0});
  for (const int value : {12, 13}) CHECK(passes(test, value) == (value == 13));
  test = named_depthwise();
  test.form = {};
  CHECK_FALSE(passes(test, 12));
}

TEST_CASE("a layer keeps its own weights, which only its own runtime gets against its contract") {
  const QuantizedModel model = parse_model(export_tflite(named_depthwise()).bytes);
  const Suite suite = model_suite(model, "m");
  CHECK(suite.layers == std::vector<std::string>{"output"});
  for (int64_t index = 0; index < suite.size; ++index) {
    for (const Format format : {Format::none, Format::tflite, Format::onnx}) {
      const Contract contract{.narrow_weights = true, .runs_models = format};
      Random random(1, index);
      Case test = suite.unfilled(index, random);
      suite.fill(random, contract, test);
      const bool is_layer = index == 0 || suite.origin(index).starts_with("the worst input");
      if (is_layer)
        CHECK(std::pair(test.weights, test.form) ==
              std::pair(named_depthwise().weights, named_depthwise().form));
      CHECK(find_breach(contract, test, references_of(test)).has_value() ==
            (is_layer && format != Format::tflite));
    }
  }
}

TEST_CASE("ReLU6 and the range -1 to 1 are drawn with a bound that shows") {
  std::map<Form::Activation, int> drawn;
  std::map<Form::Activation, int> shown;
  for (uint64_t index = 0; index < 1500; ++index) {
    Random random(1, index);
    const Case test = draw_case(random, {{}, Op::fully_connected});
    const Form::Activation activation = form_of(test).activation;
    if (activation == Form::Activation::none) continue;
    ++drawn[activation];
    const int32_t high = test.output.upper_clamp();
    shown[activation] += high < highest(test.output.dtype) && high > test.output.zero_point + 4 &&
                         std::ranges::count(right_outputs(test), high) > 0;
  }
  for (const auto activation : {Form::Activation::relu6, Form::Activation::relu_n1_to_1}) {
    CHECK(drawn[activation] >= 10);
    CHECK(shown[activation] * 4 > drawn[activation]);
  }
}

}  // namespace
}  // namespace quantcheck
