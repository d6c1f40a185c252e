#include "oracle/reference.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "oracle/operator.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

QUANTCHECK_VECTORIZED void widen_ranges(const double* __restrict values, double* __restrict low,
                                        double* __restrict high, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    low[i] = values[i] < low[i] ? values[i] : low[i];
    high[i] = values[i] > high[i] ? values[i] : high[i];
  }
}

QUANTCHECK_VECTORIZED void subtract(const int32_t* codes, int32_t zero_point, double* centered,
                                    int64_t count) {
  for (int64_t i = 0; i < count; ++i) centered[i] = codes[i] - zero_point;
}

}  // namespace

void center(const int32_t* codes, int32_t zero_point, double* centered, int64_t count) {
  subtract(codes, zero_point, centered, count);
}

bool is_power_of_two(double value) {
  constexpr uint64_t kMantissa = (uint64_t{1} << 52) - 1;
  return value > 0 && std::isnormal(value) && (std::bit_cast<uint64_t>(value) & kMantissa) == 0;
}

size_t whole_rows_length(size_t channels) { return (127 / channels + 1) * channels; }

std::vector<Interval> sum_ranges(const Reference& reference) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<Interval> ranges(reference.scalings.size(), {kInfinity, -kInfinity});
  if (!reference.scaling_indices.empty()) {
    for (size_t i = 0; i < reference.size(); ++i)
      ranges[reference.scaling_indices[i]].include(reference.sums[i]);
    return ranges;
  }
  const size_t length = std::min(whole_rows_length(ranges.size()), reference.size());
  std::vector<double> low(length, kInfinity);
  std::vector<double> high(length, -kInfinity);
  for (size_t first = 0; first < reference.size(); first += length) {
    widen_ranges(&reference.sums[first], low.data(), high.data(),
                 std::min(length, reference.size() - first));
  }
  for (size_t i = 0; i < length;) {
    for (Interval& range : ranges) {
      range = {std::min(range.low, low[i]), std::max(range.high, high[i])};
      ++i;
    }
  }
  return ranges;
}

Reference extremes_of(const Reference& reference) {
  Reference ends{.scalings = reference.scalings};
  uint32_t index = 0;
  for (const Interval& range : sum_ranges(reference)) {
    if (range.low <= range.high) {
      ends.sums.insert(ends.sums.end(), {range.low, range.high});
      ends.scaling_indices.insert(ends.scaling_indices.end(), 2, index);
    }
    ++index;
  }
  return ends;
}

double clamp_real(double real, const Output& output) {
  if (output.lower_clamp() != INT32_MIN) real = std::max<double>(real, output.lower_clamp());
  return output.upper_clamp() != INT32_MAX ? std::min<double>(real, output.upper_clamp()) : real;
}

double Reference::quantized(size_t i, const Output& output) const {
  if (is_float(output.dtype)) return round_to(output.dtype, clamp_real(real(i), output));
  return std::clamp<double>(std::nearbyint(in_steps(i, output)) + output.zero_point,
                            output.lower_clamp(), output.upper_clamp());
}

std::vector<Scaling> scalings_of(const Case& test, const Tensor& input) {
  std::vector<Scaling> scalings(test.output_channels());
  for (int64_t c = 0; c < test.output_channels(); ++c) {
    Scaling& scaling = scalings[c];
    if (!test.has_float_sums())
      scaling.unit = double{input.scale[0]} * test.weights.scale[test.parameter_index(c)];
    scaling.power_of_two = is_power_of_two(scaling.unit);
    if (!test.bias) continue;
    (is_float(test.bias->dtype) ? scaling.real_bias : scaling.integer_bias) = test.bias->data[c];
  }
  return scalings;
}

Reference reference_of(const Case& test, const Tensor& input) {
  return operator_of(test).reference(test, input);
}

Reference reference_of(const Case& test) { return reference_of(test, test.input()); }

std::vector<Reference> references_of(const Case& test) {
  std::vector<Reference> references;
  references.reserve(test.earlier_calls.size() + 1);
  for (const Call& call : test.earlier_calls) references.push_back(reference_of(test, call.input));
  references.push_back(reference_of(test));
  return references;
}

}  // namespace quantcheck
