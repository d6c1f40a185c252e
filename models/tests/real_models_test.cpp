// Tests the readers on the real models in the folder that QUANTCHECK_SHARED names.
#include <tflite_schema.h>

#include <algorithm>

#include "models/audit.h"
#include "models/inputs.h"
#include "models/tests/test_support.h"

namespace quantcheck {
namespace {

using namespace testing;

TEST_CASE("every model has its layers, with inputs that stay off the clamps, and no error") {
  struct Row {
    std::string file;
    // These count the convs, depthwise convs, FCs, concats and further operators.
    std::array<int, 5> counts;
  };
  for (const auto& [file, counts] : {Row{"kws_ref_model.tflite", {5, 4, 1, 0, 3}},
                                     Row{"pretrainedResnet_quant.tflite", {9, 0, 1, 0, 6}},
                                     Row{"vww_96_int8.tflite", {14, 13, 1, 0, 3}},
                                     Row{"ultraface_qdq_s8.onnx", {52, 0, 0, 3, 23}},
                                     Row{"ultraface_qoperator_u8.onnx", {52, 0, 0, 3, 23}}}) {
    INFO(file);
    const QuantizedModel model = read_model(shared_path("models/" + file));
    std::array<int, 5> found{};
    found[4] = static_cast<int>(model.layers().size() - first_four_of(model).size());
    double clamped = 0;
    Random random(1);
    for (const ModelNode* op : first_four_of(model)) {
      Case test = op->layer->test;
      ++found[is_concat(test) ? 3
                              : (!is_conv(test) ? 2 : (op->type == "DEPTHWISE_CONV_2D" ? 1 : 0))];
      CHECK(op->layer->assumptions.empty());
      draw_layer_inputs(random, test);
      const Values values = right_outputs(test);
      clamped += static_cast<double>(std::ranges::count(values, test.output.lower_clamp()) +
                                     std::ranges::count(values, test.output.upper_clamp())) /
                 static_cast<double>(values.size());
    }
    CHECK(found == counts);
    // In that model, up to 91% of a layer's channels stay at their ReLU's bound for every input.
    CHECK(clamped / static_cast<double>(first_four_of(model).size()) <
          (file.starts_with("vww") ? 0.4 : 0.2));
    for (const OperatorAudit& entry : audit(model)) {
      for (const Remark& remark : entry.remarks)
        CHECK_MESSAGE(remark.severity != Severity::error, remark.problem);
    }
  }
}

TEST_CASE("a model in another number format has each of its quantized layers, and no error") {
  using enum Quantizer;
  using Row = std::tuple<std::string, size_t, DType, DType, Quantizer>;
  for (const auto& [name, count, input, weights, quantizer] :
       {Row{"models/kws_ref_model_float32.tflite", 5, DType::f32, DType::s8, row_symmetric},
        Row{"newer-models/model_ToyCar_quant.tflite", 10, DType::f32, DType::s8, row_symmetric},
        Row{"newer-models/dynamic_saturation.onnx", 1, DType::f32, DType::s8, tensor_asymmetric},
        Row{"newer-models/seanet_conv5.tflite", 1, DType::s16, DType::s8, none},
        Row{"newer-models/qwen_fc_blockwise_quantized.tflite", 1, DType::f32, DType::s4,
            row_asymmetric},
        Row{"newer-models/nbits_block_512.onnx", 1, DType::f32, DType::u4, none},
        Row{"newer-models/str_ww_ref_model.tflite", 9, DType::s8, DType::s8, none}}) {
    const std::string file = name;
    INFO(file);
    const QuantizedModel model = read_model(shared_path(file));
    CHECK(first_four_of(model).size() == count);
    for (const ModelNode* op : first_four_of(model)) {
      const Case& test = op->layer->test;
      CHECK(test.input().dtype == input);
      CHECK(test.weights.dtype == weights);
      CHECK(test.quantizer == quantizer);
    }
    for (const OperatorAudit& entry : audit(model)) {
      CHECK_FALSE(entry.op->is_unchecked());
      for (const Remark& remark : entry.remarks)
        CHECK_MESSAGE(remark.severity != Severity::error, remark.problem);
    }
  }
}

TEST_CASE("the layers that no runtime here gets right everywhere have their known results") {
  const auto with_ones = [](const std::string& name) {
    Case test = only_layer(read_file(shared_path("newer-models/" + name)));
    test.input().data.assign(element_count(test.input().shape), std::bit_cast<int32_t>(1.0F));
    return right_outputs(test);
  };
  CHECK(with_ones("nbits_block_512.onnx") == Values{6});
  CHECK(with_ones("dynamic_saturation.onnx") == Values{254});
  // These values were computed from the file's bytes with NumPy, by the formula of LiteRT's kernel.
  const Values sums = with_ones("qwen_fc_blockwise_quantized.tflite");
  CHECK(sums.front() == doctest::Approx(1.440815));
  CHECK(sums.back() == doctest::Approx(0.41160583));
}

TEST_CASE("the inputs of a dynamic layer reach its saturation") {
  Case test = only_layer(read_file(shared_path("newer-models/dynamic_saturation.onnx")));
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    draw_layer_inputs(random, test);
    CHECK(find_saturating_pair(test, Saturation::adjacent));
  }
}

TEST_CASE("an open first axis that is time gets a size at which the conv fits") {
  const std::filesystem::path file = shared_path("newer-models/tract_qtdnn.onnx");
  CHECK(output_shape(read_model(file).layers().at(0)->layer->test) == Shape{1, 14, 5});
  const QuantizedModel three = read_model(file, {{"input", {3, 10}}});
  CHECK(output_shape(three.layers().at(0)->layer->test) == Shape{1, 1, 5});
}

// Lists the fields that a table has, even those that our schema does not name.
std::string fields_of(const void* table) {
  std::string text = "{";
  for (flatbuffers::voffset_t id = 0; id < 20; ++id) {
    if (static_cast<const flatbuffers::Table*>(table)->CheckField(4 + 2 * id))
      text += fmt::format("{} ", id);
  }
  return text + "}";
}

// Describes a model's structure, leaving out names, values and versions.
std::string structure_of(const std::string& bytes) {
  const tflite_file::Model& model = *tflite_file::GetModel(bytes.data());
  const auto list = [](const auto* values) {
    return to_string(Shape(values->begin(), values->end()));
  };
  std::string text = fields_of(&model);
  for (const auto* code : *model.codes())
    text += fmt::format("\ncode {} {}", int{code->short_code()}, code->code());
  for (const auto* graph : *model.graphs()) {
    text += "\ngraph " + fields_of(graph) + list(graph->inputs()) + list(graph->outputs());
    for (const auto* t : *graph->tensors()) {
      text += fmt::format("\ntensor {} {} {} {} {} {}", fields_of(t), list(t->shape()),
                          EnumNameType(t->type()), t->buffer(), fields_of(t->parameters()),
                          t->parameters()->scale()->size());
    }
    for (const auto* op : *graph->operators()) {
      text += "\noperator " + fields_of(op) + list(op->inputs()) + list(op->outputs()) +
              EnumNameOptions(op->options_type()) + fields_of(op->options());
    }
  }
  for (const auto* buffer : *model.buffers()) text += "\nbuffer " + fields_of(buffer);
  for (const auto* entry : *model.metadata())
    text += fmt::format("\n{} {}", entry->name()->str(), entry->buffer());
  return text;
}

TEST_CASE("our conv and depthwise conv have the structure that the converter gives them") {
  for (const std::string name : {"conv2d", "depthwise"}) {
    const std::string theirs = read_file(shared_path("models/converter_" + name + "_u8.tflite"));
    const Case layer = only_layer(theirs);
    CHECK(output_shape(layer) == (name == "conv2d" ? Shape{1, 40, 40, 128} : Shape{1, 2, 2, 32}));
    const std::string ours = export_tflite(layer).bytes;
    CHECK(structure_of(ours) == structure_of(theirs));
    CHECK(only_layer(ours) == layer);
  }
}

}  // namespace
}  // namespace quantcheck
