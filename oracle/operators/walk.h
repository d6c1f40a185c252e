// These functions walk over tensors for the operators that broadcast, reduce or move values.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "oracle/validate.h"

namespace quantcheck {

// Returns the shape that NumPy's broadcasting gives, or nullopt if the two do not fit.
std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b);
// Broadcast says which of two shapes has to repeat its values.
enum class Broadcast : uint8_t { none, first, second, both };
Names names_of(Broadcast);
Broadcast broadcast_of(const Shape& a, const Shape& b);
// Returns the strides with which a row-major tensor is read when it is broadcast to `rank` axes.
Shape broadcast_strides(const Shape& shape, size_t rank);
// Returns the offset of the element that has this row-major index.
int64_t offset_at(int64_t index, const Shape& shape, const Shape& strides);

// Multiplies the extents of the axes from `begin` up to `end`.
int64_t extent_between(const Shape& shape, size_t begin, size_t end = kMaxRank);

// A Run is a stretch of elements that lie evenly in each of N tensors.
template <size_t N>
struct Run {
  int64_t first = 0;  // This is the row-major index of the first element.
  int64_t length = 1;
  std::array<int64_t, N> offset{};
  std::array<int64_t, N> stride{};
};

// Visits every element of `shape` in row-major order, in the longest runs that the strides allow.
template <size_t N, class Visit>
void for_each_run(const Shape& shape, const std::array<Shape, N>& strides, const Visit& visit) {
  if (element_count(shape) == 0) return;
  // An axis joins the one inside it if every tensor steps over both evenly.
  std::vector<Run<N>> axes(1);  // The innermost axis comes first.
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    Run<N> next{.length = shape[axis]};
    bool joins = true;
    for (size_t t = 0; t < N; ++t) {
      next.stride[t] = strides[t][axis];
      joins = joins && next.stride[t] == axes.back().stride[t] * axes.back().length;
    }
    if (axes.back().length == 1) {
      axes.back() = next;
    } else if (joins) {
      axes.back().length *= next.length;
    } else {
      axes.push_back(next);
    }
  }
  std::array<int64_t, kMaxRank> place{};
  for (Run<N> run = axes[0];; run.first += run.length) {
    visit(run);
    size_t axis = 1;
    for (; axis < axes.size() && ++place[axis] == axes[axis].length; place[axis++] = 0) {
      for (size_t t = 0; t < N; ++t) run.offset[t] -= axes[axis].stride[t] * (place[axis] - 1);
    }
    if (axis == axes.size()) return;
    for (size_t t = 0; t < N; ++t) run.offset[t] += axes[axis].stride[t];
  }
}

// Computes a separable function of an image, one spatial axis at a time. `line(axis, source,
// target, inner)` turns one line of the axis into its outputs, where each position holds `inner`
// values. The axes that shrink go first, so no step is larger than both the input and the output.
template <class Line>
std::vector<double> along_each_axis(std::vector<double> values, Shape shape, const Shape& result,
                                    const Line& line) {
  std::vector<size_t> order(shape.size() - 2);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::stable_sort(order, {}, [&](size_t axis) {
    return static_cast<double>(result[axis]) / static_cast<double>(shape[axis]);
  });
  for (const size_t axis : order) {
    const int64_t outer = extent_between(shape, 0, axis);
    const int64_t inner = extent_between(shape, axis + 1);
    std::vector<double> next(outer * result[axis] * inner);
    for (int64_t i = 0; i < outer; ++i)
      line(axis - 1, &values[i * shape[axis] * inner], &next[i * result[axis] * inner], inner);
    values = std::move(next);
    shape[axis] = result[axis];
  }
  return values;
}

}  // namespace quantcheck
