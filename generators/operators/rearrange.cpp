// This is the generator of reshape, transpose, slice and gather. Their kernels join axes that stay
// together, transpose in tiles, and copy whole rows where they can.
#include <algorithm>
#include <numeric>

#include "generators/operators/weightless.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

using attributes::kGatherAxis;
using attributes::kIndices;
using attributes::kNewShape;
using attributes::kPermutation;
using attributes::kStarts;
using attributes::kSteps;

void edit_list(Case& test, const Attribute& attribute, const std::function<void(Shape&)>& edit) {
  Shape values = attribute.list(test);
  if (!values.empty()) edit(values);
  attribute.set_list(test, std::move(values));
}

// Makes the attributes fit the input's extents, and changes them as little as it can.
void fit_movement(Case& test) {
  const Shape& shape = test.input().shape;
  edit_list(test, kIndices, [&](Shape& indices) {
    for (int64_t& index : indices) index %= std::max<int64_t>(shape[kGatherAxis.get(test)], 1);
  });
  Shape sizes = kNewShape.list(test);
  if (movement_of(test) == Movement::reshape) {
    // Each later extent keeps what it can of its factors, and the first takes the rest.
    int64_t rest = element_count(shape);
    for (size_t i = sizes.size(); i-- > 1;) rest /= sizes[i] = std::gcd(sizes[i], rest);
    sizes[0] = rest;
  }
  edit_list(test, kStarts, [&](Shape& starts) {
    for (size_t i = 0; i < shape.size(); ++i) {
      const int64_t step = kSteps.list(test)[i];
      starts[i] = std::max<int64_t>(std::min(starts[i], shape[i] - 1), 0);
      const int64_t room = (step > 0 ? shape[i] - 1 - starts[i] : starts[i]) / std::abs(step) + 1;
      sizes[i] = shape[i] == 0 ? 0 : std::clamp<int64_t>(sizes[i], 1, room);
    }
  });
  kNewShape.set_list(test, std::move(sizes));
}

void draw_movement(Random& random, Movement movement, Case& test) {
  const Shape& shape = test.input().shape;
  test.own_attributes.clear();
  set_choice(test, attributes::kMovement, movement);
  Shape list(shape.size());
  if (movement == Movement::reshape) {
    list.resize(random.between(1, kMaxRank));
    for (int64_t& extent : list)
      extent = std::max<int64_t>(random.element(shape), 1) * random.between(1, 2);
    kNewShape.set_list(test, list);
  } else if (movement == Movement::transpose) {
    std::iota(list.begin(), list.end(), 0);
    for (size_t i = list.size(); i > 1; --i) std::swap(list[i - 1], list[random.below(i)]);
    kPermutation.set_list(test, list);
  } else if (movement == Movement::gather) {
    kGatherAxis.set(test, random.between(0, std::ssize(shape) - 1));
    list.resize(random.between(1, random.pick({3, 8, 40})));
    for (int64_t& index : list) index = random.between(0, 1 << 20);
    kIndices.set_list(test, list);
  } else {
    Shape starts;
    Shape steps;
    const bool has_steps = random.chance(0.5);
    for (size_t i = 0; i < shape.size(); ++i) {
      const int64_t last = std::max<int64_t>(shape[i] - 1, 0);
      steps.push_back(has_steps ? random.pick({1, 1, 1, 2, 3, -1, -2}) : 1);
      const int64_t skipped = random.chance(0.5) ? 0 : random.between(0, last);
      starts.push_back(steps.back() > 0 ? skipped : last - skipped);
      list[i] = random.chance(0.6) ? shape[i] : random.between(1, last + 1);
    }
    kStarts.set_list(test, starts);
    kSteps.set_list(test, steps);
    kNewShape.set_list(test, list);
  }
  fit_movement(test);
}

class RearrangeGenerator final : public WeightlessGenerator {
 public:
  using WeightlessGenerator::WeightlessGenerator;

  int share(const Formats&) const override { return 16; }

  std::vector<Variable> dimensions(const Case& test) const override {
    std::vector<Variable> all = WeightlessGenerator::dimensions(test);
    const auto add_entries = [&](const Attribute& list, int64_t least) {
      for (size_t i = 0; i < list.count(test); ++i) {
        const auto set = [&list, i](Case& t, int64_t value, Keep) {
          edit_list(t, list,
                    [&](Shape& all_values) { all_values[i] = all_values[i] < 0 ? -value : value; });
          fit_movement(t);
        };
        all.push_back(
            {fmt::format("{}[{}]", list.key, i), std::abs(list.get(test, i)), set, least, false});
      }
    };
    if (movement_of(test) == Movement::slice) {
      add_entries(kStarts, 0);
      add_entries(kSteps, 1);
      add_entries(kNewShape, 1);
    } else if (movement_of(test) == Movement::gather) {
      const auto set = [](Case& t, int64_t count, Keep keep) {
        edit_list(t, kIndices, [&](Shape& indices) {
          const std::vector<int32_t> kept =
              resized(std::vector<int32_t>(indices.begin(), indices.end()), {std::ssize(indices)},
                      {std::min(count, kMaxAttribute)}, keep);
          indices.assign(kept.begin(), kept.end());
        });
      };
      all.push_back({"number of indices", std::ssize(kIndices.list(test)), set});
    }
    return all;
  }

  void add_edits(const Case& test, EditList& list) const override {
    constexpr auto kFeature = Edit::Simplifies::feature;
    WeightlessGenerator::add_edits(test, list);
    list.add(
        "movement", "reshape",
        [](Case& t) {
          t.own_attributes.clear();
          kNewShape.set_list(t, {element_count(t.input().shape)});
        },
        kFeature);
    if (movement_of(test) != Movement::slice) return;
    list.add(
        "min_step", 1,
        [](Case& t) {
          edit_list(t, kSteps, [](Shape& steps) { std::ranges::fill(steps, 1); });
          fit_movement(t);
        },
        kFeature);
  }

 private:
  void draw_shapes(Random& random, bool network_like, const CaseShape&, Case& test) const override {
    using enum Movement;
    test.input().shape = draw_tensor_shape(random, network_like);
    draw_movement(random, random.pick({reshape, transpose, transpose, slice, slice, gather}), test);
  }

  // A slice that takes a whole axis goes on doing so.
  void set_extent(Case& test, size_t axis, int64_t extent, Keep keep) const override {
    const int64_t old = test.input().shape[axis];
    WeightlessGenerator::set_extent(test, axis, extent, keep);
    if (movement_of(test) == Movement::slice && kNewShape.list(test)[axis] == old)
      edit_list(test, kNewShape, [&](Shape& sizes) { sizes[axis] = extent; });
    fit_movement(test);
  }

  void change_rank(Case& test, int64_t axis, bool inserts) const override {
    const int64_t shift = inserts ? 1 : -1;
    if (movement_of(test) == Movement::gather) {
      const int64_t own = kGatherAxis.get(test);
      if (!inserts && own == axis) return;
      kGatherAxis.set(test, own < axis ? own : own + shift);
    }
    WeightlessGenerator::change_rank(test, axis, inserts);
    edit_list(test, kPermutation, [&](Shape& order) {
      if (!inserts) std::erase(order, axis);
      for (int64_t& other : order) other += other < axis ? 0 : shift;
      if (inserts) order.insert(order.begin() + axis, axis);
    });
    if (movement_of(test) != Movement::slice) return;
    for (const Attribute* list : {&kStarts, &kSteps, &kNewShape})
      edit_list(test, *list, [&](Shape& values) {
        insert_or_erase(values, axis, inserts, list == &kStarts ? 0 : 1);
      });
  }

  double share_that_keeps() const override { return 0.9; }

  std::vector<Corner> own_corners() const override {
    const auto moves = [](Movement movement) {
      return edits([=](Random& random, Case& test) { draw_movement(random, movement, test); });
    };
    const auto reverses = [](Random& random, Case& test) {
      draw_movement(random, Movement::slice, test);
      const size_t axis = random.below(test.input().shape.size());
      edit_list(test, kSteps, [&](Shape& steps) { steps[axis] = -random.between(1, 2); });
      edit_list(test, kStarts, [&](Shape& starts) { starts[axis] = kMaxElements; });
      edit_list(test, kNewShape, [&](Shape& sizes) { sizes[axis] = kMaxElements; });
      fit_movement(test);
    };
    const auto fills_tiles = [this](Random& random, Case& test) {
      while (test.input().shape.size() < 2) change_rank(test, 0, true);
      for (size_t axis = 0; axis < test.input().shape.size(); ++axis) {
        const bool is_inner = axis + 2 >= test.input().shape.size();
        set_extent(test, axis, is_inner ? random.between(17, 70) : random.between(1, 2),
                   Keep::start);
      }
    };
    return {{kEmptyBatch, "batch == 0", sets_extent(0, 0, 0)},
            {"reshape", "movement == reshape", moves(Movement::reshape)},
            {"transpose", "movement == transpose", moves(Movement::transpose)},
            {"slice", "movement == slice", moves(Movement::slice)},
            {"gather", "movement == gather", moves(Movement::gather)},
            {"backward", "min_step < 0", edits(reverses)},
            {"several tiles", "input_channels > 16 and input_row_bytes > 288", edits(fills_tiles)}};
  }
};

}  // namespace

const OperatorGenerator& rearrange_generator() {
  return generator_for<RearrangeGenerator, Op::rearrange>();
}

}  // namespace quantcheck
