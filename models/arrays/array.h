// An Array is a tensor as a runtime or NumPy holds it: plain elements in row-major order, with no
// quantization parameters.
#pragma once

#include <string>
#include <vector>

#include "oracle/case.h"

namespace quantcheck {

// The kind is NumPy's letter: f for a float, i or u for an integer, and b for a bool.
struct ElementType {
  char kind = 'f';
  int size = 4;

  bool is_float() const { return kind == 'f'; }
  std::string name() const;  // This is NumPy's name, such as "int8".
  bool operator==(const ElementType&) const = default;
};

// Returns the type that a file or a runtime names so, if an Array can have it.
std::optional<ElementType> element_type_named(std::string_view name);

struct Array {
  ElementType type;
  Shape shape;
  std::string bytes;  // The elements are little-endian.

  // A float is rounded to the type. Any other value is cut to a whole number, and clamped.
  static Array of(ElementType type, Shape shape, const std::vector<double>& values);

  size_t size() const { return bytes.size() / type.size; }
  // Returns up to `most` elements, from number `first` on.
  std::vector<double> values(size_t first = 0, size_t most = SIZE_MAX) const;
  // Axis i of the result is axis order[i] of this array.
  Array transposed(const std::vector<size_t>& order) const;

  bool operator==(const Array&) const = default;
};

}  // namespace quantcheck
