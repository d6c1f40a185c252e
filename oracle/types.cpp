#include "oracle/types.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "oracle/formats/tables.h"

namespace quantcheck {

Names names_of(DType) {
  static constexpr auto kNames = [] {
    std::array<std::string_view, std::size(kTypes)> names;
    std::ranges::transform(kTypes, names.begin(), &TypeInfo::name);
    return names;
  }();
  return kNames;
}

int32_t saturate(DType type, int64_t value) {
  return static_cast<int32_t>(std::clamp<int64_t>(value, lowest(type), highest(type)));
}

double round_to(DType type, double value) {
  if (has_table(type)) return table_of(type)[nearest_code(type, value)];
  if (value == 0) return value;  // The sum below would drop the sign, which a kernel can see.
  const TypeInfo& info = info_of(type);
  const auto power_of_two = [](int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  };
  const int exponent = static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7FF) - 1023;
  // Doubles near `shifter` are as far apart as the type's values near `value`, so adding `shifter`
  // rounds `value`.
  const double shifter =
      1.5 * power_of_two(std::clamp(exponent, 1 - info.max_exponent, info.max_exponent) -
                         info.precision + 53);
  const double rounded = value + shifter - shifter;
  return std::abs(rounded) >= power_of_two(info.max_exponent + 1) ? value * HUGE_VAL : rounded;
}

bool is_value_of(DType type, double value) {
  if (is_float(type) || has_table(type))
    return std::isfinite(value) && round_to(type, value) == value;
  if (value != std::trunc(value)) return false;
  return type == DType::s64 ? std::abs(value) <= 0x1p53
                            : value >= lowest(type) && value <= highest(type);
}

}  // namespace quantcheck
