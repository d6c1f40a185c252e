#include "oracle/formats/float_range.h"

#include <algorithm>
#include <cmath>

#include "oracle/formats/quantizer.h"
#include "oracle/operator.h"

namespace quantcheck {
namespace {

void include_magnitude(Interval& range, double value) {
  if (value != 0) range.include(std::abs(value));
}

// Returns a range that holds 1, and every float, scale and offset of the tensor that is not 0. The
// values of a table count with their scales, so ggml's scale of 2^-127 for a block of zeros does
// not.
Interval magnitudes_of(const Tensor& t) {
  Interval range{1, 1};
  for (const float offset : t.offset) include_magnitude(range, offset);
  if (!is_float(t.dtype) && !has_table(t.dtype)) {
    for (const float scale : t.scale) include_magnitude(range, scale);
    return range;
  }
  t.for_each_run([&](size_t index, size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) include_magnitude(range, t.value(i) * t.scale[index]);
  });
  return range;
}

// Returns the largest sum of magnitudes over `length` neighbouring values of the input.
double largest_total(const Tensor& input, int64_t length) {
  std::vector<double> totals((std::ssize(input.data) + length - 1) / length);
  input.for_each_run([&](size_t index, size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) totals[i / length] += std::abs(input.real(i, index));
  });
  return totals.empty() ? 0 : std::ranges::max(totals);
}

double largest_magnitude_in(const auto& values, double least = 0) {
  for (const double value : values) least = std::max(least, std::abs(value));
  return least;
}

}  // namespace

double largest_partial_sum(const Case& test, const Tensor& input) {
  const Geometry g = geometry_of(test, input);
  // Each tap of a window reads at most one pixel.
  const double pixel = largest_total(input, g.input_channels());
  const double total = test.windows.empty()
                           ? pixel
                           : std::min(largest_total(input, g.input_pixels() * g.input_channels()),
                                      static_cast<double>(g.taps()) * pixel);
  const Tensor& w = test.weights;
  return total * (2 * value_span(w.dtype) * largest_magnitude_in(w.scale, 1) +
                  largest_magnitude_in(w.offset));
}

std::optional<std::string> find_float_range_breach(const Case& test, const Tensor& input,
                                                   const Reference& reference) {
  const Interval scales = magnitudes_of(test.weights);
  const Interval values = magnitudes_of(input);
  if (values.low * scales.low < 0x1p-100 || values.high * scales.high > 0x1p80)
    return "a product is near the ends of float32's range";
  const double block_sum =
      values.high * static_cast<double>(input_block(test)) * (is_float(input.dtype) ? 1 : INT8_MAX);
  if (keeps_f16_block_sums(test) && std::isinf(round_to(DType::f16, block_sum)))
    return "the sum of a block of the input may be too large for f16";
  if (test.sums == Sums::f16 &&
      largest_partial_sum(test, input) + (test.bias ? largest_magnitude_in(test.bias->data) : 0) >
          kMostF16Sum)
    return "a partial sum may be too large for f16";
  for (size_t i = 0; i < reference.size(); ++i) {
    const double largest = std::max(std::abs(reference.sums[i]), std::abs(reference.real(i)));
    if (!std::isfinite(round_to(test.output.dtype, largest + reference.bounds[i])))
      return "a result may be too large for its type";
  }
  return std::nullopt;
}

}  // namespace quantcheck
