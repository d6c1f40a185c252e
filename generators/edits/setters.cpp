#include "generators/edits/setters.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "generators/case_shape.h"
#include "generators/values/scales.h"
#include "oracle/formats/encoding.h"
#include "oracle/formats/quantizer.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

int64_t slices_before_cut(Keep keep, int64_t kept) {
  if (keep == Keep::both_ends) return (kept + 1) / 2;
  if (keep == Keep::start_and_last) return kept - 1;
  return keep == Keep::start ? kept : 0;
}

// Applies `map` to each sum of a row's offset and a column's offset, in row-major order.
template <class T, class Map>
std::vector<T> map_grid(const std::vector<int64_t>& rows, const std::vector<int64_t>& columns,
                        const Map& map) {
  std::vector<T> result(rows.size() * columns.size());
  auto next = result.begin();
  for (const int64_t row : rows) {
    for (const int64_t column : columns) *next++ = map(row + column);
  }
  return result;
}

// Gives the weights `count` sets of parameters. New entry i is a copy of old entry `source(i)`.
template <class Source>
void pick_parameters(Tensor& weights, int64_t count, const Source& source) {
  std::vector<size_t> sources(count);
  drop_encoding(weights);
  for (int64_t i = 0; i < count; ++i) sources[i] = source(i);
  edit_parameters(weights, [&](const auto& old) {
    std::remove_cvref_t<decltype(old)> picked(count);
    std::ranges::transform(sources, picked.begin(), [&](size_t i) { return old[i]; });
    return picked;
  });
}

// Cuts a matrix into other blocks, or with 0 gives it one set of parameters. Each new block has the
// parameters of its first element.
void regroup(Tensor& tensor, int64_t block) {
  const Tensor old{.shape = tensor.shape, .block = tensor.block};
  const int64_t had = std::ssize(tensor.scale) / old.blocks_per_row();
  tensor.block = block;
  const Shape grid = block > 0 ? tensor.block_grid() : Shape{1, 1};
  pick_parameters(tensor, element_count(grid), [&](int64_t i) {
    const int64_t place = old.block > 0 ? i % grid[1] * block / old.block : 0;
    return i / grid[1] * had / grid[0] * old.blocks_per_row() + place;
  });
}

}  // namespace

template <class T>
std::vector<T> resized(const std::vector<T>& data, const Shape& from, const Shape& to, Keep keep,
                       T filler) {
  if (data.empty()) return std::vector<T>(element_count(from) > 0 ? 0 : element_count(to), filler);
  const Shape strides = row_major_strides(from);
  // These are the offsets in `data` of the result's rows, and of the values within a row.
  std::vector<int64_t> rows{0};
  std::vector<int64_t> columns{0};
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const int64_t dropped = std::max<int64_t>(from[axis] - to[axis], 0);
    const int64_t before_cut = slices_before_cut(keep, to[axis]);
    if (to[axis] == 1 && before_cut > 0) continue;
    rows = map_grid<int64_t>(rows, columns, std::identity());
    columns.resize(to[axis]);
    for (int64_t i = 0; i < to[axis]; ++i)
      columns[i] = (i < before_cut ? i : i + dropped) % from[axis] * strides[axis];
  }
  return map_grid<T>(rows, columns, [&](int64_t source) { return data[source]; });
}

template std::vector<int32_t> resized(const std::vector<int32_t>&, const Shape&, const Shape&, Keep,
                                      int32_t);
template std::vector<float> resized(const std::vector<float>&, const Shape&, const Shape&, Keep,
                                    float);
template std::vector<double> resized(const std::vector<double>&, const Shape&, const Shape&, Keep,
                                     double);

Shape reversed_strides(const Shape& shape) {
  const Shape strides = row_major_strides(Shape(shape.rbegin(), shape.rend()));
  return {strides.rbegin(), strides.rend()};
}

void set_shape(Tensor& tensor, const Shape& shape, Keep keep) {
  if (!tensor.has_block_scales()) {
    tensor.shape = shape;
    return;
  }
  Shape from = tensor.block_grid();
  tensor.shape = shape;
  Shape to = tensor.block_grid();
  const auto fit = [&](const auto& list) { return resized(list, from, to, keep); };
  edit_parameters(tensor, fit);
  if (tensor.super_scale.empty()) return;
  const auto each = static_cast<int64_t>(info_of(tensor.encoding).blocks_per_superblock());
  for (Shape* grid : {&from, &to}) grid->back() = (grid->back() + each - 1) / each;
  tensor.super_scale = fit(tensor.super_scale);
  if (!tensor.super_offset.empty()) tensor.super_offset = fit(tensor.super_offset);
  round_scales(tensor);  // A cut may have joined the halves of two superblocks.
}

void resize(Tensor& tensor, const Shape& shape, Keep keep) {
  if (!tensor.strides.empty()) {
    std::vector<size_t> order;
    for (size_t i = shape.size(); i-- > 0;) {
      if (tensor.strides[i] != 0 || shape[i] > 1) order.push_back(i);
    }
    const Shape old = tensor.strides;
    std::ranges::stable_sort(order, {}, [&](size_t i) { return old[i]; });
    int64_t old_end = 1;
    int64_t end = 1;
    for (const size_t i : order) {
      tensor.strides[i] = end + (old[i] > old_end ? 1 : 0);
      old_end = std::max(old_end, old[i] * tensor.shape[i]);
      end = tensor.strides[i] * std::max<int64_t>(shape[i], 1);
    }
  }
  // An empty tensor may be one of an unfilled case, and must not get gigabytes of filler. Without
  // its data, a filled case is invalid, and the edit is dropped.
  if (!tensor.data.empty() ||
      static_cast<double>(element_count(shape)) <= most_values_after_edit(0))
    tensor.data = resized(tensor.data, tensor.shape, shape, keep, tensor.zero_point[0]);
  set_shape(tensor, shape, keep);
}

void set_dtype(Tensor& tensor, DType type) {
  if (is_float(type) || is_float(tensor.dtype)) {
    std::vector<float> reals(tensor.data.size());
    tensor.for_each_run([&](size_t index, size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i)
        reals[i] = static_cast<float>(std::clamp(tensor.real(i, index), -0x1p127, 0x1p127));
    });
    if (!is_float(type)) {
      tensor = quantize_activations(tensor.shape, reals, type);
      return;
    }
    tensor = {.dtype = type,
              .shape = tensor.shape,
              .data = std::move(tensor.data),
              .block = is_float(tensor.dtype) ? tensor.block : 0};
    for (size_t i = 0; i < reals.size(); ++i) tensor.set_value(i, reals[i]);
    return;
  }
  if (type != tensor.dtype) drop_encoding(tensor);
  const int64_t shift = middle(type) - middle(tensor.dtype);
  for (int32_t& value : tensor.data) value = saturate(type, value + shift);
  for (int32_t& value : tensor.zero_point) value = saturate(type, value + shift);
  tensor.dtype = type;
}

void set_input_dtype(Case& test, DType type) {
  for_each_input(test, [&](Tensor& input) { set_dtype(input, type); });
  if (!is_float(type)) test.quantizer = Quantizer::none;
}

void set_zero_point(Tensor& tensor, int32_t zero_point) {
  if (is_float(tensor.dtype)) return;
  tensor.for_each_run([&](size_t index, size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i)
      tensor.data[i] =
          saturate(tensor.dtype, int64_t{tensor.data[i]} - tensor.zero_point[index] + zero_point);
  });
  std::ranges::fill(tensor.zero_point, zero_point);
}

void set_output_dtype(Case& test, DType type) {
  for_each_output(test, [&](Output& output) {
    const int64_t shift = middle(type) - middle(output.dtype);
    if (is_float(type) && is_float(output.dtype)) {
      output.dtype = type;
      return;
    }
    if (is_float(type) || (!is_quantized(type) && test.has_weights())) {
      output = {type, std::nullopt, 0, {}, {}};
      return;
    }
    output.dtype = type;
    output.scale = output.scale.value_or(1.0F);
    output.zero_point = saturate(type, output.zero_point + shift);
    if (output.min) output.min = saturate(type, *output.min + shift);
    if (output.max) output.max = saturate(type, *output.max + shift);
  });
  if (test.output.is_accumulator() && test.bias) set_bias_dtype(test, DType::s32);
}

void set_granularity(Case& test, Granularity granularity) {
  int64_t count = granularity == Granularity::group ? test.groups : test.output_channels();
  if (granularity == Granularity::tensor) count = 1;
  // A search gives a kernel negative scales only in blocks.
  if (test.weights.block > 0) make_scales_positive(test.weights);
  pick_parameters(test.weights, count, [&](int64_t i) {
    return test.parameter_index(i * test.output_channels() / count);
  });
  test.weights.block = 0;
  if (quantizes_blocks(test.quantizer) && input_block(test) == 0)
    test.quantizer = Quantizer::row_symmetric;
}

void set_block(Case& test, int64_t block) {
  if (test.windows.empty() && block != test.weights.block) regroup(test.weights, block);
}

void set_bias_dtype(Case& test, DType type) {
  if (!test.bias || test.bias->dtype == type) return;
  const std::vector<Scaling> scalings = scalings_of(test, test.input());
  for (size_t c = 0; c < scalings.size(); ++c) {
    double& value = test.bias->data[c];
    const double unit = is_float(type) == is_float(test.bias->dtype) ? 1 : scalings[c].unit;
    value = is_float(type) ? round_to(type, value * unit) : std::round(value / unit) + 0.0;
  }
  test.bias->dtype = type;
}

void set_scale_dtype(Tensor& weights, DType type) {
  if (type != weights.scale_type) drop_encoding(weights);
  weights.scale_type = type;
  round_scales(weights);
}

void make_scales_positive(Tensor& weights) {
  if (signs_of(weights) == Signs::positive) return;
  drop_encoding(weights);
  const bool is_linear = !has_table(weights.dtype);  // Not every table has each value's opposite.
  const int32_t ends = lowest(weights.dtype) + highest(weights.dtype);
  weights.for_each_run([&](size_t index, size_t begin, size_t end) {
    const float scale = weights.scale[index];
    for (size_t i = begin; i < end && scale <= 0; ++i) {
      if (scale < 0 && is_linear) {
        weights.data[i] = ends - weights.data[i];
      } else {
        weights.set_value(i, scale < 0 ? -weights.value(i) : weights.zero_point[index]);
      }
    }
  });
  for (size_t i = 0; i < weights.scale.size(); ++i) {
    float& scale = weights.scale[i];
    if (scale < 0 && is_linear) weights.zero_point[i] = ends - weights.zero_point[i];
    scale = scale == 0 ? 1 : std::abs(scale);
  }
}

void set_quantizer(Case& test, Quantizer quantizer) {
  test.quantizer = quantizer;
  for_each_input(test, [&](Tensor& input) {
    if (is_float(input.dtype) && !quantizes_blocks(quantizer)) input.block = 0;
  });
}

void set_input_block(Tensor& input, int64_t block) {
  if (block == input.block) return;
  regroup(input, block);
  // Only a block may have a scale that is not positive.
  for (float& scale : input.scale) scale = scale == 0 ? 1 : std::abs(scale);
  input.scale_type = DType::f32;
}

void set_float_dtypes(Case& test, DType type) {
  const DType old = test.input().dtype;
  if (!is_float(old)) return;
  set_input_dtype(test, type);
  if (test.output.dtype == old) set_output_dtype(test, type);
  if (test.has_bias(old)) set_bias_dtype(test, type);
  if (test.weights.scale_type == old && test.weights.encoding == Encoding::none)
    set_scale_dtype(test.weights, type);
}

void set_output_parameters(Case& test, Parameters parameters) {
  const Output old = test.output;
  const Form::Activation activation = test.form.activation;
  const bool is_named = activation != Form::Activation::none && has_activation(old, activation);
  for_each_output(test, [&](Output& output) {
    output.scale =
        to_scale(double{parameters.scale} * output.scale.value_or(1) / old.scale.value_or(1));
    if (output.zero_point == old.zero_point) output.zero_point = parameters.zero_point;
    if (old.min == old.zero_point && parameters.zero_point <= old.upper_clamp()) {
      output.min = parameters.zero_point;
    }
  });
  if (!is_named) return;
  test.output = clamps_of(activation, test.output).front();
  for (Call& call : test.earlier_calls)
    std::tie(call.output.min, call.output.max) = std::tie(test.output.min, test.output.max);
}

void remap_parameters(Random& random, Case& test) {
  const bool power_of_two = random.chance(0.5);
  const auto new_scale = [&] { return draw_scale(random, -3, 0, power_of_two); };
  const auto new_zero_point = [&](int32_t old, DType type) {
    return old == 0 && random.chance(0.5) ? 0 : draw_zero_point(random, ZeroPoint::any, type);
  };
  std::map<float, float> scales;
  std::map<int32_t, int32_t> zero_points;
  const auto remap = [&](float& scale, int32_t& zero, DType type) {
    scale = scales.try_emplace(scale, new_scale()).first->second;
    zero = zero_points.try_emplace(zero, new_zero_point(zero, type)).first->second;
  };
  for_each_input(test, [&](Tensor& t) {
    if (!is_float(t.dtype) && t.block == 0) remap(t.scale[0], t.zero_point[0], t.dtype);
  });
  if (!test.has_weights()) {
    if (test.output.scale) remap(*test.output.scale, test.output.zero_point, test.output.dtype);
    return;
  }
  Tensor& weights = test.weights;
  const int32_t centre = is_static_8_bit(test) ? 0 : middle(weights.dtype);
  const bool symmetric =
      std::ranges::count(weights.zero_point, centre) == std::ssize(weights.scale);
  const bool stays_symmetric = symmetric && random.chance(0.6);
  const Signs signs = signs_of(weights);
  for (float& scale : weights.scale) scale = new_scale();
  for (int32_t& zero : weights.zero_point) {
    if (weights.encoding == Encoding::none)
      zero = stays_symmetric ? centre : new_zero_point(1, weights.dtype);
  }
  finish_scales(random, is_half(test.input().dtype) || test.sums == Sums::f16, signs,
                !weights.offset.empty(), power_of_two, weights);
  if (test.output.scale) {
    set_output_parameters(
        test, {*test.output.scale, new_zero_point(test.output.zero_point, test.output.dtype)});
  }
}

}  // namespace quantcheck
