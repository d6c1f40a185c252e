#include <fmt/core.h>

#include <memory>

#include "generators/edits.h"
#include "generators/fill.h"
#include "generators/neighbours.h"
#include "generators/overflow.h"
#include "models/inputs.h"

namespace quantcheck {
namespace {

// The same arithmetic, as one family of libraries takes it.
struct Variant {
  DType activations;
  DType weights;
  DType bias;
};

constexpr Variant kVariants[] = {{DType::s8, DType::s8, DType::s32},
                                 {DType::u8, DType::s8, DType::s32},
                                 {DType::u8, DType::u8, DType::s32},
                                 {DType::u8, DType::s8, DType::f32}};
// The layer as the model has it, its numbers alone, and the variants.
constexpr int64_t kLayerRounds = 2 + std::ssize(kVariants);
constexpr int64_t kNeighbourRounds = 3;

Case in_round(const Case& layer, int64_t round) {
  if (round == 0) return layer;
  Case test = layer;
  test.form = {.activation = layer.form.activation};
  if (round == 1) return test;
  const Variant& variant = kVariants[round - 2];
  test.layout = Layout::nhwc;
  for (Tensor& input : test.inputs) set_dtype(input, variant.activations);
  if (is_8_bit(test.output.dtype)) set_output_dtype(test, variant.activations);
  if (test.is_concat()) return test;
  set_dtype(test.weights, variant.weights);
  if (variant.bias == DType::f32 && !test.output.is_accumulator())
    set_bias_dtype(test, variant.bias);
  return test;
}

Case neighbour_of(Random& random, const Case& layer) {
  Case test = in_round(layer, random.between(0, kLayerRounds - 1));
  test.form.version = 0;
  for (Tensor& input : test.inputs)
    input.data.assign(element_count(input.shape), input.zero_point[0]);
  const std::vector<Change> changes = single_changes(test);
  for (int attempt = 0; attempt < 16; ++attempt) {
    std::optional<Case> changed = apply_change(random.element(changes), test, {});
    if (!changed || work_of(*changed) > 8 * work_of(test) + 1e6) continue;
    // Marks it for inputs of the whole range, and an output that is fitted to them.
    if (!test.is_concat() && is_8_bit(changed->output.dtype) && random.chance(0.5))
      changed->tolerance = Tolerance::fitted;
    return std::move(*changed);
  }
  return test;
}

void fill_layer(Random& random, const Contract& contract, Case& test) {
  const bool refits = test.tolerance == Tolerance::fitted;
  const auto draw = [&] {
    if (!refits) return draw_layer_inputs(random, test);
    const DType type = test.input().dtype;
    for (int32_t& value : test.input().data)
      value = static_cast<int32_t>(random.between(lowest(type), highest(type)));
  };
  for (Call& call : test.earlier_calls) {
    draw();
    call.input = test.input();
  }
  draw();
  // A kernel that cannot take the model's weights does not run the layer as it is.
  if (test.form.version == 0) conform_weights(test, contract);
  if (refits) fit_output(test, reference_of(test), false);
  test.tolerance = Tolerance::steps;
}

}  // namespace

Suite model_suite(const QuantizedModel& model, const std::string& name, bool only_layers) {
  const auto layers = std::make_shared<std::vector<Operator>>();
  std::vector<std::string> names;
  for (const Operator* op : model.layers()) {
    layers->push_back(*op);
    names.push_back(op->name);
  }
  const int64_t count = std::ssize(*layers);
  const auto outline = [=](int64_t index, Random& random) {
    const Case& layer = (*layers)[index % count].layer->test;
    if (index / count >= kLayerRounds) return neighbour_of(random, layer);
    return in_round(layer, index / count);
  };
  const auto origin = [=](int64_t index) {
    const char* relation = index / count < kLayerRounds ? "a variant of " : "a neighbour of ";
    return fmt::format("{}layer {} of {}", index < count ? "" : relation,
                       (*layers)[index % count].name, name);
  };
  return {count * (kLayerRounds + (only_layers ? 0 : kNeighbourRounds)), outline, fill_layer,
          origin, names};
}

}  // namespace quantcheck
