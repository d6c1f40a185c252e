#include "oracle/parameters.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace quantcheck {

float to_scale(double value) {
  return static_cast<float>(std::clamp<double>(value, std::numeric_limits<float>::denorm_min(),
                                               std::numeric_limits<float>::max()));
}

Parameters choose_parameters(Interval range, DType type) {
  const double low = std::min(range.low, 0.0);
  const double high = std::max(range.high, 0.0);
  const float scale = high == low ? 1.0F : to_scale((high - low) / 255);
  const double zero_point = std::nearbyint(lowest(type) - low / scale);
  return {scale, static_cast<int32_t>(std::clamp<double>(zero_point, lowest(type), highest(type)))};
}

Parameters choose_symmetric_parameters(Interval range, DType type) {
  const double reach = std::max({-range.low, range.high, 0.0});
  return {reach == 0 ? 1.0F : to_scale(2 * reach / 255), middle(type)};
}

Interval real_range(const Reference& reference) {
  Interval range{0, 0};
  for (size_t i = 0; i < reference.size(); ++i) {
    range = {std::min(range.low, reference.real(i)), std::max(range.high, reference.real(i))};
  }
  return range;
}

}  // namespace quantcheck
