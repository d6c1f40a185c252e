// These are the shrinker's passes that simplify types, scales, zero points and values.
#include <algorithm>
#include <cmath>

#include "generators/edits/setters.h"
#include "generators/shrink/shrinker.h"
#include "oracle/formats/encoding.h"

namespace quantcheck {
namespace {

// The tensors are numbered in this order: the inputs, the earlier calls' inputs, and the weights.
size_t tensor_count(const Case& test) {
  return test.inputs.size() + test.earlier_calls.size() + (test.has_weights() ? 1 : 0);
}

template <class AnyCase>
auto& tensor_at(AnyCase& test, size_t index) {
  if (index < test.inputs.size()) return test.inputs[index];
  index -= test.inputs.size();
  return index < test.earlier_calls.size() ? test.earlier_calls[index].input : test.weights;
}

// Divides the output scales and a float bias by `factor`. If the caller has divided the real sums
// by the same factor, the quantized results stay the same.
void divide_results(Case& test, float factor) {
  for_each_output(test, [&](Output& output) {
    if (output.scale) *output.scale /= factor;
  });
  if (!test.bias || !is_float(test.bias->dtype)) return;
  for (double& value : test.bias->data) value = round_to(test.bias->dtype, value / factor);
}

std::vector<float> simpler_scales(float scale) {
  if (scale == 0) return {1};
  const float power = std::copysign(std::exp2(std::round(std::log2(std::abs(scale)))), scale);
  const float sign = std::copysign(1.0F, scale);
  std::vector<float> all{sign,     2 * sign, sign / 2,
                         4 * sign, power,    std::abs(scale) > 1 ? power / 2 : power * 2};
  if (std::round(scale) != 0) all.push_back(std::round(scale));
  if (scale < 0) all.insert(all.begin(), 1);
  return all;
}

// Makes each superblock's scale 1 or -1, so that the blocks' scales are the stored integers. It
// then gives those the simplest values that still fail, first all at once and then one by one.
void simplify_two_levels(Shrinker& shrinker, std::vector<float> Tensor::* supers,
                         std::vector<float> Tensor::* blocks, float simplest) {
  const size_t count = (shrinker.best().weights.*blocks).size();
  if ((shrinker.best().weights.*supers).empty()) return;
  const size_t each = info_of(shrinker.best().weights.encoding).blocks_per_superblock();
  for (const bool keeps_signs : {false, true}) {
    shrinker.attempt([&](Case& test) {
      std::vector<float>& units = test.weights.*supers;
      for (size_t i = 0; i < count; ++i) {
        const float unit = keeps_signs ? std::abs(units[i / each]) : units[i / each];
        if (unit != 0) (test.weights.*blocks)[i] /= unit;
      }
      for (float& unit : units) unit = keeps_signs && unit <= 0 ? (unit < 0 ? -1 : 0) : 1;
    });
  }
  const auto attempt = [&](size_t begin, size_t end, float times) {
    return shrinker.attempt([&](Case& test) {
      for (size_t i = begin; i < end; ++i)
        (test.weights.*blocks)[i] = times * (test.weights.*supers)[i / each] + 0.0F;
    });
  };
  if (attempt(0, count, simplest)) return;
  for (size_t i = 0; i < count && !shrinker.exhausted(); ++i) {
    if (attempt(i, i + 1, simplest)) continue;
    for (const float times : {-1, 2, 4, 8, 16, 32, 64, -2, -4, -8, -16, -32}) {
      if (attempt(i, i + 1, times)) break;
    }
  }
}

void simplify_scales(Shrinker& shrinker) {
  simplify_two_levels(shrinker, &Tensor::super_scale, &Tensor::scale, 1);
  simplify_two_levels(shrinker, &Tensor::super_offset, &Tensor::offset, 0);
  shrinker.attempt([](Case& test) {
    const float factor = std::abs(test.input().scale[0]);
    if (factor == 0) return;
    for_each_input(test, [&](Tensor& input) {
      for (float& scale : input.scale) scale /= factor;
    });
    divide_results(test, factor);
  });
  shrinker.attempt([](Case& test) {
    const float factor = std::abs(test.weights.scale[0]);
    if (factor == 0 || !test.weights.super_scale.empty()) return;
    for (float& scale : test.weights.scale) scale /= factor;
    for (float& offset : test.weights.offset) offset /= factor;
    round_scales(test.weights);
    divide_results(test, factor);
  });
  for (size_t t = 0; t < tensor_count(shrinker.best()); ++t) {
    for (const float scale : {1, -1}) {
      if (scale < 0 && std::ranges::min(tensor_at(shrinker.best(), t).scale) >= 0) break;
      shrinker.attempt_refitted(
          [&](Case& test) { std::ranges::fill(tensor_at(test, t).scale, scale); });
    }
    const size_t count = tensor_at(shrinker.best(), t).scale.size();
    for (size_t i = 0; i < count && !shrinker.exhausted(); ++i) {
      for (const float scale : simpler_scales(tensor_at(shrinker.best(), t).scale[i])) {
        if (shrinker.attempt([&](Case& test) { tensor_at(test, t).scale[i] = scale; })) break;
        if (count > 8) break;
      }
    }
  }
  // Without weights, a bug may depend on the ratios of all the scales.
  for (const float scale : simpler_scales(shrinker.best().input().scale[0])) {
    const auto move_all = [&](Case& test) {
      const float factor = test.input().scale[0] / scale;
      for (Tensor& input : test.inputs) input.scale[0] /= factor;
      divide_results(test, factor);
    };
    if (shrinker.best().has_weights() || shrinker.attempt(move_all)) break;
  }
  if (!shrinker.best().output.scale) return;
  for (const float scale : simpler_scales(shrinker.best().output.scale.value_or(1))) {
    const auto set = [&](Case& test) {
      set_output_parameters(test, {scale, test.output.zero_point});
    };
    if (shrinker.attempt(set)) break;
  }
  for (size_t i = 0; i < shrinker.best().earlier_calls.size(); ++i) {
    shrinker.attempt([&](Case& test) { test.earlier_calls[i].output = test.output; });
  }
}

std::vector<int32_t> nearer_zero(int32_t value) { return {0, 1, -1, value / 2, value - value / 8}; }

void simplify_zero_points(Shrinker& shrinker) {
  // The calls of one operator, or the inputs of a list, may need equal zero points.
  for (const int32_t zero : nearer_zero(shrinker.best().input().zero_point[0])) {
    const auto set_all = [&](Case& test) {
      for_each_input(test, [&](Tensor& input) { set_zero_point(input, zero); });
      if (!test.has_weights() && test.output.scale) test.output.zero_point = zero;
    };
    if (shrinker.attempt_refitted(set_all)) break;
  }
  for (size_t t = 0; t < tensor_count(shrinker.best()); ++t) {
    for (const int32_t zero : nearer_zero(tensor_at(shrinker.best(), t).zero_point.back())) {
      if (shrinker.attempt_refitted(
              [&](Case& test) { set_zero_point(tensor_at(test, t), zero); }) ||
          shrinker.attempt_refitted(
              [&](Case& test) { std::ranges::fill(tensor_at(test, t).zero_point, zero); })) {
        break;
      }
    }
    const size_t count = tensor_at(shrinker.best(), t).zero_point.size();
    for (size_t i = 0; i < count && count > 1; ++i) {
      for (const int32_t zero : {0, 1}) {
        if (shrinker.attempt([&](Case& test) { tensor_at(test, t).zero_point[i] = zero; })) break;
      }
    }
  }
  for (const int32_t zero : nearer_zero(shrinker.best().output.zero_point)) {
    const auto set = [&](Case& test) {
      if (test.output.scale) set_output_parameters(test, {*test.output.scale, zero});
    };
    // Around a zero point of 0, an unsigned output shows only positive results.
    const auto set_and_flip = [&](Case& test) {
      set(test);
      for (int32_t& weight : test.weights.data) {
        weight = saturate(test.weights.dtype, 2 * test.weights.zero_point[0] - weight);
      }
    };
    if (shrinker.attempt(set) || shrinker.attempt(set_and_flip)) break;
  }
}

// Replaces each distance from the zero point in [begin, end) by `change(distance)`.
template <class Change>
Edit::Apply on_distances(size_t t, size_t begin, size_t end, Change change) {
  return [=](Case& test) {
    Tensor& tensor = tensor_at(test, t);
    for (size_t i = begin; i < std::min(end, tensor.data.size()); ++i) {
      const double zero = tensor.zero_point[tensor.parameter_at(i)];
      tensor.set_value(i, zero + change(tensor.value(i) - zero));
    }
  };
}

void make_constant(Shrinker& shrinker, size_t t) {
  const std::vector<int32_t> data = tensor_at(shrinker.best(), t).data;
  if (data.empty()) return;
  for (const double distance : {0, 1, -1, 2}) {
    const auto constant = [=](double) { return distance; };
    if (shrinker.attempt_refitted(on_distances(t, 0, data.size(), constant))) return;
  }
  const auto [low, high] = std::ranges::minmax(data);
  for (const int32_t value : {0, high, low, data.front(), data.back()}) {
    const auto fill = [&](Case& test) { std::ranges::fill(tensor_at(test, t).data, value); };
    if (shrinker.attempt_refitted(fill)) return;
  }
}

void lower_values(Shrinker& shrinker, size_t t) {
  const size_t most_blocks = shrinker.is_brief() ? 2 : 32;
  const size_t size = tensor_at(shrinker.best(), t).data.size();
  for (size_t blocks = 1; blocks <= most_blocks && blocks < 2 * size; blocks *= 2) {
    const size_t length = (size + blocks - 1) / blocks;
    for (size_t begin = 0; begin < size; begin += length) {
      const auto attempt = [&](auto change) {
        return shrinker.attempt(on_distances(t, begin, begin + length, change));
      };
      if (attempt([](double) { return 0.0; })) continue;
      if (length > 1 && blocks > 1) continue;
      if (attempt([](double d) { return d == 0 ? 0 : std::copysign(1, d); })) continue;
      if (is_float(tensor_at(shrinker.best(), t).dtype)) {
        attempt([](double d) { return d == 0 ? 0 : std::copysign(std::exp2(std::logb(d)), d); }) ||
            attempt([](double d) { return round_to(DType::bf16, d); });
        continue;
      }
      for (const double divisor : {2, 8, 64}) {
        while (attempt([=](double d) { return d - std::trunc(d / divisor); })) {
        }
      }
    }
  }
}

void simplify_bias(Shrinker& shrinker) {
  const auto attempt = [&](size_t begin, size_t end, const auto& change) {
    return shrinker.attempt([&](Case& test) {
      if (!test.bias) return;
      for (size_t i = begin; i < end; ++i) {
        test.bias->data[i] = static_cast<double>(change(test.bias->data[i])) + 0.0;
      }
    });
  };
  const auto lower = [&](size_t begin, size_t end) {
    for (const int constant : {0, 1}) {
      if (attempt(begin, end, [=](double) { return constant; })) return;
    }
    attempt(begin, end, [](double value) { return std::trunc(value); });
    while (attempt(begin, end, [](double value) { return std::trunc(value / 2); })) {
    }
  };
  if (!shrinker.best().bias) return;
  const size_t count = shrinker.best().output_channels();
  lower(0, count);
  for (size_t i = 0; i < count && count > 1 && count <= 40 && !shrinker.is_brief(); ++i)
    lower(i, i + 1);
}

}  // namespace

void simplify_parameters(Shrinker& shrinker) {
  shrinker.simplify(Edit::Simplifies::parameter);
  simplify_scales(shrinker);
  simplify_zero_points(shrinker);
}

void simplify_values(Shrinker& shrinker) {
  const size_t count = tensor_count(shrinker.best());
  for (size_t t = 0; t < count; ++t) make_constant(shrinker, t);
  simplify_bias(shrinker);
  for (size_t t = 0; t < count; ++t) lower_values(shrinker, t);
}

}  // namespace quantcheck
