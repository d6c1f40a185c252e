#include "oracle/layout.h"

#include <algorithm>

namespace quantcheck {

Shape to_layout(const Case& test, Shape channels_last) {
  if (is_channels_first(test) && channels_last.size() > 2) {
    std::rotate(channels_last.begin() + 1, channels_last.end() - 1, channels_last.end());
  }
  return channels_last;
}

Shape from_layout(const Case& test, Shape in_layout) {
  if (is_channels_first(test) && in_layout.size() > 2) {
    std::rotate(in_layout.begin() + 1, in_layout.begin() + 2, in_layout.end());
  }
  return in_layout;
}

int64_t detail::pixels_per_item(const Shape& channels_last) {
  return element_count(Shape(channels_last.begin() + 1, channels_last.end() - 1));
}

std::vector<int64_t> memory_offsets(const Tensor& tensor) {
  const Shape strides = tensor.strides.empty() ? row_major_strides(tensor.shape) : tensor.strides;
  std::vector<int64_t> offsets{0};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * tensor.shape[axis]);
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < tensor.shape[axis]; ++i) finer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

int64_t memory_extent(const Tensor& tensor) {
  const int64_t count = element_count(tensor.shape);
  if (tensor.strides.empty() || count == 0) return count;
  int64_t last = 0;
  for (size_t i = 0; i < tensor.shape.size(); ++i)
    last += (tensor.shape[i] - 1) * tensor.strides[i];
  return last + 1;
}

Tensor spaced_rows(const Shape& shape, int64_t gap) {
  Shape padded = shape;
  padded.back() += gap;
  return {.shape = shape, .strides = row_major_strides(padded)};
}

bool is_contiguous(const Tensor& tensor) {
  return tensor.strides.empty() || tensor.strides == row_major_strides(tensor.shape);
}

}  // namespace quantcheck
