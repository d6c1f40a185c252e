// An input is made for a layer, and then carried back to the model's own input through the
// conversions and movements before that layer. No input of the model can steer a later layer so.
#include "model_check/drawn_inputs.h"

#include "models/inputs.h"
#include "models/reading.h"
#include "models/worst_case.h"
#include "oracle/contract.h"
#include "oracle/layout.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

enum class Spread : uint8_t { whole_range, near_zero, ends };

class InputDrawer {
 public:
  explicit InputDrawer(const ModelPlan& plan) : flow_(plan.model.flow) {
    for (const std::string& name : flow_.inputs) {
      const FlowTensor& tensor = flow_.tensor(name);
      const Shape shape = tensor.shape.value_or(Shape{});
      require(
          tensor.type && is_known(shape) && element_count(shape) <= tuning::kMostValuesOfDrawnInput,
          "its input {} has a type or a size that quantcheck cannot draw", safe_text(name));
      routes_[name] = {name};
      ranges_[name] = tensor.quantization;
    }
    for (const ModelStep& step : plan.steps) follow(step);
  }

  Arrays draw(Random& random, Spread spread) const {
    Arrays arrays;
    for (const std::string& name : flow_.inputs) {
      const FlowTensor& tensor = flow_.tensor(name);
      Values reals(element_count(tensor.shape.value_or(Shape{})));
      for (double& real : reals) real = draw_real(random, spread, tensor, ranges_.at(name));
      arrays[name] = array_of(name, std::move(reals));
    }
    return arrays;
  }

  const std::vector<const ModelStep*>& first_layers() const { return first_layers_; }

  // Changes the model's input so that the step's layer gets the input of `test`. That may have only
  // the first of the layer's images or rows.
  Arrays with_input_of(const ModelStep& step, const Case& test, Arrays arrays) const {
    const Route& route = routes_.at(step.inputs[0]);
    const Tensor& input = test.input();
    const Values stored = values_in_layout(test, input);
    Values reals = arrays.at(route.input)->values();
    if (const std::optional<Quantization>& q = flow_.tensor(route.input).quantization) {
      for (double& value : reals) value = (value - q->zero_point) * q->scale;
    }
    for (size_t i = 0; i < stored.size(); ++i)
      reals.at(route.place_of(i)) = (stored[i] - input.zero_point[0]) * input.scale[0];
    arrays[route.input] = array_of(route.input, std::move(reals));
    return arrays;
  }

 private:
  // A Route says where a tensor's elements lie in one of the model's inputs.
  struct Route {
    std::string input;
    std::vector<size_t> places;  // This is empty if they lie in order.

    size_t place_of(size_t index) const { return places.empty() ? index : places.at(index); }
  };

  void follow(const ModelStep& step) {
    const auto from = routes_.find(step.inputs.empty() ? "" : step.inputs[0]);
    if (from == routes_.end() || !step.why_unchecked.empty()) return;
    const Case* test = step.layer != nullptr ? &step.layer->test : nullptr;
    if (test == nullptr && step.node->movement) test = &*step.node->movement;
    const Op op = test != nullptr ? test->op : Op::quantize;
    if (test != nullptr && test->has_weights()) {
      if (!step.layer->transposes_input) first_layers_.push_back(&step);
      return;
    }
    Route route = from->second;
    if (op == Op::rearrange) {
      route.places = sources_of_movement(*test);
      for (size_t& place : route.places) place = from->second.place_of(place);
    } else if ((op != Op::quantize && op != Op::requantize && op != Op::dequantize) ||
               (test == nullptr && !(step.node->formula && step.node->formula->converts()))) {
      return;
    }
    std::optional<Quantization>& range = ranges_[route.input];
    if (!range) range = flow_.tensor(step.outputs[0]).quantization;
    routes_[step.outputs[0]] = std::move(route);
  }

  // An integer that is not quantized is an index or a mask, for which 0 and 1 are always valid.
  static double draw_real(Random& random, Spread spread, const FlowTensor& tensor,
                          const std::optional<Quantization>& range) {
    if (!range && !tensor.type.value_or(ElementType{}).is_float())
      return random.chance(0.5) ? 1 : 0;
    const double low =
        range ? (lowest(range->dtype) - range->zero_point) * double{range->scale} : -1;
    const double high =
        range ? (highest(range->dtype) - range->zero_point) * double{range->scale} : 1;
    if (spread == Spread::ends) return random.chance(0.5) ? low : high;
    const double part = spread == Spread::near_zero ? std::pow(random.fraction(), 3) : 1;
    return part * random.uniform(low, high);
  }

  std::shared_ptr<const Array> array_of(const std::string& name, Values reals) const {
    const FlowTensor& tensor = flow_.tensor(name);
    if (const std::optional<Quantization>& q = tensor.quantization) {
      for (double& value : reals) value = std::rint(value / q->scale) + q->zero_point;
    }
    return std::make_shared<Array>(
        Array::of(tensor.type.value_or(ElementType{}), tensor.shape.value_or(Shape{}), reals));
  }

  const Dataflow& flow_;
  std::map<std::string, Route> routes_;
  // A float input has the range of the first conversion that it meets.
  std::map<std::string, std::optional<Quantization>> ranges_;
  std::vector<const ModelStep*> first_layers_;
};

}  // namespace

std::vector<ModelInputs> draw_model_inputs(const ModelPlan& plan, uint64_t seed) {
  const InputDrawer drawer(plan);
  Random random(seed);
  std::vector<ModelInputs> all;
  for (const Spread spread : {Spread::whole_range, Spread::near_zero, Spread::ends})
    all.push_back({drawer.draw(random, spread), "a drawn input"});
  const std::vector<const ModelStep*>& layers = drawer.first_layers();
  for (size_t i = 0; i < std::min(layers.size(), tuning::kMostLayersToDrawFor); ++i) {
    const Case& layer = layers[i]->layer->test;
    const auto add = [&](const Case& test, const std::string& origin) {
      all.push_back({drawer.with_input_of(*layers[i], test, all.front().arrays), origin});
    };
    Case test = layer;
    draw_layer_inputs(random, test);
    add(test, "a drawn input");
    for (const Case& worst : worst_cases_of(layer))
      add(worst, "the worst input of " + layers[i]->node->name);
  }
  return all;
}

}  // namespace quantcheck
