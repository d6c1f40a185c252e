// This is the generator of mean, sum and softmax. Their kernels have code of their own for the last
// axis and for an image's two axes, and their sums overflow or lose precision on long rows.
#include <algorithm>

#include "generators/operators/weightless.h"
#include "generators/values/activations.h"

namespace quantcheck {
namespace {

using attributes::kAxes;

class ReductionGenerator final : public WeightlessGenerator {
 public:
  using WeightlessGenerator::WeightlessGenerator;

  int share(const Formats&) const override { return is_softmax() ? 16 : 11; }

  void add_edits(const Case& test, EditList& list) const override {
    WeightlessGenerator::add_edits(test, list);
    const Shape axes = axes_of(test);
    for (int64_t axis = std::ssize(test.input().shape); axis-- > 0;) {
      list.add(
          is_softmax() ? "axis" : "axes",
          is_softmax() ? std::to_string(axis) : to_string(Shape{axis}),
          [=, this](Case& t) { set_axes(t, {axis}); }, Edit::Simplifies::feature);
    }
    for (size_t i = 0; i < axes.size() && axes.size() > 2; ++i) {
      Shape fewer = axes;
      insert_or_erase(fewer, static_cast<int64_t>(i), false);
      list.add_unnamed(Edit::Simplifies::feature, [=, this](Case& t) { set_axes(t, fewer); });
    }
  }

 private:
  bool is_softmax() const { return op_ == Op::softmax; }
  Shape axes_of(const Case& test) const {
    return is_softmax() ? Shape{test.axis} : kAxes.list(test);
  }
  void set_axes(Case& test, const Shape& axes) const {
    if (!is_softmax()) return kAxes.set_list(test, axes);
    test.axis = axes.empty() ? 0 : axes.back();
  }

  void draw_shapes(Random& random, bool network_like, const CaseShape&, Case& test) const override {
    test.input().shape = draw_tensor_shape(random, network_like);
    const int64_t rank = std::ssize(test.input().shape);
    Shape axes;
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (random.chance(0.35)) axes.push_back(axis);
    }
    if (axes.empty() || random.chance(is_softmax() ? 0.6 : 0.2)) axes = {rank - 1};
    if (!is_softmax() && rank == 4 && random.chance(network_like ? 0.8 : 0.2))
      axes = random.chance(0.75) ? Shape{1, 2} : Shape{2, 3};
    set_axes(test, axes);
    if (!is_softmax()) return attributes::kKeepDims.set(test, random.between(0, 1));
    if (random.chance(0.25))
      attributes::kBeta.set_real(test, draw_scale(random, -4, 3, random.chance(0.5)));
  }

  void change_rank(Case& test, int64_t axis, bool inserts) const override {
    Shape axes = axes_of(test);
    if (!inserts) std::erase(axes, axis);
    for (int64_t& other : axes) other += other < axis ? 0 : (inserts ? 1 : -1);
    if (axes.empty()) return;
    set_axes(test, axes);
    WeightlessGenerator::change_rank(test, axis, inserts);
  }

  Interval result_range(const Case& test) const override {
    if (is_softmax()) return {0, 1};
    double count = 1;
    for (const int64_t axis : axes_of(test)) count *= static_cast<double>(test.input().shape[axis]);
    const Interval input = range_of(test.input());
    const double factor = op_ == Op::sum ? std::pow(count, 0.8) : 0.7;
    return {input.low * factor, input.high * factor};
  }

  double share_that_keeps() const override { return is_softmax() ? 0 : 0.35; }

  // With one style for the whole tensor, every long row would have the same mean, and its softmax
  // would be 0 everywhere. So a row may move as a whole, and may have a few peaks.
  void draw_values(Random& random, Case& test) const override {
    Tensor& input = test.input();
    draw_activations(random, input);
    if (input.data.empty() || random.chance(0.4)) return;
    const int32_t span = highest(input.dtype) - lowest(input.dtype);
    Shape kept = input.shape;
    for (const int64_t axis : axes_of(test)) kept[axis] = 1;
    std::vector<int32_t> shifts(element_count(kept));
    for (int32_t& shift : shifts) shift = static_cast<int32_t>(random.between(-span / 3, span / 3));
    shifts = resized(shifts, kept, input.shape, Keep::start);
    const double peaks =
        is_softmax() && random.chance(0.6) ? 3.0 / static_cast<double>(input.shape[test.axis]) : 0;
    for (size_t i = 0; i < input.data.size(); ++i) {
      const int64_t lift = peaks > 0 && random.chance(peaks) ? random.between(0, span) : 0;
      input.data[i] = saturate(input.dtype, input.data[i] + shifts[i] + lift);
    }
  }

  std::vector<Corner> own_corners() const override {
    const auto sets_row = [this](int64_t low, int64_t high) {
      return edits([=, this](Random& random, Case& test) {
        Shape& shape = test.input().shape;
        for (int64_t& extent : shape) extent = low > 1 ? std::min<int64_t>(extent, 2) : extent;
        for (const int64_t axis : axes_of(test)) shape[axis] = 1;
        shape[random.element(axes_of(test))] = random.between(low, high);
      });
    };
    const auto off_the_end = [this](Random& random, Case& test) {
      if (axes_of(test).back() + 1 == std::ssize(test.input().shape))
        change_rank(test, axes_of(test).back() + 1, true);
      test.input().shape.back() = random.between(2, 40);
    };
    return {{kEmptyBatch, "batch == 0", sets_extent(0, 0, 0)},
            {"last axis", "last_axis",
             edits([this](Random&, Case& t) { set_axes(t, {std::ssize(t.input().shape) - 1}); })},
            {"inner channels", "inner_size > 1", edits(off_the_end)},
            {"rows of one value", "reduced_size == 1", sets_row(1, 1)},
            // A sum of more than 256 codes does not fit 16 bits.
            {"long rows", "reduced_size > 256", sets_row(257, 1100)},
            {"very long rows", "reduced_size > 4096", sets_row(4097, 5200)},
            {"several rows", "outer_size > 1", edits([this](Random& random, Case& test) {
               if (axes_of(test).front() == 0) change_rank(test, 0, true);
               test.input().shape[0] = random.between(2, 5);
             })}};
  }
};

}  // namespace

const OperatorGenerator& mean_generator() { return generator_for<ReductionGenerator, Op::mean>(); }
const OperatorGenerator& sum_generator() { return generator_for<ReductionGenerator, Op::sum>(); }
const OperatorGenerator& softmax_generator() {
  return generator_for<ReductionGenerator, Op::softmax>();
}

}  // namespace quantcheck
