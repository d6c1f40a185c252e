// The loops of quantcheck.caffe2.
#include <cmath>

#include "generators/values/overflow.h"
#include "oracle/tolerance.h"
#include "oracle/validate.h"
#include "python/native/bindings.h"

namespace quantcheck::python {
namespace {

Tensor operands_of(const Doubles& array, DType type, std::string_view name) {
  Tensor tensor{.dtype = type, .shape = shape_of(array)};
  tensor.data.reserve(array.size());
  for (const double value : std::span(array.data(), array.size())) {
    const bool fits = value >= lowest(type) && value <= highest(type);
    require(fits && value == static_cast<int32_t>(value),
            "{0}: has a value that is not {0}_min plus an integer from 0 to 255", name);
    tensor.data.push_back(static_cast<int32_t>(value));
  }
  return tensor;
}

// The arrays are channels last, and hold the operands of vpmaddubsw. Each window is a stride, a
// dilation and a pad. An FC has no windows, and its pairs do not overlap.
NewDoubles repair_in_order(const Doubles& x, const Doubles& w, int32_t padding, int64_t groups,
                           const std::vector<Shape>& windows) {
  Case test{.op = windows.empty() ? Op::fully_connected : Op::conv,
            .groups = groups,
            .inputs = {operands_of(x, DType::u8, "X")},
            .weights = operands_of(w, DType::s8, "W")};
  test.input().zero_point = {padding};
  for (const Shape& window : windows)
    test.windows.push_back({window.at(0), window.at(1), window.at(2), window.at(2)});
  if (const auto flaw = find_shape_flaw(test)) throw Error(flaw->field + ": " + flaw->message);
  std::vector<int16_t> weights(test.weights.data.begin(), test.weights.data.end());
  repair_pairs_in_order(test, weights, windows.empty() ? 2 : 1);
  return to_numpy({weights.begin(), weights.end()}, test.weights.shape);
}

}  // namespace

void bind_caffe2(nb::module_& module) {
  module.def("repair_in_order", repair_in_order);
  module.def("fitted_step", [](const Doubles& reference, bool symmetric) {
    return fitted_step({reference.data(), reference.size()}, symmetric);
  });
}

}  // namespace quantcheck::python
