// This is the generator of both pools. A pool has the windows of a depthwise conv, so it borrows
// the layers' geometries. Its bugs lie in the divisor at the borders, and in sums over large
// windows.
#include <algorithm>

#include "generators/operators/layer/resize.h"
#include "generators/operators/layer/shapes.h"
#include "generators/operators/weightless.h"
#include "generators/shrink/shrinker.h"
#include "oracle/operators/form.h"

namespace quantcheck {
namespace {

using attributes::kCeilMode;
using attributes::kCountIncludePad;
using attributes::kDivisorOverride;

// Gives the case this geometry, once the pads and the image let every window hold a pixel. A change
// of rank keeps the data as it lies, so it may add or remove only an axis of size 1.
void set_pool_geometry(Case& test, Geometry g, Keep keep) {
  const bool keeps_rank = g.rank == std::ssize(test.windows);
  for (Axis& a : g.used_axes()) {
    a.pad_begin = std::min(a.pad_begin, a.kernel_span() - 1);
    a.pad_end = std::min(a.pad_end, a.kernel_span() - 1);
    a.size = std::max({a.size, size_for_output(a, g.op, 1), a.pad_begin > 0 ? a.dilation : 1});
  }
  const auto values = static_cast<double>(test.input().data.size());
  if (values > 0 &&
      static_cast<double>(element_count(g.input_shape())) > most_values_after_edit(values))
    return;
  test.windows.assign(g.used_axes().begin(), g.used_axes().end());
  for (int i = 0; i < kMaxSpatialRank; ++i)
    attributes::kKernelShape.set(test, i < g.rank ? g.axes[i].kernel : 1, i);
  if (keeps_rank) resize(test.input(), g.input_shape(), keep);
  test.input().shape = g.input_shape();
}

void change_pool(Case& test, Keep keep, const std::function<void(Geometry&)>& change) {
  Geometry geometry = geometry_of(test);
  change(geometry);
  set_pool_geometry(test, geometry, keep);
}

void make_global(Case& test) {
  change_pool(test, Keep::start, [](Geometry& g) {
    for (Axis& a : g.used_axes()) a = {{}, a.size, a.size};
  });
}

// Networks halve an image, smooth it as Inception does, or average all of it.
void draw_network_windows(Random& random, Geometry& g) {
  const auto [kernel, stride, pad] = random.pick<std::array<int64_t, 3>>(
      {{2, 2, 0}, {2, 2, 0}, {3, 2, 0}, {3, 2, 1}, {3, 1, 1}, {5, 3, 0}, {0, 1, 0}, {0, 1, 0}});
  for (Axis& a : g.used_axes()) a = {{stride, 1, pad, pad}, a.size, kernel > 0 ? kernel : a.size};
}

// The push changes one axis.
Corner::Push on_an_axis(void (*change)(Random&, Axis&), const Attribute* flag = nullptr) {
  return edits([=](Random& random, Case& test) {
    change_pool(test, Keep::start,
                [&](Geometry& g) { change(random, g.axes[random.below(g.rank)]); });
    if (flag != nullptr) flag->set(test, 1);
  });
}

void pad_window(Random& random, Axis& a) {
  a.kernel = std::max<int64_t>(a.kernel, 2);
  a.pad_begin = random.between(0, a.kernel_span() - 1);
  a.pad_end = random.between(a.pad_begin == 0 ? 1 : 0, a.kernel_span() - 1);
}

std::vector<Corner> list_pool_corners(Op op) {
  const auto leave_a_rest = [](Random& random, Axis& a) {
    a.kernel = std::max<int64_t>(a.kernel, 2);
    a.stride = random.between(2, a.kernel_span());
    a.size = size_for_output(a, Op::conv, random.between(1, 4)) + random.between(1, a.stride - 1);
  };
  std::vector<Corner> all{
      {kEmptyBatch, "batch == 0", sets("batch", 0, 0)},
      {"global", "output_pixels == 1 and taps == input_pixels",
       edits([](Random&, Case& test) { make_global(test); })},
      {"padding", "max_pad > 0", on_an_axis(pad_window)},
      {"window over the padded image", "window_overhangs", on_an_axis(leave_a_rest, &kCeilMode)},
      {"dilated", "max_dilation > 1", sets("dilation_w", 2, 4)},
      // A sum of more than 256 codes does not fit 16 bits.
      {"large window", "taps > 256",
       on_an_axis([](Random& random, Axis& a) { a = {{}, 1, random.between(257, 600)}; })},
      {"one channel", "input_channels == 1", sets("input_channels", 1, 1)},
      {"several vectors of channels", "input_channels > 32", sets("input_channels", 33, 130)},
      {"one pixel", "input_pixels == 1", edits([](Random&, Case& test) {
         change_pool(test, Keep::start, [](Geometry& g) {
           for (Axis& a : g.used_axes())
             a = {{a.stride, 1, a.kernel / 2, (a.kernel - 1) / 2}, 1, a.kernel};
         });
       })},
  };
  if (op == Op::average_pool)
    all.emplace_back("padding that counts", "max_pad > 0 and count_include_pad",
                     on_an_axis(pad_window, &kCountIncludePad));
  return all;
}

class PoolGenerator final : public WeightlessGenerator {
 public:
  using WeightlessGenerator::WeightlessGenerator;

  int share(const Formats&) const override { return 20; }

  std::vector<Variable> dimensions(const Case& test) const override {
    Geometry geometry = geometry_of(test);
    std::vector<Variable> all;
    for (Dimension d : dimensions_of(geometry)) {
      if (d.whole == &Geometry::groups || d.whole == &Geometry::group_outputs) continue;
      if (d.whole == &Geometry::group_inputs) d.name = "input_channels";
      const auto set = [d](Case& t, int64_t value, Keep keep) {
        change_pool(t, keep, [&](Geometry& g) { d.in(g) = value; });
      };
      all.push_back({d.name, d.in(geometry), set, d.least, d.is_extent()});
    }
    return all;
  }

  int draw_rank(Random& random) const override { return random.pick({1, 2, 2, 2, 2, 3}); }
  bool has_code_for_each_rank() const override { return true; }

  // A smaller window or stride gives more outputs, unless the image shrinks along with it. The
  // pixels after the last whole window stay as far as they can, because `ceil_mode` uses them.
  void cut(Shrinker& shrinker) const override {
    for (const Dimension& d : dimensions_of(geometry_of(shrinker.best()))) {
      if (d.is_extent()) continue;
      const auto set = [&](Case& test, int64_t value, Keep keep) {
        change_pool(test, keep, [&](Geometry& g) {
          Axis& axis = g.axes[d.axis];
          const int64_t outputs = g.output_size(d.axis);
          const int64_t rest =
              std::max<int64_t>(axis.size - size_for_output(axis, g.op, outputs), 0);
          d.in(g) = value;
          axis.size = size_for_output(axis, g.op, outputs) + std::min(rest, axis.stride - 1);
        });
      };
      shrinker.lower([&](const Case& test) {
        Geometry geometry = geometry_of(test);
        return Variable{.value = d.in(geometry), .set = set, .least = d.least};
      });
    }
    OperatorGenerator::cut(shrinker);
  }

  // Only a global pool has a window that grows with the image, past what a narrow sum holds.
  bool grow_past_limit(Random& random, CaseShape& shape) const override {
    if (!OperatorGenerator::grow_past_limit(random, shape)) return false;
    if (random.chance(0.3)) shape.edit_sample(make_global);
    return true;
  }

  void add_edits(const Case& test, EditList& list) const override {
    const Geometry now = geometry_of(test);
    for (int i = 0; i < now.rank && now.rank > 1; ++i) {
      if (now.axes[i].size > 1) continue;
      const auto remove = [=](Geometry& g) {
        std::shift_left(g.axes.begin() + i, g.axes.end(), 1);
        --g.rank;
      };
      list.add(
          "rank", now.rank - 1, [=](Case& t) { change_pool(t, Keep::start, remove); },
          Edit::Simplifies::feature);
    }
    if (now.rank == kMaxSpatialRank) return;
    list.add("rank", now.rank + 1,
             [](Case& t) { change_pool(t, Keep::start, [](Geometry& g) { ++g.rank; }); });
  }

 private:
  void draw_shapes(Random& random, bool network_like, const CaseShape& shape,
                   Case& test) const override {
    Geometry g =
        (network_like ? draw_network_layer : draw_geometry)(random, Op::conv, shape.geometry.rank);
    g.group_inputs *= std::exchange(g.groups, 1);
    if (network_like) draw_network_windows(random, g);
    // Few libraries dilate a pool, and TFLite has only SAME and VALID padding.
    const bool is_plain = random.chance(0.5);
    const bool is_same = random.chance(0.25);
    for (Axis& axis : g.used_axes()) {
      if (is_plain) axis.dilation = 1;
      if (is_same) pad_to_same(axis, axis.size, axis.kernel);
    }
    set_pool_geometry(test, g, Keep::start);
    kCeilMode.set(test, random.chance(0.3) ? 1 : 0);
    if (op_ != Op::average_pool) return;
    kCountIncludePad.set(test, random.chance(0.4) ? 1 : 0);
    if (random.chance(0.08))
      kDivisorOverride.set(test, random.between(1, std::min<int64_t>(2 * g.taps(), 1000)));
  }

  // Most pools keep their input's parameters, as TFLite requires.
  double share_that_keeps() const override { return op_ == Op::max_pool ? 0.8 : 0.5; }
  std::vector<Corner> own_corners() const override { return list_pool_corners(op_); }
};

}  // namespace

const OperatorGenerator& average_pool_generator() {
  return generator_for<PoolGenerator, Op::average_pool>();
}
const OperatorGenerator& max_pool_generator() {
  return generator_for<PoolGenerator, Op::max_pool>();
}

}  // namespace quantcheck
