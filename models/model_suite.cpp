#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "generators/edits/edits.h"
#include "generators/edits/setters.h"
#include "generators/values/fill.h"
#include "generators/values/float_values.h"
#include "generators/values/overflow.h"
#include "models/inputs.h"
#include "models/worst_case.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

// A variant has a layer's arithmetic in the types that one family of libraries takes.
struct Variant {
  DType activations;
  DType weights;
  DType bias;
};

constexpr Variant kVariants[] = {{DType::s8, DType::s8, DType::s32},
                                 {DType::u8, DType::s8, DType::s32},
                                 {DType::u8, DType::u8, DType::s32},
                                 {DType::u8, DType::s8, DType::f32}};
// The rounds are the layer as the model has it, the layer without its form, and the variants.
constexpr int64_t kLayerRounds = 2 + std::ssize(kVariants);
constexpr int64_t kNeighbourRounds = 3;

// Keeps the model's weights, but gives the layer 8-bit activations and an output that is fitted to
// them.
void narrow_activations(Case& test) {
  Tensor& input = test.input();
  make_scales_positive(test.weights);
  set_bias_dtype(test, DType::f32);
  const float scale = is_float(input.dtype) ? 0x1p-5F : to_scale(256.0 * input.scale[0]);
  input = {DType::s8, input.shape, {scale}};
  test.output = {DType::s8};
  test.quantizer = Quantizer::none;
  test.weights.scale_type = DType::f32;
  test.form = {};
  test.tolerance = Tolerance::fitted;
  set_bias_dtype(test, DType::s32);
  for (int64_t c = 0; test.bias && c < test.output_channels(); ++c)
    test.bias->data[c] = std::clamp(test.bias->data[c], -0x1p30, 0x1p30);
}

void make_static_variant(const Variant& variant, Case& test) {
  if (!is_8_bit(test.input().dtype) && test.has_weights()) narrow_activations(test);
  for (Tensor& input : test.inputs) {
    if (is_8_bit(input.dtype)) set_dtype(input, variant.activations);
  }
  if (is_8_bit(test.output.dtype)) set_output_dtype(test, variant.activations);
  if (!test.has_weights()) return;
  set_dtype(test.weights, variant.weights);
  if (variant.bias == DType::f32 && !test.output.is_accumulator())
    set_bias_dtype(test, variant.bias);
}

void set_signedness(Tensor& weights, bool is_signed) {
  for (const DType type : {DType::u8, DType::s8, DType::u4, DType::s4, DType::u2, DType::s2}) {
    if (!has_table(weights.dtype) && bits_of(type) == bits_of(weights.dtype) &&
        (lowest(type) < 0) == is_signed)
      set_dtype(weights, type);
  }
}

// Variant 0 has signed weights with positive scales, and variant 1 has unsigned ones, both in f32.
// For weights with blocks or offsets, variant 2 has f16 scales, as in ggml, and variant 3 has bf16
// throughout, as in PyTorch. For other weights, variants 2 and 3 are static 8-bit layers.
void make_float_variant(int64_t number, Case& test) {
  if (number >= 2 && test.weights.block == 0 && test.weights.offset.empty())
    return make_static_variant(kVariants[number - 2], test);
  set_signedness(test.weights, number == 0);
  if (number == 0) make_scales_positive(test.weights);
  set_float_dtypes(test, DType::f32);
  set_scale_dtype(test.weights, number == 2 ? DType::f16 : DType::f32);
  if (number == 3) set_float_dtypes(test, DType::bf16);
}

Case in_round(const ModelNode& op, int64_t round) {
  const Case& layer = op.layer->test;
  if (round == 0) return layer;
  // No runtime has a single kernel for a dynamic ConvInteger, so this round tests the integer part.
  if (round == 1 && op.type == "ConvInteger" && layer.has_float_sums()) {
    Case core = integer_core(layer).value_or(layer);
    core.form = {Form::Operator::conv_integer, 13, layer.form.padding};
    return core;
  }
  Case plain = layer;
  plain.form = {.activation = layer.form.activation};
  if (round == 1) return plain;
  Case test = plain;
  test.layout = Layout::nhwc;
  if (!layer.has_float_sums()) {
    make_static_variant(kVariants[round - 2], test);
    return test;
  }
  make_float_variant(round - 2, test);
  const bool bias_fits = !test.bias || std::ranges::all_of(test.bias->data, [](double value) {
    return std::isfinite(value);
  });
  return bias_fits && !find_shape_flaw(test) ? test : plain;
}

Case neighbour_of(Random& random, const ModelNode& op) {
  Case test = in_round(op, random.between(0, kLayerRounds - 1));
  test.form.version = 0;
  for (Tensor& input : test.inputs)
    input.data.assign(element_count(input.shape), input.zero_point[0]);
  const std::vector<Edit> changes = edits_of(test);
  for (int attempt = 0; attempt < 16; ++attempt) {
    std::optional<Case> changed = apply_edit(random.element(changes), test, {});
    if (!changed || work_of(*changed) > 8 * work_of(test) + 1e6) continue;
    // This tolerance tells fill_layer() to draw inputs over the whole range, and to fit the output
    // to them.
    if (is_further_operator(test.op)) return without_data(std::move(*changed));
    if (!is_concat(test) && is_8_bit(changed->output.dtype) &&
        (random.chance(0.5) || test.tolerance == Tolerance::fitted))
      changed->tolerance = Tolerance::fitted;
    return std::move(*changed);
  }
  return is_further_operator(test.op) ? without_data(std::move(test)) : test;
}

void fill_layer(Random& random, const Contract& contract, Case& test) {
  const auto is_filled = [](const Tensor& input) { return !input.data.empty(); };
  if (std::ranges::all_of(test.inputs, is_filled)) return;
  const bool refits = test.tolerance == Tolerance::fitted;
  const auto draw = [&] {
    // The search's own float inputs also test the quantizer. They are used only in f32, because
    // they would overflow f16 with a model's weights.
    if (test.has_weights() && test.form.version == 0 && test.input().dtype == DType::f32 &&
        test.output.dtype == DType::f32 && random.chance(0.3)) {
      Case other = test;
      draw_float_values(random, other);
      test.input() = std::move(other.input());
      return;
    }
    if (!refits) return draw_layer_inputs(random, test);
    const DType type = test.input().dtype;
    test.input().data.resize(element_count(test.input().shape));
    for (int32_t& value : test.input().data)
      value = static_cast<int32_t>(random.between(lowest(type), highest(type)));
  };
  for (Call& call : test.earlier_calls) {
    draw();
    call.input = test.input();
  }
  draw();
  // Only a variant's weights are fitted to the kernel. The model's own layer keeps its weights,
  // even if the kernel then cannot take it.
  if (test.form.version == 0) conform_weights(test, contract);
  if (refits) fit_output(test, reference_of(test), false);
  test.tolerance = Tolerance::steps;
}

}  // namespace

Suite model_suite(const QuantizedModel& model, const std::string& name, bool only_layers,
                  LayerInputs real) {
  struct Entry {
    ModelNode op;
    std::vector<Tensor> real_inputs;
    std::optional<SaturationProof> proof;
  };
  const auto layers = std::make_shared<std::vector<Entry>>();
  std::vector<std::string> names;
  for (const ModelNode* op : model.layers()) {
    layers->push_back({*op, std::move(real[&*op->layer]),
                       only_layers ? std::nullopt : prove_saturation(op->layer->test)});
    names.push_back(op->name);
  }
  const int64_t count = std::ssize(*layers);
  const auto is_proof = [=](int64_t index) {
    return index / count == kLayerRounds && (*layers)[index % count].proof;
  };
  const auto unfilled = [=](int64_t index, Random& random) {
    const auto& [op, real_inputs, proof] = (*layers)[index % count];
    if (proof && is_proof(index)) return case_of(*proof, op.layer->test);
    const bool is_neighbour = index / count >= kLayerRounds;
    Case test = is_neighbour ? neighbour_of(random, op) : in_round(op, index / count);
    for (size_t i = 0; i < test.inputs.size() && is_neighbour; ++i) test.inputs[i].data.clear();
    if (index < count && !real_inputs.empty()) test.inputs = real_inputs;
    return test;
  };
  const auto origin = [=](int64_t index) {
    const char* relation = index / count < kLayerRounds ? "a variant of " : "a neighbour of ";
    if (is_proof(index)) relation = "the worst input of ";
    return fmt::format("{}layer {} of {}", index < count ? "" : relation,
                       (*layers)[index % count].op.name, name);
  };
  return {count * (kLayerRounds + (only_layers ? 0 : kNeighbourRounds)), unfilled, fill_layer,
          origin, names};
}

}  // namespace quantcheck
