#include "oracle/operators/walk.h"

namespace quantcheck {

std::optional<Shape> broadcast_shape(const Shape& a, const Shape& b) {
  Shape result = a.size() > b.size() ? a : b;
  const Shape& other = a.size() > b.size() ? b : a;
  for (size_t i = 0; i < other.size(); ++i) {
    int64_t& extent = result[result.size() - other.size() + i];
    if (extent != other[i] && extent != 1 && other[i] != 1) return std::nullopt;
    if (extent == 1) extent = other[i];
  }
  return result;
}

Names names_of(Broadcast) {
  static constexpr std::string_view kNames[] = {"none", "first", "second", "both"};
  return kNames;
}

Broadcast broadcast_of(const Shape& a, const Shape& b) {
  const int64_t all = nonempty_element_count(broadcast_shape(a, b).value_or(a));
  return static_cast<Broadcast>((nonempty_element_count(a) < all ? 1 : 0) +
                                (nonempty_element_count(b) < all ? 2 : 0));
}

Shape broadcast_strides(const Shape& shape, size_t rank) {
  Shape strides = row_major_strides(shape);
  for (size_t i = 0; i < shape.size(); ++i) strides[i] = shape[i] == 1 ? 0 : strides[i];
  strides.insert(strides.begin(), rank - shape.size(), 0);
  return strides;
}

int64_t offset_at(int64_t index, const Shape& shape, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis])
    offset += index % shape[axis] * strides[axis];
  return offset;
}

int64_t extent_between(const Shape& shape, size_t begin, size_t end) {
  int64_t count = 1;
  for (size_t axis = begin; axis < std::min(end, shape.size()); ++axis) {
    if (__builtin_mul_overflow(count, shape[axis], &count)) count = INT64_MAX;
  }
  return count;
}

}  // namespace quantcheck
