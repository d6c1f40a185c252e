#include "generators/values/codes.h"

#include <algorithm>

#include "generators/edits/setters.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

// Sets each value to `draw(its zero point)`, saturated.
template <class Draw>
void set_each(Tensor& tensor, Draw draw) {
  tensor.data.resize(element_count(tensor.shape));
  const int64_t low = lowest(tensor.dtype);
  const int64_t high = highest(tensor.dtype);
  tensor.for_each_run([&](size_t index, size_t begin, size_t end) {
    const int32_t zero = tensor.zero_point[index];
    for (size_t i = begin; i < end; ++i)
      tensor.data[i] = static_cast<int32_t>(std::clamp<int64_t>(draw(zero), low, high));
  });
}

QUANTCHECK_VECTORIZED void draw_run(Random& shared, std::span<int32_t> values, int32_t from,
                                    int32_t to, int32_t low, int32_t high) {
  // A local copy stays in a register, where its state is an induction variable.
  Random random = shared;
  for (int32_t& value : values)
    value = std::min(std::max(static_cast<int32_t>(random.between(from, to)), low), high);
  shared = random;
}

// Draws each value between `from` and `to`, and saturates it. The two limits count from the value's
// zero point if `from_zero_point` is set.
void draw_between(Random& random, Tensor& tensor, int64_t from, int64_t to,
                  bool from_zero_point = false) {
  tensor.data.resize(element_count(tensor.shape));
  tensor.for_each_run([&](size_t index, size_t begin, size_t end) {
    const int32_t origin = from_zero_point ? tensor.zero_point[index] : 0;
    draw_run(random, std::span(tensor.data).subspan(begin, end - begin),
             static_cast<int32_t>(origin + from), static_cast<int32_t>(origin + to),
             lowest(tensor.dtype), highest(tensor.dtype));
  });
}

void draw_full(Random& random, Tensor& tensor) {
  const int32_t low = lowest(tensor.dtype);
  const int32_t high = highest(tensor.dtype);
  // The range goes a little past each end, so that saturation makes the ends common in small
  // tensors too.
  const int32_t margin = (high - low) / 40;
  draw_between(random, tensor, low - margin, high + margin);
}

void draw_near_zero(Random& random, Tensor& tensor, int64_t reach, double density) {
  if (density >= 1) return draw_between(random, tensor, -reach, reach, true);
  set_each(tensor, [](int32_t zero) { return zero; });
  // The gaps between the values that move follow a geometric distribution.
  const double per_log = 1 / std::log1p(-density);
  const auto gap = [&] { return static_cast<size_t>(std::log1p(-random.fraction()) * per_log); };
  for (size_t i = gap(); i < tensor.data.size(); i += 1 + gap())
    tensor.data[i] = saturate(tensor.dtype, tensor.data[i] + random.between(-reach, reach));
}

void draw_one_end(Random& random, Tensor& tensor, bool high) {
  const int64_t spread = random.pick<int64_t>({0, 1, 3, 20});
  const int32_t end = high ? highest(tensor.dtype) : lowest(tensor.dtype);
  draw_between(random, tensor, end - spread, end + spread);
}

void zero_runs(Random& random, Tensor& tensor) {
  const int64_t size = std::ssize(tensor.data);
  if (size == 0) return;
  const int64_t channels = tensor.shape.back();
  const bool raw = random.chance(0.3);
  std::vector<uint8_t> is_cleared(size);
  const double share = random.pick({0.2, 0.5, 0.8});
  if (random.chance(0.25)) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      if (!random.chance(share)) continue;
      for (int64_t i = channel; i < size; i += channels) is_cleared[i] = 1;
    }
  } else {
    const int64_t row = random.chance(0.5) ? channels : size / tensor.shape.front();
    const int64_t run = random.pick<int64_t>({row, row, row, 4, 8, 16, 32, 64});
    for (int64_t start = 0; start < size; start += row) {
      for (int64_t block = start; block < start + row; block += run) {
        if (random.chance(share))
          std::fill_n(&is_cleared[block], std::min(run, start + row - block), 1);
      }
    }
  }
  tensor.for_each_run([&](size_t index, size_t begin, size_t end) {
    const int32_t zero = raw ? 0 : tensor.zero_point[index];
    for (size_t i = begin; i < end; ++i)
      tensor.data[i] = is_cleared[i] != 0 ? zero : tensor.data[i];
  });
}

// Pairs up the channels: equal inputs meet opposite weights, give or take one.
void make_cancel(Random& random, Case& test, double noise) {
  const int64_t channels = test.weights.shape.back();
  const int64_t half = channels / 2;
  for_each_input(test, [&](Tensor& input) {
    for (int64_t start = 0; start < std::ssize(input.data); start += channels) {
      int32_t* values = &input.data[start];
      std::copy_n(values, half, values + half);
      if (channels % 2 == 1) values[channels - 1] = input.zero_point[0];
      for (int64_t c = 0; c < channels; ++c) {
        if (random.chance(noise))
          values[c] = saturate(input.dtype, values[c] + random.pick({-1, 1}));
      }
    }
  });
  Tensor& weights = test.weights;
  for (int64_t start = 0; start < std::ssize(weights.data); start += channels) {
    for (int64_t i = start; i < start + half; ++i) {
      const int32_t zeros = weights.zero_point[weights.parameter_at(i)] +
                            weights.zero_point[weights.parameter_at(i + half)];
      weights.data[i + half] = saturate(weights.dtype, zeros - weights.data[i]);
      weights.data[i] = saturate(weights.dtype, zeros - weights.data[i + half]);
    }
  }
}

}  // namespace

Theme draw_theme(Random& random, const Case& test) {
  using enum Theme;
  if (test.tolerance == Tolerance::symmetric) return zero_runs;
  // Only a long sum can outgrow a wide intermediate.
  const bool deep = element_count(test.weights.shape) / test.output_channels() > 256;
  const Theme theme = random.weighted<Theme>({{27, full},
                                              {26, small},
                                              {10, few},
                                              {12, zero_runs},
                                              {7, extremes},
                                              {deep ? 24 : 12, same_sign},
                                              {deep ? 24 : 2, offset},
                                              {6, cancelling}});
  return theme == cancelling && test.weights.shape.back() == 1 ? small : theme;
}

void draw_values(Random& random, Theme theme, Case& test) {
  Tensor& weights = test.weights;
  const int64_t depth = element_count(weights.shape) / test.output_channels();
  const auto density_for = [&](double products) { return products / static_cast<double>(depth); };
  const auto each_tensor = [&](const auto& draw) {
    for_each_input(test, draw);
    draw(weights);
  };
  switch (theme) {
    case Theme::full:
    case Theme::cancelling:
      each_tensor([&](Tensor& tensor) { draw_full(random, tensor); });
      if (theme == Theme::cancelling) make_cancel(random, test, density_for(2));
      break;
    case Theme::small: {
      const int64_t reach = depth > 64 ? random.between(1, 2) : random.between(2, 7);
      each_tensor([&](Tensor& tensor) { draw_near_zero(random, tensor, reach, 1); });
      break;
    }
    case Theme::few: {
      const bool wide_inputs = random.chance(0.5);
      each_tensor([&](Tensor& tensor) {
        if ((&tensor == &weights) == wide_inputs) {
          draw_near_zero(random, tensor, 1, density_for(4));
        } else {
          draw_full(random, tensor);
        }
      });
      break;
    }
    case Theme::zero_runs:
      each_tensor([&](Tensor& tensor) {
        draw_full(random, tensor);
        if (&tensor != &weights || random.chance(0.7)) zero_runs(random, tensor);
      });
      break;
    case Theme::extremes:
      each_tensor([&](Tensor& tensor) {
        set_each(tensor, [&](int32_t zero) {
          return random.pick(
              {INT32_MIN, INT32_MIN, INT32_MAX, INT32_MAX, zero, lowest(tensor.dtype) + 1});
        });
      });
      break;
    case Theme::offset:
      for_each_input(test,
                     [&](Tensor& input) { draw_near_zero(random, input, 1, density_for(3)); });
      draw_one_end(random, weights, random.chance(0.5));
      break;
    case Theme::same_sign: {
      const bool high = random.chance(0.7);
      for_each_input(test, [&](Tensor& input) { draw_one_end(random, input, high); });
      if (random.chance(0.75)) {
        draw_one_end(random, weights, random.chance(0.5));
      } else {
        draw_near_zero(random, weights, 3, 1);
      }
      break;
    }
  }
}

}  // namespace quantcheck
