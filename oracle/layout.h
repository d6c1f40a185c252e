// Converts between a case's channels-last tensors and the order in which files and kernels see
// them.
#pragma once

#include <vector>

#include "oracle/operator.h"

namespace quantcheck {

inline bool is_channels_first(const Case& test) {
  return test.layout == Layout::nchw && operator_of(test).operands.has_windows;
}

// These two convert coordinates as well as shapes.
Shape to_layout(const Case& test, Shape channels_last);
Shape from_layout(const Case& test, Shape in_layout);

namespace detail {

template <class T>
std::vector<T> transpose_items(const std::vector<T>& data, int64_t rows, int64_t columns) {
  std::vector<T> result(data.size());
  for (int64_t item = 0; item < std::ssize(data); item += rows * columns) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        result[item + column * rows + row] = data[item + row * columns + column];
      }
    }
  }
  return result;
}

int64_t pixels_per_item(const Shape& channels_last);

}  // namespace detail

// In both of these functions, `shape` is the channels-last shape.
template <class T>
std::vector<T> data_to_layout(const Case& test, const Shape& shape, std::vector<T> data) {
  if (!is_channels_first(test)) return data;
  return detail::transpose_items(data, detail::pixels_per_item(shape), shape.back());
}

template <class T>
std::vector<T> data_from_layout(const Case& test, const Shape& shape, std::vector<T> data) {
  if (!is_channels_first(test)) return data;
  return detail::transpose_items(data, shape.back(), detail::pixels_per_item(shape));
}

// Returns the offset in memory of each element of a strided tensor. The elements are listed in
// row-major order.
std::vector<int64_t> memory_offsets(const Tensor& tensor);
int64_t memory_extent(const Tensor& tensor);
bool is_contiguous(const Tensor& tensor);

// Only the rows of an FC and the pixels of a channels-last conv can have gaps.
inline bool has_rows(const Case& test) {
  return operator_of(test).has(attributes::kInputGap) && !is_channels_first(test);
}
// Returns a tensor with no data, whose strides leave `gap` elements after each row. Its outer axes
// have no further gaps.
Tensor spaced_rows(const Shape& shape, int64_t gap);

}  // namespace quantcheck
