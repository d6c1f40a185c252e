#include "oracle/reference.h"

#include <algorithm>
#include <cmath>

#include "oracle/geometry.h"
#include "oracle/sums.h"

namespace quantcheck {
namespace {

Reference concat_reference(const Case& test) {
  Reference reference;
  reference.shape = output_shape(test);
  for (const Tensor& input : test.inputs) {
    reference.scalings.push_back(
        {.unit = input.scale[0], .power_of_two = is_power_of_two(input.scale[0])});
  }
  if (element_count(reference.shape) == 0) return reference;
  const int64_t slabs =
      element_count(Shape(reference.shape.begin(), reference.shape.begin() + test.axis));
  for (int64_t slab = 0; slab < slabs; ++slab) {
    for (uint32_t source = 0; source < test.inputs.size(); ++source) {
      const Tensor& input = test.inputs[source];
      const int64_t length = std::ssize(input.data) / slabs;
      for (int64_t i = slab * length; i < (slab + 1) * length; ++i) {
        reference.sums.push_back(static_cast<double>(input.data[i]) - input.zero_point[0]);
      }
      reference.scaling_index.insert(reference.scaling_index.end(), length, source);
    }
  }
  return reference;
}

}  // namespace

bool is_power_of_two(double value) {
  int exponent = 0;
  return std::frexp(value, &exponent) == 0.5;
}

double Reference::quantized(size_t i, const Output& output) const {
  if (output.dtype == DType::f32) return static_cast<float>(real(i));
  return std::clamp<double>(std::nearbyint(in_steps(i, output)) + output.zero_point,
                            output.lower_clamp(), output.upper_clamp());
}

std::vector<Scaling> scalings_of(const Case& test, const Tensor& input) {
  std::vector<Scaling> scalings(test.output_channels());
  for (int64_t c = 0; c < test.output_channels(); ++c) {
    Scaling& scaling = scalings[c];
    scaling.unit = double{input.scale[0]} * test.weights.scale[test.parameter_index(c)];
    scaling.power_of_two = is_power_of_two(scaling.unit);
    if (!test.bias) continue;
    (test.bias->dtype == DType::s32 ? scaling.integer_bias : scaling.real_bias) =
        test.bias->data[c];
  }
  return scalings;
}

Reference reference_of(const Case& test, const Tensor& input) {
  Reference reference;
  reference.shape = geometry_of(test, input).output_shape();
  reference.sums = sums_of_products(test, input);
  reference.scalings = scalings_of(test, input);
  reference.scaling_index.resize(reference.size());
  uint32_t channel = 0;
  for (uint32_t& index : reference.scaling_index) {
    index = channel++;
    if (channel == reference.scalings.size()) channel = 0;
  }
  return reference;
}

Reference reference_of(const Case& test) {
  return test.is_concat() ? concat_reference(test) : reference_of(test, test.input());
}

std::vector<Reference> references_of(const Case& test) {
  std::vector<Reference> references;
  references.reserve(test.earlier_calls.size() + 1);
  for (const Call& call : test.earlier_calls) references.push_back(reference_of(test, call.input));
  references.push_back(reference_of(test));
  return references;
}

}  // namespace quantcheck
