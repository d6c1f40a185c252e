#include "oracle/formats/tables.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace quantcheck {
namespace {

struct ValueTable {
  std::vector<float> values;
  std::vector<int32_t> order;

  explicit ValueTable(std::vector<float> given) : values(std::move(given)) {
    for (int32_t code = 0; code < std::ssize(values); ++code) {
      if (!std::isnan(values[code])) order.push_back(code);
    }
    std::ranges::stable_sort(order, {}, [&](int32_t code) { return values[code]; });
  }
};

// Lists the values of a small float type in the order of their bits. Only the first `finite` codes
// of each sign are numbers.
std::vector<float> small_floats(int exponent_bits, int mantissa_bits, int finite, bool is_signed) {
  const int count = 1 << (exponent_bits + mantissa_bits);
  const int bias = (1 << (exponent_bits - 1)) - 1;
  const int one = 1 << mantissa_bits;
  std::vector<float> values(size_t{2} * count, NAN);
  for (int code = 0; code < finite; ++code) {
    const int significand = code < one ? code : one + code % one;
    values[code] =
        std::ldexp(static_cast<float>(significand), std::max(code / one, 1) - bias - mantissa_bits);
    if (is_signed) values[count + code] = -values[code];
  }
  return values;
}

std::vector<float> powers_of_two() {
  std::vector<float> values(256, NAN);
  for (int code = 0; code < 255; ++code) values[code] = std::ldexp(1.0F, code - 127);
  return values;
}

const ValueTable& value_table(DType type) {
  // The tables are in the order of DType. NF4's values are those of bitsandbytes, and IQ4_NL's are
  // ggml's. The small floats are as the Open Compute Project defines them.
  static const ValueTable kTables[] = {
      ValueTable({-1, -0.6961928009986877F, -0.5250730514526367F, -0.39491748809814453F,
                  -0.28444138169288635F, -0.18477343022823334F, -0.09105003625154495F, 0,
                  0.07958029955625534F, 0.16093020141124725F, 0.24611230194568634F,
                  0.33791524171829224F, 0.44070982933044434F, 0.5626170039176941F,
                  0.7229568362236023F, 1}),
      ValueTable({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}),
      ValueTable(small_floats(2, 1, 8, true)),
      ValueTable(small_floats(4, 3, 127, true)),
      ValueTable(small_floats(5, 2, 124, true)),
      ValueTable(powers_of_two()),
      ValueTable(small_floats(4, 3, 127, false))};
  return kTables[static_cast<size_t>(type) - static_cast<size_t>(DType::nf4)];
}

std::pair<double, double> ends_of(DType type) {
  if (!has_table(type)) return {lowest(type), highest(type)};
  const ValueTable& table = value_table(type);
  return {table.values[table.order.front()], table.values[table.order.back()]};
}

}  // namespace

std::span<const float> table_of(DType type) { return value_table(type).values; }

std::span<const int32_t> codes_by_value(DType type) { return value_table(type).order; }

int32_t nearest_code(DType type, double value) {
  const ValueTable& table = value_table(type);
  const auto value_of = [&](int32_t code) -> double { return table.values[code]; };
  // Of the two zeros, the positive one comes first.
  const auto first_from = [&](double least) {
    return std::ranges::lower_bound(table.order, least, {}, value_of);
  };
  const auto above = first_from(value);
  if (above == table.order.begin()) return *above;
  const int32_t below = *first_from(value_of(above[-1]));
  if (above == table.order.end()) return below;
  const double lead = (value - value_of(below)) - (value_of(*above) - value);
  return lead < 0 || (lead == 0 && value > 0) ? below : *above;
}

double largest_value(DType type) { return std::max(-ends_of(type).first, ends_of(type).second); }

double value_span(DType type) { return ends_of(type).second - ends_of(type).first; }

}  // namespace quantcheck
