// Tests that the readers read back what the writers make of the operators without weights.
#include <set>

#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace testing;

// Returns the operators that came back with the arithmetic that they had.
std::set<Op> round_trip_operators(Export (*exporter)(const Case&)) {
  std::set<Op> returned;
  Contract contract = with_every_format();
  contract.operators = all_operators();
  std::erase_if(contract.operators, std::not_fn(is_further_operator));
  for (size_t index = 0; index < 60 * contract.operators.size(); ++index) {
    Random random(2, index);
    const Case test =
        draw_case(random, {contract, contract.operators[index % contract.operators.size()]});
    if (work_of(test) > 20'000 || element_count(output_shape(test)) == 0) continue;
    INFO(describe(test));
    std::string bytes;
    const std::string refusal = error_of([&] { bytes = exporter(test).bytes; });
    if (!refusal.empty()) {
      CHECK_MESSAGE(contains(refusal, " cannot express "), refusal);
      continue;
    }
    const QuantizedModel model = parse_model(bytes);
    // ONNX needs a node of its own for a product's transpose.
    if (test.op == Op::batch_matmul && model.operators.size() > 1) continue;
    for (const ModelNode& node : model.operators) CHECK_MESSAGE(node.skipped.empty(), node.skipped);
    CHECK(model.layers().size() == 1);
    if (model.layers().size() != 1) continue;
    Case back = model.layers()[0]->layer->test;
    REQUIRE(back.inputs.size() == test.inputs.size());
    // An ONNX resize names no layout, so the same model may be read with other axes as the image.
    const bool has_other_axes = test.op == Op::resize && model.format == "ONNX";
    const auto reordered = [&](const Shape& ours, const Shape& theirs, auto data) {
      return has_other_axes ? data_from_layout(back, theirs, data_to_layout(test, ours, data))
                            : data;
    };
    for (size_t i = 0; i < test.inputs.size(); ++i) {
      REQUIRE(element_count(back.inputs[i].shape) == std::ssize(test.inputs[i].data));
      back.inputs[i].data =
          reordered(test.inputs[i].shape, back.inputs[i].shape, test.inputs[i].data);
    }
    CHECK_MESSAGE(right_outputs(back) ==
                      reordered(output_shape(test), output_shape(back), right_outputs(test)),
                  describe(back));
    returned.insert(test.op);
  }
  return returned;
}

TEST_CASE("every operator without weights comes back from ONNX with the same arithmetic") {
  CHECK(std::ssize(round_trip_operators(export_plain_onnx)) ==
        std::ranges::count_if(all_operators(), is_further_operator));
}

TEST_CASE("every operator without weights comes back from TFLite with the same arithmetic") {
  CHECK(std::ssize(round_trip_operators(export_tflite)) ==
        std::ranges::count_if(all_operators(), is_further_operator));
}

}  // namespace
}  // namespace quantcheck
