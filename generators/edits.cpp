#include "generators/edits.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "generators/operators/layer/number_formats.h"
#include "generators/operators/layer/shapes.h"
#include "oracle/formats/quantizer.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

constexpr double kFreeGrowth = 1 << 19;

int64_t slices_before_cut(Keep keep, int64_t kept) {
  if (keep == Keep::both_ends) return (kept + 1) / 2;
  return keep == Keep::start ? kept : 0;
}

// `map` of each row's offset plus each column's, in row-major order.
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

template <class T>
std::vector<T> resample(const std::vector<T>& data, const Shape& from, const Shape& to, Keep keep,
                        T filler = {}) {
  if (data.empty()) return std::vector<T>(element_count(to), filler);
  const Shape strides = row_major_strides(from);
  // The offsets of the result's rows, and then of the values within one.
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

Shape input_dimensions(const Geometry& g) {
  return {g.batch, g.axes[0].size, g.axes[1].size, g.axes[2].size, g.groups, g.group_inputs};
}

Shape weight_dimensions(const Geometry& g) {
  return {g.groups,         g.group_outputs,  g.axes[0].kernel,
          g.axes[1].kernel, g.axes[2].kernel, g.group_inputs};
}

void resize_input(Tensor& input, const Geometry& from, const Geometry& to, Keep keep) {
  const int32_t one = is_float(input.dtype) ? std::bit_cast<int32_t>(1.0F)
                                            : saturate(input.dtype, input.zero_point[0] + 1);
  input.data = resample(input.data, input_dimensions(from), input_dimensions(to), keep, one);
  input.shape = to.input_shape();
}

// An earlier call follows the last one in every dimension that the two shared.
Geometry following(const Geometry& earlier, const Geometry& from, Geometry to) {
  if (earlier.batch != from.batch) to.batch = earlier.batch;
  for (int i = 0; i < to.rank; ++i) {
    if (earlier.axes[i].size != from.axes[i].size) to.axes[i].size = earlier.axes[i].size;
  }
  if (!to.is_valid()) fix_geometry(to);
  return to;
}

// In the inputs of every call and the weights, with an empty batch counted as one item.
double values_in(const Case& test, const Geometry& geometry) {
  const auto product = [](const Shape& shape) {
    double count = 1;
    for (const int64_t extent : shape) count *= static_cast<double>(std::max<int64_t>(extent, 1));
    return count;
  };
  double count = product(input_dimensions(geometry)) + product(weight_dimensions(geometry));
  for (const Call& call : test.earlier_calls)
    count += product(
        input_dimensions(following(geometry_of(test, call.input), geometry_of(test), geometry)));
  return count;
}

bool has_equal_pads(const Geometry& a, const Geometry& b) {
  return std::ranges::equal(a.axes, b.axes, [](const Axis& x, const Axis& y) {
    return x.pad_begin == y.pad_begin && x.pad_end == y.pad_end;
  });
}

template <class Edit>
void edit_parameters(Tensor& weights, const Edit& edited) {
  weights.scale = edited(weights.scale);
  weights.zero_point = edited(weights.zero_point);
  if (!weights.offset.empty()) weights.offset = edited(weights.offset);
}

// Each new entry is the one that `source(index)` names.
template <class Source>
void pick_parameters(Tensor& weights, int64_t count, const Source& source) {
  std::vector<size_t> sources(count);
  for (int64_t i = 0; i < count; ++i) sources[i] = source(i);
  edit_parameters(weights, [&](const auto& old) {
    std::remove_cvref_t<decltype(old)> picked(count);
    std::ranges::transform(sources, picked.begin(), [&](size_t i) { return old[i]; });
    return picked;
  });
}

void change_rank(Case& test, int axis, bool insert) {
  const auto edit = [&](auto& list, int position, auto value) {
    if (insert) {
      list.insert(list.begin() + position, value);
    } else {
      list.erase(list.begin() + position);
    }
  };
  for_each_input(test, [&](Tensor& input) { edit(input.shape, axis + 1, 1); });
  if (!test.is_conv()) return;
  edit(test.weights.shape, axis + 1, 1);
  edit(test.windows, axis, Window{});
}

}  // namespace

std::string_view axis_name(int axis, int rank) {
  return std::string_view("dhw").substr(kMaxSpatialRank - rank + axis, 1);
}

std::vector<Dimension> dimensions_of(const Geometry& geometry) {
  std::vector<Dimension> all{{"batch", &Geometry::batch}};
  const bool is_fc = geometry.op == Op::fully_connected;
  if (!is_fc) all.push_back({"groups", &Geometry::groups});
  all.push_back({"group_outputs", &Geometry::group_outputs});
  all.push_back({"group_inputs", &Geometry::group_inputs});
  for (int i = 0; i < geometry.rank; ++i) {
    const auto add = [&](std::string_view name, int64_t Axis::* part, int64_t least) {
      all.push_back(
          {fmt::format("{}_{}", name, axis_name(i, geometry.rank)), nullptr, part, i, least});
    };
    add("in", &Axis::size, 1);
    if (is_fc) continue;
    add("kernel", &Axis::kernel, 1);
    add("stride", &Axis::stride, 1);
    add("dilation", &Axis::dilation, 1);
    add("pad_begin", &Axis::pad_begin, 0);
    add("pad_end", &Axis::pad_end, 0);
    if (geometry.op == Op::conv_transpose) add("output_padding", &Axis::output_padding, 0);
  }
  return all;
}

void resize(Case& test, const Geometry& geometry, Keep keep) {
  const Geometry from = geometry_of(test);
  if (values_in(test, geometry) > std::max(kFreeGrowth, 32 * values_in(test, from))) return;
  for (Call& call : test.earlier_calls) {
    const Geometry earlier = geometry_of(test, call.input);
    resize_input(call.input, earlier, following(earlier, from, geometry), keep);
  }
  resize_input(test.input(), from, geometry, keep);

  const auto per_channel = [&](const auto& data, bool per_group) {
    return resample(data, {from.groups, per_group ? 1 : from.group_outputs},
                    {geometry.groups, per_group ? 1 : geometry.group_outputs}, keep);
  };
  Tensor& weights = test.weights;
  if (const int64_t block = weights.block; block > 0) {
    const Shape old{from.output_channels(), weights.blocks_per_channel()};
    const Shape now{geometry.output_channels(), (geometry.group_inputs + block - 1) / block};
    edit_parameters(weights, [&](const auto& list) { return resample(list, old, now, keep); });
  } else if (const Granularity kind = test.granularity(); kind != Granularity::tensor) {
    edit_parameters(
        weights, [&](const auto& list) { return per_channel(list, kind == Granularity::group); });
  }
  weights.data = resample(weights.data, weight_dimensions(from), weight_dimensions(geometry), keep);
  if (test.bias) test.bias->data = per_channel(test.bias->data, false);
  set_geometry(test, geometry);
  const Form::Padding padding = test.form.padding;
  const bool is_same = padding == Form::Padding::same_upper || padding == Form::Padding::same_lower;
  if (!is_same || test.op != Op::conv || !has_padding(from, padding) ||
      !has_equal_pads(from, geometry) || !geometry.is_valid())
    return;
  for (int i = 0; i < geometry.rank; ++i)
    pad_to_same(test.windows[i], geometry.axes[i].size, geometry.axes[i].kernel, padding);
}

void resize(Tensor& tensor, const Shape& shape, Keep keep) {
  if (!tensor.strides.empty()) {
    // Keeps the order of the axes in memory, and a gap wherever there was one.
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
  tensor.data = resample(tensor.data, tensor.shape, shape, keep, tensor.zero_point[0]);
  tensor.shape = shape;
}

void remove_axis(Case& test, int axis) { change_rank(test, axis, false); }
void insert_axis(Case& test, int axis) { change_rank(test, axis, true); }

void set_dtype(Tensor& tensor, DType type) {
  if (is_float(type) || is_float(tensor.dtype)) {
    std::vector<float> reals(tensor.data.size());
    for (size_t i = 0; i < reals.size(); ++i)
      reals[i] = static_cast<float>(std::clamp(
          (tensor.value(i) - tensor.zero_point[0]) * tensor.scale[0], -0x1p127, 0x1p127));
    if (!is_float(type)) {
      tensor = quantize_activations(tensor.shape, reals, type);
      return;
    }
    tensor = {.dtype = type, .shape = tensor.shape, .data = std::move(tensor.data)};
    for (size_t i = 0; i < reals.size(); ++i) tensor.set_value(i, reals[i]);
    return;
  }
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
    if (!is_quantized(type) && !test.is_concat()) {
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
  pick_parameters(test.weights, count, [&](int64_t i) {
    return test.parameter_index(i * test.output_channels() / count);
  });
  test.weights.block = 0;
  if (info_of(test.quantizer).scope == QuantizerInfo::Scope::block)
    test.quantizer = Quantizer::row_symmetric;
}

void set_block(Case& test, int64_t block) {
  Tensor& weights = test.weights;
  const int64_t depth = element_count(weights.shape) / test.output_channels();
  const int64_t blocks = (depth + block - 1) / block;
  pick_parameters(weights, test.output_channels() * blocks, [&](int64_t i) {
    return weights.parameter_at(i / blocks * depth + i % blocks * block);
  });
  weights.block = block;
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
  weights.scale_type = type;
  round_scales(weights);
}

void set_float_dtypes(Case& test, DType type) {
  const DType old = test.input().dtype;
  if (!is_float(old)) return;
  set_input_dtype(test, type);
  if (test.output.dtype == old) set_output_dtype(test, type);
  if (test.has_bias(old)) set_bias_dtype(test, type);
  if (test.weights.scale_type == old) set_scale_dtype(test.weights, type);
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

}  // namespace quantcheck
