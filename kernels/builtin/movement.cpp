// These are the scalar kernels for resize, pad and rearrange.
#include <algorithm>
#include <cmath>

#include "kernels/builtin/operators.h"

namespace quantcheck::kernels {
namespace {

using Place = std::array<int64_t, QC_MAX_RANK>;

// Gives each output the value `at(its coordinates)`.
template <class At>
Reals for_each_place(const qc_tensor& output, const At& at) {
  Reals y(element_count(output));
  Place place{};
  for (float& value : y) {
    value = at(place);
    for (int axis = output.rank - 1; axis >= 0 && ++place[axis] == output.shape[axis]; --axis)
      place[axis] = 0;
  }
  return y;
}

Place list_of(const qc_problem& p, const char* name) {
  Place list{};
  for (int i = 0; i < QC_MAX_RANK; ++i) list[i] = qc_attribute_value(&p, name, i, 0);
  return list;
}

float source_coordinate(const qc_problem& p, int axis, int64_t index) {
  const auto in = static_cast<float>(p.inputs[0]->shape[axis]);
  const auto out = static_cast<float>(p.output->shape[axis]);
  const auto i = static_cast<float>(index);
  float at = i * (in / out);
  if (qc_attribute_is(&p, "coordinates", "half_pixel")) at = (i + 0.5F) * (in / out) - 0.5F;
  if (qc_attribute_is(&p, "coordinates", "align_corners"))
    at = out > 1 ? i * ((in - 1) / (out - 1)) : 0;
  if (qc_attribute_is(&p, "interpolation", "nearest")) {
    const auto is = [&](const char* mode) { return qc_attribute_is(&p, "nearest_mode", mode); };
    at = is("floor") || is("round_prefer_ceil") ? std::floor(at + (is("floor") ? 0 : 0.5F))
                                                : std::ceil(at - (is("ceil") ? 0 : 0.5F));
  }
  return std::clamp(at, 0.0F, in - 1);
}

// The batch and the channels have whole coordinates, so they are interpolated like any other axis.
float interpolated(const qc_tensor& input, const float* x, const float* coordinates, int axis) {
  if (axis == input.rank) return *x;
  const auto pixel = static_cast<int64_t>(coordinates[axis]);
  const float weight = coordinates[axis] - static_cast<float>(pixel);
  const float low = interpolated(input, x + pixel * input.strides[axis], coordinates, axis + 1);
  if (weight == 0) return low;
  return low * (1 - weight) +
         interpolated(input, x + (pixel + 1) * input.strides[axis], coordinates, axis + 1) * weight;
}

}  // namespace

Reals resized(const qc_problem& p) {
  const qc_tensor& input = *p.inputs[0];
  const int channels = p.layout == QC_NCHW ? 1 : input.rank - 1;
  std::array<Reals, QC_MAX_RANK> sources;
  for (int axis = 0; axis < input.rank; ++axis) {
    for (int64_t i = 0; i < p.output->shape[axis]; ++i)
      sources[axis].push_back(axis == 0 || axis == channels ? static_cast<float>(i)
                                                            : source_coordinate(p, axis, i));
  }
  const Reals x = dequantized(input);
  return for_each_place(*p.output, [&](const Place& place) {
    float coordinates[QC_MAX_RANK] = {};
    for (int axis = 0; axis < input.rank; ++axis) coordinates[axis] = sources[axis][place[axis]];
    return interpolated(input, x.data(), coordinates, 0);
  });
}

Reals padded(const qc_problem& p) {
  const qc_tensor& input = *p.inputs[0];
  const Place before = list_of(p, "pad_before");
  const float value = qc_attribute_real(&p, "pad_value");
  const Reals x = dequantized(input);
  return for_each_place(*p.output, [&](const Place& place) {
    int64_t source = 0;
    for (int axis = 0; axis < input.rank; ++axis) {
      const int64_t at = place[axis] - before[axis];
      if (at < 0 || at >= input.shape[axis]) return value;
      source += at * input.strides[axis];
    }
    return x[source];
  });
}

Reals rearranged(const qc_problem& p) {
  const qc_tensor& input = *p.inputs[0];
  Reals x = dequantized(input);
  if (qc_attribute_is(&p, "movement", "reshape")) return x;
  const qc_attribute* order = qc_find_attribute(&p, "permutation");
  const qc_attribute* indices = qc_find_attribute(&p, "indices");
  const int32_t gathered = qc_attribute_value(&p, "gather_axis", 0, 0);
  const bool is_slice = qc_attribute_is(&p, "movement", "slice");
  const Place starts = list_of(p, "starts");
  const Place steps = list_of(p, "steps");
  return for_each_place(*p.output, [&](const Place& place) {
    int64_t source = 0;
    for (int axis = 0; axis < input.rank; ++axis) {
      int64_t at = is_slice ? starts[axis] + place[axis] * steps[axis] : place[axis];
      if (indices != nullptr && axis == gathered) at = indices->values[at];
      source += at * input.strides[order != nullptr ? order->values[axis] : axis];
    }
    return x[source];
  });
}

}  // namespace quantcheck::kernels
