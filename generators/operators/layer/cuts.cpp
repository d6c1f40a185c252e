// These are the shrinker's passes that cut a layer's dimensions.
#include <algorithm>

#include "generators/operators/layer/parts.h"
#include "generators/operators/layer/resize.h"
#include "generators/operators/layer/shapes.h"
#include "generators/shrink/shrinker.h"

namespace quantcheck {
namespace {

bool attempt_geometry(Shrinker& shrinker, const std::function<void(Geometry&)>& change) {
  return shrinker.attempt_cut([&](Case& test, Keep keep) { change_geometry(test, keep, change); });
}

// Lowers the number that `read` gives, by calling `change` with the geometry and each smaller
// value.
template <class Read, class Change>
void lower(Shrinker& shrinker, int64_t least, const Read& read, const Change& change) {
  shrinker.lower([&](const Case& test) {
    Geometry geometry = geometry_of(test);
    const auto set = [&](Case& t, int64_t value, Keep keep) {
      change_geometry(t, keep, [&](Geometry& g) { change(g, value); });
    };
    return Variable{.value = read(geometry), .set = set, .least = least};
  });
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
    if (dimension.is_extent()) continue;
    lower(shrinker, dimension.least, read, [&](Geometry& g, int64_t v) {
      const Geometry before = g;
      dimension.in(g) = v;
      keep_output_sizes(before, g);
    });
  }
}

// Fast paths tie some dimensions together, so those can only be lowered together.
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

// A failure that needs a certain depth, or number of rows or channels, may not depend on which
// dimensions supply it.
void merge_dimensions(Shrinker& shrinker) {
  const auto clear_axes = [](Geometry& g) { g.axes = {}; };
  attempt_geometry(shrinker, [&](Geometry& g) {
    g.group_inputs = g.depth();
    g.batch = g.rows();
    clear_axes(g);
  });
  attempt_geometry(shrinker, [](Geometry& g) { g.group_outputs *= std::exchange(g.groups, 1); });
  for (int i = 0; i < geometry_of(shrinker.best()).rank; ++i) {
    attempt_geometry(shrinker, [&](Geometry& g) { g.axes[i] = {}; });
    attempt_geometry(shrinker, [&](Geometry& g) { g.axes[i].size *= std::exchange(g.batch, 1); });
    attempt_geometry(shrinker, [&](Geometry& g) {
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

void delete_blocks(Shrinker& shrinker) {
  if (shrinker.best().weights.block == 0) return;
  // Whole blocks are removed, so that the last block keeps its length.
  for (const int64_t blocks : smaller_integers(shrinker.best().weights.blocks_per_row(), 1)) {
    const Tensor& weights = shrinker.best().weights;
    const int64_t cut = (weights.blocks_per_row() - blocks) * weights.block;
    if (attempt_geometry(shrinker, [&](Geometry& g) { g.group_inputs -= cut; })) break;
  }
  if (shrinker.best().weights.encoding != Encoding::none) return;
  // The blocks get shorter, and each keeps its parameters.
  for (const int64_t block : smaller_integers(shrinker.best().weights.block, 1)) {
    const auto shorten = [&](Case& test) {
      const Tensor old = test.weights;
      Geometry geometry = geometry_of(test);
      const int64_t last = (geometry.group_inputs - 1) % old.block + 1;
      geometry.group_inputs = (old.blocks_per_row() - 1) * block +
                              (last == old.block ? block : std::clamp<int64_t>(block - 1, 1, last));
      resize(test, geometry);
      test.weights.block = block;
      std::tie(test.weights.scale, test.weights.zero_point, test.weights.offset) =
          std::tie(old.scale, old.zero_point, old.offset);
    };
    if (shrinker.attempt_reshaped(shorten)) break;
  }
}

void flatten_operator(Shrinker& shrinker) {
  for (int axis = geometry_of(shrinker.best()).rank; axis-- > 0;) {
    shrinker.attempt([&](Case& test) { remove_axis(test, axis); });
  }
  for (const Op op : {Op::fully_connected, Op::conv}) {
    if (op < shrinker.best().op) attempt_geometry(shrinker, [&](Geometry& g) { g.op = op; });
  }
}

}  // namespace

void cut_layer(Shrinker& shrinker) {
  delete_blocks(shrinker);
  lower_single_dimensions(shrinker);
  lower_tied_dimensions(shrinker);
  merge_dimensions(shrinker);
  shrink_earlier_inputs(shrinker);
  flatten_operator(shrinker);
}

void cut_layer_boldly(Shrinker& shrinker) {
  for (const auto extent :
       {&Geometry::batch, &Geometry::groups, &Geometry::group_outputs, &Geometry::group_inputs})
    attempt_geometry(shrinker, [&](Geometry& g) { g.*extent = 1; });
  for (int i = 0; i < geometry_of(shrinker.best()).rank; ++i)
    attempt_geometry(shrinker, [&](Geometry& g) { g.axes[i] = {}; });
  const auto reset = [&](auto... parts) {
    attempt_geometry(shrinker, [&](Geometry& g) {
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
  attempt_geometry(shrinker,
                   [](Geometry& g) { g.group_inputs = std::min<int64_t>(g.group_inputs, 4); });
  flatten_operator(shrinker);
  if (!is_static_8_bit(shrinker.best())) shrinker.simplify(Edit::Simplifies::parameter);
  shrinker.attempt_refitted([](Case& test) { set_output_dtype(test, DType::u8); });
  shrinker.attempt_refitted([](Case& test) { set_granularity(test, Granularity::tensor); });
  shrinker.attempt_refitted([](Case& test) { set_zero_point(test.weights, 0); });
  shrinker.attempt_refitted(
      [](Case& test) { for_each_input(test, [](Tensor& input) { set_zero_point(input, 0); }); });
}

}  // namespace quantcheck
