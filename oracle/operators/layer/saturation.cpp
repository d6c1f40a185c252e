#include "oracle/operators/layer/saturation.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "oracle/formats/quantizer.h"
#include "oracle/operator.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

std::pair<int64_t, int64_t> locate_pair(std::span<const int16_t> patch, const int16_t* weights,
                                        Saturation kind) {
  const auto product = [&](int64_t k) { return patch[k] * weights[k]; };
  if (kind == Saturation::adjacent) {
    int64_t k = 0;
    while (!overflows_int16(product(k) + product(k + 1))) ++k;
    return {k, k + 1};
  }
  std::vector<int64_t> order(patch.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, product);
  const size_t first =
      overflows_int16(product(order[0]) + product(order[1])) ? 0 : order.size() - 2;
  return std::minmax(order[first], order[first + 1]);
}

}  // namespace

void visit_unsigned_patches(const Case& test, const PatchVisitor& visit) {
  for (size_t call = 0; call <= test.earlier_calls.size(); ++call) {
    const Tensor& input = test.input_of(call);
    const Geometry geometry = geometry_of(test, input);
    Patches patches(geometry);
    std::vector<int16_t> patch(geometry.depth());
    for (int64_t row = 0, rows = geometry.rows(); row < rows; ++row) {
      const auto pixels = patches.sources(row);
      for (int64_t group = 0; group < geometry.groups; ++group) {
        patches.gather(pixels, input.data, group, input.zero_point[0], input_shift(input.dtype),
                       patch.data());
        if (!visit(group, patch)) return;
      }
    }
  }
}

std::vector<int16_t> signed_weights(const Case& test) {
  std::vector<int16_t> weights(test.weights.data.size());
  const int32_t shift = weight_shift(test.weights.dtype);
  std::ranges::transform(test.weights.data, weights.begin(),
                         [=](int32_t weight) { return static_cast<int16_t>(weight + shift); });
  return weights;
}

QUANTCHECK_VECTORIZED bool has_saturating_pair(std::span<const int16_t> patch,
                                               const int16_t* weights, Saturation kind) {
  // One product always fits int16, which lets the compiler use 16-bit lanes.
  const auto product = [&](size_t k) { return static_cast<int16_t>(patch[k] * weights[k]); };
  if (kind == Saturation::adjacent) {
    int16_t overflow = 0;
    for (size_t k = 1; k < patch.size(); ++k) {
      const auto wrapped = static_cast<int16_t>(product(k - 1) + product(k));
      overflow =
          static_cast<int16_t>(overflow | ((wrapped ^ product(k - 1)) & (wrapped ^ product(k))));
    }
    return overflow < 0;
  }
  int16_t high = 0;
  int16_t low = 0;
  for (size_t k = 0; k < patch.size(); ++k) {
    high = std::max(high, product(k));
    low = std::min(low, product(k));
  }
  // If an extreme product would overflow when added to itself, the loop below counts it as its own
  // partner. Its count then starts at -1.
  int32_t high_partners = 2 * high > INT16_MAX ? -1 : 0;
  int32_t low_partners = 2 * low < INT16_MIN ? -1 : 0;
  if (high_partners == 0 && low_partners == 0) return false;
  for (size_t k = 0; k < patch.size(); ++k) {
    high_partners += high + product(k) > INT16_MAX ? 1 : 0;
    low_partners += low + product(k) < INT16_MIN ? 1 : 0;
  }
  return high_partners > 0 || low_partners > 0;
}

std::optional<SaturatingPair> find_saturating_pair(const Case& given, Saturation declared) {
  if (declared == Saturation::none || !can_saturate(given)) return std::nullopt;
  const Case codes = is_float(given.input().dtype) ? with_input_codes(given) : Case{};
  const Case& test = is_float(given.input().dtype) ? codes : given;
  const Saturation kind = pairing_for(test.op, declared);
  const std::vector<int16_t> all_weights = signed_weights(test);
  const int64_t outputs = test.output_channels() / test.groups;
  std::optional<SaturatingPair> found;
  visit_unsigned_patches(test, [&](int64_t group, std::span<const int16_t> patch) {
    for (int64_t channel = group * outputs; channel < (group + 1) * outputs; ++channel) {
      const int16_t* weights = &all_weights[channel * patch.size()];
      if (!has_saturating_pair(patch, weights, kind)) continue;
      const auto [a, b] = locate_pair(patch, weights, kind);
      found = SaturatingPair{channel, {a, b}, {patch[a], patch[b]}, {weights[a], weights[b]}};
      return false;
    }
    return true;
  });
  return found;
}

std::string describe(const SaturatingPair& pair) {
  return fmt::format(
      "products {} and {} of output channel {} give {}*{} + {}*{} = {}, outside int16",
      pair.index[0], pair.index[1], pair.channel, pair.input[0], pair.weight[0], pair.input[1],
      pair.weight[1], pair.sum());
}

}  // namespace quantcheck
