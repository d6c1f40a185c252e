// Shrink passes that remove features, dimensions and slices.
#include <algorithm>

#include "generators/edits.h"
#include "generators/operators/layer/shapes.h"
#include "generators/shrink/shrinker.h"

namespace quantcheck {
namespace {

// `change` gets the geometry and each smaller value for what `read` gives.
template <class Read, class Change>
void lower(Shrinker& shrinker, int64_t least, const Read& read, const Change& change) {
  for (bool progress = true; progress;) {
    Geometry geometry = geometry_of(shrinker.best());
    const int64_t now = read(geometry);
    progress = std::ranges::any_of(smaller_integers(now, least), [&](int64_t value) {
      // The small steps toward a threshold are most of the runs, and those of the largest cases.
      if (shrinker.is_brief() && now - value < now / 8) return false;
      return shrinker.attempt_geometry([&](Geometry& g) { change(g, value); });
    });
  }
}

void keep_output_sizes(const Geometry& before, Geometry& after) {
  for (int i = 0; i < after.rank; ++i) {
    after.axes[i].size = size_for_output(after.axes[i], after.op, before.output_size(i));
  }
}

void lower_single_dimensions(Shrinker& shrinker) {
  for (const Dimension& dimension : dimensions_of(geometry_of(shrinker.best()))) {
    const auto read = [&](Geometry& g) { return dimension.in(g); };
    lower(shrinker, dimension.least, read, [&](Geometry& g, int64_t v) { dimension.in(g) = v; });
    if (dimension.part == nullptr || dimension.part == &Axis::size) continue;
    lower(shrinker, dimension.least, read, [&](Geometry& g, int64_t v) {
      const Geometry before = g;
      dimension.in(g) = v;
      keep_output_sizes(before, g);
    });
  }
}

// Fast paths tie dimensions together, so that none of them can go down alone.
void lower_tied_dimensions(Shrinker& shrinker) {
  lower(
      shrinker, 1, [](Geometry& g) { return std::min(g.group_inputs, g.group_outputs); },
      [](Geometry& g, int64_t v) { g.group_inputs = g.group_outputs = v; });
  const int rank = geometry_of(shrinker.best()).rank;
  for (int first = 0; first < rank; ++first) {
    for (int last = first; last < rank; ++last) {
      const auto together = [&](int64_t Axis::* part, int64_t least, const auto& also) {
        lower(
            shrinker, least, [&](Geometry& g) { return g.axes[last].*part; },
            [&](Geometry& g, int64_t v) {
              for (int i = first; i <= last; ++i) {
                also(g.axes[i], g.axes[i].*part - v);
                g.axes[i].*part = v;
              }
            });
      };
      together(&Axis::kernel, 1, [](Axis& a, int64_t less) {
        a.pad_begin = std::max<int64_t>(a.pad_begin - less * a.dilation / 2, 0);
        a.pad_end = std::max<int64_t>(a.pad_end - (less * a.dilation + 1) / 2, 0);
      });
      together(&Axis::pad_begin, 0,
               [](Axis& a, int64_t less) { a.pad_end = std::max<int64_t>(a.pad_end - less, 0); });
      together(&Axis::stride, 1,
               [](Axis& a, int64_t less) { a.kernel = std::max<int64_t>(a.kernel - less, 1); });
      if (first == last) continue;
      for (int64_t Axis::* part : std::initializer_list<int64_t Axis::*>{
               &Axis::size, &Axis::kernel, &Axis::stride, &Axis::dilation}) {
        together(part, 1, [](Axis&, int64_t) {});
      }
    }
  }
}

// A failure that needs a depth, or a number of rows or channels, may not care where they come from.
void merge_dimensions(Shrinker& shrinker) {
  const auto clear_axes = [](Geometry& g) { g.axes = {}; };
  shrinker.attempt_geometry([&](Geometry& g) {
    g.group_inputs = g.depth();
    g.batch = g.rows();
    clear_axes(g);
  });
  shrinker.attempt_geometry([](Geometry& g) { g.group_outputs *= std::exchange(g.groups, 1); });
  for (int i = 0; i < geometry_of(shrinker.best()).rank; ++i) {
    shrinker.attempt_geometry([&](Geometry& g) { g.axes[i] = {}; });
    shrinker.attempt_geometry([&](Geometry& g) { g.axes[i].size *= std::exchange(g.batch, 1); });
    shrinker.attempt_geometry([&](Geometry& g) {
      const int64_t size = g.axes[i].size;
      g.axes[i] = {{}, size, 1};
    });
  }
}

void shrink_earlier_inputs(Shrinker& shrinker) {
  for (size_t call = 0; call < shrinker.best().earlier_calls.size(); ++call) {
    shrinker.attempt(
        [&](Case& test) { resize(test.earlier_calls[call].input, test.input().shape); });
    for (size_t axis = 0; axis + 1 < shrinker.best().input().shape.size(); ++axis) {
      Shape shape = shrinker.best().earlier_calls[call].input.shape;
      for (const int64_t extent : smaller_integers(shape[axis], 1)) {
        shape[axis] = extent;
        if (shrinker.attempt([&](Case& test) { resize(test.earlier_calls[call].input, shape); }))
          break;
      }
    }
  }
}

void cut_concat(Case& test, size_t axis, std::optional<size_t> only, int64_t extent, Keep keep) {
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    if (only && *only != i) continue;
    Shape shape = test.inputs[i].shape;
    shape[axis] = std::min(shape[axis], extent);
    resize(test.inputs[i], shape, keep);
  }
}

void lower_concat_extent(Shrinker& shrinker, size_t axis, std::optional<size_t> only) {
  for (bool progress = true; progress;) {
    const int64_t now = shrinker.best().inputs[only.value_or(0)].shape[axis];
    progress = std::ranges::any_of(smaller_integers(now, 1), [&](int64_t extent) {
      return shrinker.attempt_reshaped([&](Case& t) {
        cut_concat(t, axis, only, extent, Keep::start);
      }) || shrinker.attempt([&](Case& t) { cut_concat(t, axis, only, extent, Keep::end); });
    });
  }
}

void remove_concat_axis(Case& test, int64_t axis) {
  if (axis == test.axis) return;
  for (Tensor& input : test.inputs) {
    input.shape.erase(input.shape.begin() + axis);
    if (!input.strides.empty()) input.strides.erase(input.strides.begin() + axis);
  }
  if (axis < test.axis) --test.axis;
}

}  // namespace

void drop_features(Shrinker& shrinker) {
  shrinker.attempt([](Case&) {});  // Sets the tolerance to `steps`.
  // First, since other edits could lead a model's layer to faults outside the kernel's contract.
  shrinker.attempt([](Case& test) { test.form.version = 0; });
  shrinker.attempt([](Case& test) { test.form.op = {}; });
  shrinker.attempt([](Case& test) { test.form.padding = {}; });
  shrinker.attempt([](Case& test) { test.form.activation = {}; });
  shrinker.attempt([](Case& test) { test.earlier_calls.clear(); });
  for (size_t i = shrinker.best().earlier_calls.size(); i-- > 0;) {
    if (i >= shrinker.best().earlier_calls.size()) continue;
    if (shrinker.attempt([&](Case& test) { test = up_to_earlier_call(test, i); })) continue;
    shrinker.attempt([&](Case& test) {
      test.earlier_calls.erase(test.earlier_calls.begin() + static_cast<ptrdiff_t>(i));
    });
  }
  for (const int64_t threads : smaller_integers(shrinker.best().threads, 1)) {
    if (shrinker.attempt([&](Case& test) { test.threads = threads; })) break;
  }
  for (const auto gap : {&RowGaps::input, &RowGaps::output}) {
    for (const int64_t smaller : smaller_integers(shrinker.best().gaps.*gap, 0)) {
      if (shrinker.attempt([&](Case& test) { test.gaps.*gap = smaller; })) break;
    }
  }
  shrinker.attempt([](Case& test) { test.layout = Layout::nhwc; });
  shrinker.attempt([](Case& test) { for_each_output(test, [](Output& o) { o.min.reset(); }); });
  shrinker.attempt([](Case& test) { for_each_output(test, [](Output& o) { o.max.reset(); }); });
  shrinker.attempt_reshaped([](Case& test) { test.bias.reset(); });
}

void delete_slices(Shrinker& shrinker) {
  delete_blocks(shrinker);
  lower_single_dimensions(shrinker);
  lower_tied_dimensions(shrinker);
  merge_dimensions(shrinker);
  shrink_earlier_inputs(shrinker);
}

void flatten_operator(Shrinker& shrinker) {
  for (int axis = geometry_of(shrinker.best()).rank; axis-- > 0;) {
    shrinker.attempt([&](Case& test) { remove_axis(test, axis); });
  }
  for (const Op op : {Op::fully_connected, Op::conv}) {
    if (op < shrinker.best().op) shrinker.attempt_geometry([&](Geometry& g) { g.op = op; });
  }
}

void cut_whole_features(Shrinker& shrinker) {
  drop_features(shrinker);
  if (shrinker.best().is_concat()) return;
  for (const auto extent :
       {&Geometry::batch, &Geometry::groups, &Geometry::group_outputs, &Geometry::group_inputs})
    shrinker.attempt_geometry([&](Geometry& g) { g.*extent = 1; });
  for (int i = 0; i < geometry_of(shrinker.best()).rank; ++i)
    shrinker.attempt_geometry([&](Geometry& g) { g.axes[i] = {}; });
  const auto reset = [&](auto... parts) {
    shrinker.attempt_geometry([&](Geometry& g) {
      const Geometry before = g;
      for (Axis& axis : g.used_axes()) ((axis.*parts = Axis{}.*parts), ...);
      keep_output_sizes(before, g);
      for (int i = 0; i < g.rank; ++i)
        g.axes[i].size = std::min(g.axes[i].size, before.axes[i].size);
    });
  };
  reset(&Axis::dilation);
  reset(&Axis::output_padding);
  reset(&Axis::stride);
  reset(&Axis::pad_begin, &Axis::pad_end);
  reset(&Axis::kernel);
  shrinker.attempt_geometry(
      [](Geometry& g) { g.group_inputs = std::min<int64_t>(g.group_inputs, 4); });
  flatten_operator(shrinker);
  simplify_format(shrinker);
  shrinker.attempt_refitted([](Case& test) { set_output_dtype(test, DType::u8); });
  shrinker.attempt_refitted([](Case& test) { set_granularity(test, Granularity::tensor); });
  shrinker.attempt_refitted([](Case& test) { set_zero_point(test.weights, 0); });
  shrinker.attempt_refitted(
      [](Case& test) { for_each_input(test, [](Tensor& input) { set_zero_point(input, 0); }); });
}

void delete_concat_slices(Shrinker& shrinker) {
  for (size_t i = shrinker.best().inputs.size(); i-- > 0;) {
    shrinker.attempt([&](Case& test) { test.inputs[i].strides.clear(); });
    shrinker.attempt_reshaped(
        [&](Case& test) { test.inputs.erase(test.inputs.begin() + static_cast<ptrdiff_t>(i)); });
  }
  for (size_t axis = shrinker.best().input().shape.size(); axis-- > 0;) {
    lower_concat_extent(shrinker, axis, std::nullopt);
    shrinker.attempt([&](Case& test) { remove_concat_axis(test, static_cast<int64_t>(axis)); });
  }
  for (size_t i = 0; i < shrinker.best().inputs.size(); ++i) {
    lower_concat_extent(shrinker, shrinker.best().axis, i);
  }
}

}  // namespace quantcheck
