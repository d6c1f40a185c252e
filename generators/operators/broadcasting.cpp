#include "generators/operators/broadcasting.h"

#include <algorithm>

#include "oracle/validate.h"

namespace quantcheck {
namespace {

// Sets the extent of the axis that is `back` from the end, where the last axis is 1.
void set_from_end(Tensor& input, size_t back, int64_t extent, Keep keep = Keep::start) {
  Shape shape = input.shape;
  shape[shape.size() - back] = extent;
  resize(input, shape, keep);
}

// An input that lacks the axis repeats along it.
int64_t extent_from_end(const Tensor& input, size_t back) {
  return back <= input.shape.size() ? input.shape[input.shape.size() - back] : 1;
}

}  // namespace

void BroadcastingGenerator::draw_broadcast(Random& random, Case& test) const {
  const size_t rank = test.input().shape.size();
  if (rank == own_axes_) return;
  // Networks add a vector of channels, scale by a scalar, or gate each image's channels.
  enum class Style : uint8_t { scalar, channels, gate, one_axis, any_axes, each_input };
  const Style style = random.pick({Style::scalar, Style::channels, Style::gate, Style::one_axis,
                                   Style::any_axes, Style::each_input, Style::each_input});
  const size_t chosen = random.between(1, static_cast<int64_t>(rank - own_axes_)) + own_axes_;
  const size_t side = random.chance(0.7) ? 1 : 0;
  for (size_t back = own_axes_ + 1; back <= rank; ++back) {
    const bool is_inner = back == own_axes_ + 1;
    const bool repeats[] = {true,           !is_inner,          !is_inner && back < rank,
                            back == chosen, random.chance(0.5), random.chance(0.8)};
    if (repeats[static_cast<size_t>(style)])
      set_from_end(test.inputs[style == Style::each_input ? random.below(2) : side], back, 1);
  }
  Shape& shape = test.inputs[side].shape;
  const double drops = random.pick({0.0, 0.7, 1.0});
  while (shape.size() > std::max<size_t>(own_axes_, 1) && shape[0] == 1 && random.chance(drops))
    shape.erase(shape.begin());
}

void BroadcastingGenerator::undo_broadcast(Case& test) const {
  const Shape output = output_shape(test);
  for (Tensor& input : test.inputs) {
    input.shape.insert(input.shape.begin(), output.size() - input.shape.size(), 1);
    Shape shape = input.shape;
    std::copy(output.begin(), output.end() - static_cast<ptrdiff_t>(own_axes_), shape.begin());
    resize(input, shape);
  }
}

void BroadcastingGenerator::set_extent(Case& test, size_t axis, int64_t extent, Keep keep) const {
  const Shape output = output_shape(test);
  const size_t back = output.size() - axis;
  for (Tensor& input : test.inputs) {
    if (back <= input.shape.size() && extent_from_end(input, back) == output[axis])
      set_from_end(input, back, extent, keep);
  }
}

std::vector<Variable> BroadcastingGenerator::dimensions(const Case& test) const {
  const Shape output = output_shape(test);
  std::vector<Variable> all;
  for (size_t axis = output.size() - own_axes_; axis-- > 0;) {
    all.push_back(
        {"dimension " + std::to_string(axis), output[axis],
         [=, this](Case& t, int64_t value, Keep keep) { set_extent(t, axis, value, keep); }});
  }
  return all;
}

void BroadcastingGenerator::add_edits(const Case& test, EditList& list) const {
  constexpr auto kFeature = Edit::Simplifies::feature;
  const Shape output = output_shape(test);
  const size_t rank = output.size();
  list.add("broadcast", "none", [this](Case& t) { undo_broadcast(t); });
  for (size_t back = own_axes_ + 1; back <= rank; ++back) {
    if (output[rank - back] != 1) {
      for (size_t i = 0; i < 2; ++i) {
        if (extent_from_end(test.inputs[i], back) != 1)
          list.add_unnamed(kFeature, [=](Case& t) { set_from_end(t.inputs[i], back, 1); });
      }
      continue;
    }
    list.add_unnamed(kFeature, [=](Case& t) {
      for (Tensor& input : t.inputs) {
        if (back <= input.shape.size() && input.shape.size() > 1)
          input.shape.erase(input.shape.end() - static_cast<ptrdiff_t>(back));
      }
    });
  }
  for (size_t i = 0; i < 2; ++i) {
    const int64_t own = std::ssize(test.inputs[i].shape);
    if (own < kMaxRank)
      list.add(i == 0 ? "rank" : "second_rank", own + 1,
               [=](Case& t) { insert_or_erase(t.inputs[i].shape, 0, true); });
  }
}

std::vector<Corner> BroadcastingGenerator::own_corners() const {
  // The push makes the chosen inputs repeat, each along an axis of its own.
  const auto repeats = [this](bool first, bool second) {
    return edits([=, this](Random& random, Case& test) {
      undo_broadcast(test);
      const size_t needed = own_axes_ + (first && second ? 2 : 1);
      for (Tensor& input : test.inputs) {
        if (input.shape.size() < needed)
          input.shape.insert(input.shape.begin(), needed - input.shape.size(), 1);
      }
      const size_t axes = test.input().shape.size() - own_axes_;
      const size_t start = random.below(axes);
      for (size_t i = 0; i < 2; ++i) {
        if (!(i == 0 ? first : second)) continue;
        const size_t back = own_axes_ + 1 + (start + i) % axes;
        if (extent_from_end(test.inputs[i], back) <= 1)
          set_from_end(test.inputs[1 - i], back, random.between(2, 5));
        set_from_end(test.inputs[i], back, 1);
      }
    });
  };
  const auto empties = [this](Random&, Case& test) {
    if (output_shape(test).size() > own_axes_) set_extent(test, 0, 0, Keep::start);
  };
  return {{kEmptyBatch, "batch == 0", edits(empties)},
          {"no broadcast", "broadcast == none", repeats(false, false)},
          {"first input repeats", "broadcast == first", repeats(true, false)},
          {"second input repeats", "broadcast == second", repeats(false, true)},
          {"both inputs repeat", "broadcast == both", repeats(true, true)}};
}

}  // namespace quantcheck
