#include "model_check/expectation.h"

#include <numeric>

#include "models/elements.h"
#include "oracle/formats/quantizer.h"
#include "oracle/layout.h"
#include "oracle/validate.h"
#include "properties/check/failure.h"

namespace quantcheck {
namespace {

constexpr std::string_view kUnreadInput = "the runtime's own value of its input could not be read";

// ONNX Runtime cuts weights that have no blocks of their own into blocks of this length.
constexpr int64_t kBlockOfRuntime = 32;

ElementType element_type_of(DType type) {
  require(type != DType::bf16, "NumPy has no bfloat16");
  return {is_float(type) ? 'f' : (lowest(type) == 0 ? 'u' : 'i'), static_cast<int>(size_of(type))};
}

Deviation deviation_of(size_t wrong, size_t outputs, double largest, bool is_real) {
  Deviation result{wrong, is_real ? NAN : largest};
  if (wrong > 0)
    result.text = fmt::format("{} of {} outputs are wrong, by up to {:.5g}{}", wrong, outputs,
                              largest, is_real ? "" : " steps");
  return result;
}

std::vector<size_t> axes_in_order(size_t rank) {
  std::vector<size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// These two move the channels while the elements are still small, and not yet doubles.
Array to_channels_last(const Case& test, const Shape& channels_last, Array array) {
  array.shape = to_layout(test, channels_last);
  if (!is_channels_first(test)) return array;
  std::vector<size_t> order = axes_in_order(channels_last.size());
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return array.transposed(order);
}

Array from_channels_last(const Case& test, Array array) {
  if (!is_channels_first(test)) return array;
  std::vector<size_t> order = axes_in_order(array.shape.size());
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return array.transposed(order);
}

void fill_input(const Layer& layer, Array given, const Case& test, Tensor& input) {
  require(given.type == element_type_of(input.dtype) &&
              element_count(given.shape) == element_count(input.shape),
          "its input is {} {}, which quantcheck did not expect", given.type.name(),
          to_string(given.shape));
  if (layer.transposes_input && given.shape.size() > 1) {
    std::vector<size_t> order = axes_in_order(given.shape.size());
    std::swap(order.back(), order[order.size() - 2]);
    given = given.transposed(order);
  }
  given = to_channels_last(test, input.shape, std::move(given));
  input.data.resize(given.size());
  for (size_t i = 0; i < input.data.size(); ++i) {
    const double value = element_of(input.dtype, given.bytes.data(), i);
    require(!std::isnan(value), "its input has a NaN");
    input.data[i] = is_float(input.dtype) ? std::bit_cast<int32_t>(static_cast<float>(value))
                                          : static_cast<int32_t>(value);
  }
}

bool may_sum_floats(const Case& test) {
  return test.form.is_qdq() && test.has_weights() && !test.has_float_sums();
}

Bounded bounded_of(const Estimate& input) {
  return {input.array->shape, input.array->values(), input.low, input.high};
}

}  // namespace

std::vector<size_t> sources_of_movement(Case movement) {
  std::vector<int32_t>& places = movement.input().data;
  places.resize(element_count(movement.input().shape));
  std::iota(places.begin(), places.end(), 0);
  const Values moved = reference_of(movement).sums;
  return {moved.begin(), moved.end()};
}

Expectation::Expectation(const ModelStep& step, const Dataflow& flow,
                         std::span<const Estimate* const> inputs, const Allowances& allowances)
    : allowances_(allowances) {
  if (!step.why_unchecked.empty()) throw Error(step.why_unchecked);
  output_ = flow.tensor(step.outputs.front());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_constant = step.layer != nullptr && !step.layer->test.inputs[i].data.empty();
    require(is_constant || inputs[i] != nullptr, kUnreadInput);
    const std::optional<Shape>& stated = flow.tensor(step.inputs[i]).shape;
    if (is_constant || !is_known(stated) || inputs[i]->array->shape == stated) continue;
    throw Error(fmt::format("its input is {}, where quantcheck expected {}",
                            to_string(inputs[i]->array->shape), to_string(*stated)));
  }
  if (step.layer != nullptr) {
    expect_layer(*step.layer, inputs);
  } else if (step.node->formula) {
    expect_formula(*step.node->formula, inputs);
  } else if (step.node->movement) {
    expect_movement(*step.node->movement, *inputs.front());
  }
  require(element_count(shape_) > 0, "its output is empty");
  // A case may have joined some of the model's axes.
  if (is_known(output_.shape) && element_count(*output_.shape) == element_count(shape_))
    shape_ = *output_.shape;
}

void Expectation::expect_layer(const Layer& layer, std::span<const Estimate* const> inputs) {
  Case& test = test_.emplace(layer.test);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!test.inputs[i].data.empty()) continue;
    require(inputs[i]->low.empty(), kUnreadInput);
    fill_input(layer, *inputs[i]->array, test, test.inputs[i]);
  }
  if (const std::optional<Flaw> flaw = find_flaw(test))
    throw Error(fmt::format("no case can hold it: {}: {}", flaw->field, flaw->message));
  reference_ = reference_of(test);
  type_ = element_type_of(test.output.dtype);
  shape_ = to_layout(test, reference_.shape);
}

void Expectation::expect_formula(const Formula& formula, std::span<const Estimate* const> inputs) {
  std::vector<Bounded> operands;
  for (const Estimate* input : inputs) operands.push_back(bounded_of(*input));
  bounds_ = formula.evaluate(std::move(operands));
  type_ = element_type_of(formula.output ? formula.output->dtype : DType::f32);
  shape_ = bounds_.shape;
}

void Expectation::expect_movement(const Case& movement, const Estimate& input) {
  const Bounded from = bounded_of(input);
  require(std::ssize(from.middle) == element_count(movement.input().shape),
          "its input is {}, which quantcheck did not expect", to_string(from.shape));
  for (const size_t source : sources_of_movement(movement)) {
    bounds_.middle.push_back(from.middle[source]);
    bounds_.low.push_back((from.low.empty() ? from.middle : from.low)[source]);
    bounds_.high.push_back((from.high.empty() ? from.middle : from.high)[source]);
  }
  type_ = input.array->type;
  shape_ = output_shape(movement);
}

const Array& Expectation::ideal() {
  if (ideal_) return *ideal_;
  Values values = test_ ? right_values(test_->output, reference_) : bounds_.middle;
  for (size_t i = 0; i < values.size() && !type_.is_float(); ++i) values[i] = std::rint(values[i]);
  Array array = Array::of(type_, test_ ? reference_.shape : shape_, values);
  if (test_) array = from_channels_last(*test_, std::move(array));
  array.shape = shape_;
  return ideal_.emplace(std::move(array));
}

Values Expectation::as_outputs_of_case(const Array& got) const {
  if (!test_ || got.size() != reference_.size()) return {};
  return to_channels_last(*test_, reference_.shape, got).values();
}

Deviation Expectation::measure(const Array& got) {
  const bool has_shape = is_known(output_.shape) && got.shape.size() == shape_.size();
  if (got.type != type_ || element_count(got.shape) != element_count(shape_) ||
      (has_shape && got.shape != shape_)) {
    return {std::max<size_t>(got.size(), 1), NAN,
            fmt::format("the output is {} {}, and not {} {}", got.type.name(), to_string(got.shape),
                        type_.name(), to_string(shape_))};
  }
  return test_ ? measure_layer(*test_, got) : measure_in_bounds(got, bounds_);
}

// A rounding model is not held against a node, since its error stays within the tolerance.
Deviation Expectation::measure_layer(const Case& test, const Array& got) const {
  const Values outputs = as_outputs_of_case(got);
  std::optional<Deviation> least;
  const auto passes = [&](const Case& as, const Reference& reference, const Accuracy& accuracy) {
    const Mismatches found = judge(as, reference, outputs, accuracy);
    if (!least || found.far.size() < least->wrong)
      least = deviation_of(found.far.size(), outputs.size(), found.largest_error, type_.is_float());
    return found.far.empty();
  };
  for (const Accuracy& accuracy : allowances_.accuracies) {
    if (passes(test, reference_, accuracy)) return least.value_or(Deviation{});
  }
  for (const Quantizer quantizer : allowances_.quantizers) {
    if (!test.has_float_sums() || !is_float(test.input().dtype)) break;
    Case other = test;
    other.quantizer = quantizer;
    if (quantizes_blocks(quantizer) && test.weights.block == 0)
      other.input().block = kBlockOfRuntime;
    if (!find_flaw(other) && passes(other, reference_of(other), {})) break;
  }
  const Deviation result = least.value_or(Deviation{});
  if (may_sum_floats(test) && measure_in_bounds(got, bounds_of_layer(test)).wrong == 0)
    return {0, result.steps};
  return result;
}

Deviation Expectation::measure_in_bounds(const Array& got, const Bounded& bounds) const {
  const Values values = got.values();
  size_t wrong = 0;
  double largest = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool is_open = std::isinf(bounds.low[i]) || std::isnan(bounds.middle[i]);
    const bool is_right = (values[i] >= bounds.low[i] && values[i] <= bounds.high[i]) ||
                          values[i] == static_cast<float>(bounds.middle[i]) ||
                          (is_open && std::isnan(values[i]));
    wrong += is_right ? 0 : 1;
    largest = std::fmax(largest, std::abs(values[i] - bounds.middle[i]));
  }
  return deviation_of(wrong, values.size(), largest, type_.is_float());
}

Bounded Expectation::bounds_of_layer(const Case& test) const {
  Bounded bounds;
  for (const Accuracy& accuracy : allowances_.accuracies) {
    RightAnswer answer = answer_of(test, accuracy);
    if (may_sum_floats(test)) allow_float_sums(test, answer);
    if (bounds.middle.empty()) bounds = {shape_, answer.expected, answer.low, answer.high};
    for (size_t i = 0; i < answer.low.size(); ++i) {
      bounds.low[i] = std::min(bounds.low[i], answer.low[i]);
      bounds.high[i] = std::max(bounds.high[i], answer.high[i]);
    }
  }
  return bounds;
}

// Returns true if the output is quantized, and some exact result lies between two codes.
bool Expectation::is_rounded() const {
  constexpr double kRoundingOfDouble = 1e-6;
  const size_t count = test_ ? reference_.size() : bounds_.middle.size();
  for (size_t i = 0; i < count && !type_.is_float(); ++i) {
    const double steps = test_ ? reference_.in_steps(i, test_->output) : bounds_.middle[i];
    if (std::abs(steps - std::rint(steps)) > kRoundingOfDouble) return true;
  }
  return false;
}

// A runtime that leaves a tensor out may leave out its rounding too, which moves it by half a step.
Estimate Expectation::estimate() {
  Bounded bounds = test_ ? bounds_of_layer(*test_) : bounds_;
  const double rounding = is_rounded() ? 0.5 : 0;
  Estimate result{std::make_shared<const Array>(ideal())};
  if (rounding == 0 &&
      Array::of(type_, shape_, bounds.low) == Array::of(type_, shape_, bounds.high))
    return result;
  result.low = std::move(bounds.low);
  result.high = std::move(bounds.high);
  for (double& value : result.low) value -= rounding;
  for (double& value : result.high) value += rounding;
  return result;
}

}  // namespace quantcheck
