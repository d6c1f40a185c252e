// This is the generator of resize. Its bugs lie in the coordinates: at the borders, in images of
// one pixel, and at factors that are not whole numbers.
#include <algorithm>

#include "generators/operators/weightless.h"

namespace quantcheck {
namespace {

using attributes::kSizes;

void draw_resize_modes(Random& random, Case& test) {
  const bool is_linear = random.chance(0.55);
  const auto coordinates = static_cast<Coordinates>(random.between(0, 2));
  // These are the pairs that TFLite, PyTorch and oneDNN have.
  NearestMode mode =
      coordinates == Coordinates::asymmetric ? NearestMode::floor : NearestMode::round_prefer_ceil;
  if (random.chance(0.3)) mode = static_cast<NearestMode>(random.between(0, 3));
  set_choice(test, attributes::kInterpolation,
             is_linear ? Interpolation::linear : Interpolation::nearest);
  set_choice(test, attributes::kCoordinates, coordinates);
  set_choice(test, attributes::kNearestMode, is_linear ? NearestMode{} : mode);
}

class ResizeGenerator final : public WeightlessGenerator {
 public:
  using WeightlessGenerator::WeightlessGenerator;

  int share(const Formats&) const override { return 16; }
  int draw_rank(Random& random) const override { return random.pick({1, 2, 2, 2, 2, 2, 3}); }

  std::vector<Variable> dimensions(const Case& test) const override {
    std::vector<Variable> all = WeightlessGenerator::dimensions(test);  // The channels come first.
    const int rank = static_cast<int>(test.windows.size());
    all.front().name = "input_channels";
    all.back().name = "batch";
    for (int i = 0; i < rank; ++i) {
      all[rank - i].name = name_on_axis("in", i, rank);
      all.push_back(
          {name_on_axis("out", i, rank), kSizes.get(test, i),
           [=](Case& t, int64_t size, Keep) { kSizes.set(t, std::min(size, kSizes.most), i); }});
    }
    return all;
  }

  void add_edits(const Case& test, EditList& list) const override {
    const int64_t rank = std::ssize(test.windows);
    for (int64_t i = 0; i < rank && rank > 1; ++i) {
      if (test.input().shape[i + 1] == 1)
        list.add(
            "rank", rank - 1, [=, this](Case& t) { change_rank(t, i + 1, false); },
            Edit::Simplifies::feature);
    }
    if (rank < kMaxSpatialRank)
      list.add("rank", rank + 1, [this](Case& t) { change_rank(t, 1, true); });
    list.add("interpolation", "linear", [](Case& t) {
      set_choice(t, attributes::kInterpolation, Interpolation::linear);
      set_choice(t, attributes::kNearestMode, NearestMode{});
    });
  }

  void mutate_options(Random& random, const Formats& formats, CaseShape& shape) const override {
    if (random.chance(0.7)) return WeightlessGenerator::mutate_options(random, formats, shape);
    shape.edit_sample([&](Case& test) { draw_resize_modes(random, test); });
  }

 private:
  void draw_shapes(Random& random, bool network_like, const CaseShape& shape,
                   Case& test) const override {
    Shape& input = test.input().shape = {random.pick({1, 1, 2, 3})};
    test.windows.resize(shape.geometry.rank);
    const int64_t factor = random.pick({2, 2, 2, 3, 4, 8});
    for (int i = 0; i < shape.geometry.rank; ++i) {
      const int64_t size = input.emplace_back(random.between(1, random.pick({3, 8, 8, 20})));
      kSizes.set(test,
                 network_like ? size * factor
                              : random.pick({random.between(1, 3 * size), random.between(1, 24),
                                             2 * size - 1, (size + 1) / 2, size}),
                 i);
    }
    input.push_back(random.chance(0.5) ? random.between(1, 4) : draw_edge_extent(random, 64));
    draw_resize_modes(random, test);
  }

  void change_rank(Case& test, int64_t axis, bool inserts) const override {
    Shape sizes = output_shape(test);
    insert_or_erase(sizes, axis, inserts);
    WeightlessGenerator::change_rank(test, axis, inserts);
    test.windows.resize(sizes.size() - 2);
    for (size_t i = 0; i < kMaxSpatialRank; ++i)
      kSizes.set(test, i < test.windows.size() ? sizes[i + 1] : 1, i);
  }

  double share_that_keeps() const override { return 0.75; }

  std::vector<Corner> own_corners() const override {
    const auto doubles = [](Random&, Case& test) {
      for (size_t i = 0; i < test.windows.size(); ++i)
        kSizes.set(test, 2 * test.input().shape[i + 1], i);
    };
    const auto by_a_fraction = [](Random& random, Case& test) {
      const int64_t size = *(test.input().shape.end() - 2) = random.between(3, 12);
      kSizes.set(test, size * random.between(1, 3) + random.pick({-1, 1}), test.windows.size() - 1);
    };
    return {
        {kEmptyBatch, "batch == 0", sets("batch", 0, 0)},
        {"one input pixel", "in_w == 1", sets("in_w", 1, 1)},
        {"one output pixel", "out_w == 1", sets("out_w", 1, 1)},
        {"doubling", "out_w == 2 * in_w", edits(doubles)},
        {"shrinking", "shrinks", sets("in_w", 25, 60)},
        {"fractional factor", "fractional_factor", edits(by_a_fraction)},
        // A fixed-point step drifts further with each output.
        {"long rows", "out_w > 128", sets("out_w", 129, 700)},
        {"several vectors of channels", "input_channels > 32", sets("input_channels", 33, 130)}};
  }
};

}  // namespace

const OperatorGenerator& resize_generator() { return generator_for<ResizeGenerator, Op::resize>(); }

}  // namespace quantcheck
