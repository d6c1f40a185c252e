#include "generators/operators/layer/resize.h"

#include <algorithm>

#include "generators/operators/layer/shapes.h"
#include "oracle/formats/encoding.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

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
  input.data = resized(input.data, input_dimensions(from), input_dimensions(to), keep, one);
  set_shape(input, to.input_shape(), keep);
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

// Counts the values that the inputs of every call and the weights would have with this geometry. An
// empty batch counts as one item.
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

void change_rank(Case& test, int axis, bool insert) {
  const auto edit = [&](auto& list, int position, auto value) {
    if (insert) {
      list.insert(list.begin() + position, value);
    } else {
      list.erase(list.begin() + position);
    }
  };
  for_each_input(test, [&](Tensor& input) { edit(input.shape, axis + 1, 1); });
  if (test.op == Op::fully_connected) return;
  edit(test.weights.shape, axis + 1, 1);
  edit(test.windows, axis, Window{});
}

}  // namespace

void resize(Case& test, Geometry geometry, Keep keep) {
  const int64_t unit = depth_unit(test.input().encoding, test.weights.encoding);
  geometry.group_inputs = (geometry.group_inputs + unit - 1) / unit * unit;
  const Geometry from = geometry_of(test);
  if (values_in(test, geometry) > most_values_after_edit(values_in(test, from))) return;
  for (Call& call : test.earlier_calls) {
    const Geometry earlier = geometry_of(test, call.input);
    resize_input(call.input, earlier, following(earlier, from, geometry), keep);
  }
  resize_input(test.input(), from, geometry, keep);

  const auto per_channel = [&](const auto& data, bool per_group) {
    return resized(data, {from.groups, per_group ? 1 : from.group_outputs},
                   {geometry.groups, per_group ? 1 : geometry.group_outputs}, keep);
  };
  Tensor& weights = test.weights;
  if (weights.block > 0) {
    set_shape(weights, {geometry.output_channels(), geometry.group_inputs}, keep);
  } else if (const Granularity kind = test.granularity(); kind != Granularity::tensor) {
    edit_parameters(
        weights, [&](const auto& list) { return per_channel(list, kind == Granularity::group); });
  }
  weights.data = resized(weights.data, weight_dimensions(from), weight_dimensions(geometry), keep);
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

void change_geometry(Case& test, Keep keep, const std::function<void(Geometry&)>& change) {
  Geometry geometry = geometry_of(test);
  change(geometry);
  if (!geometry.is_valid()) fix_geometry(geometry);
  resize(test, geometry, keep);
}

void remove_axis(Case& test, int axis) { change_rank(test, axis, false); }
void insert_axis(Case& test, int axis) { change_rank(test, axis, true); }

std::vector<Dimension> dimensions_of(const Geometry& geometry) {
  const bool is_fc = geometry.op == Op::fully_connected;
  std::vector<Dimension> all{{is_fc && geometry.rank == 0 ? "rows" : "batch", &Geometry::batch}};
  if (!is_fc) all.push_back({"groups", &Geometry::groups});
  all.push_back({is_fc ? "output_channels" : "group_outputs", &Geometry::group_outputs});
  all.push_back({is_fc ? "depth" : "group_inputs", &Geometry::group_inputs});
  for (int i = 0; i < geometry.rank; ++i) {
    const auto add = [&](std::string_view name, int64_t Axis::* part, int64_t least) {
      all.push_back({name_on_axis(name, i, geometry.rank), nullptr, part, i, least});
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

}  // namespace quantcheck
