// Concat cases.
#pragma once

#include "generators/random.h"
#include "oracle/case.h"

namespace quantcheck {

struct ConcatForm {
  enum class Differ : uint8_t { nothing, output, scale, zero_point, both };
  enum class Memory : uint8_t { contiguous, reversed, permuted, gaps };

  DType dtype = DType::u8;
  Shape shape{1};
  int64_t axis = 0;
  Shape extents{1};  // Each input's, along the axis.
  Differ differ = Differ::nothing;
  Memory memory = Memory::contiguous;
};

ConcatForm draw_concat_form(Random& random);
void mutate_concat_form(Random& random, ConcatForm& form);
Case draw_concat_outline(Random& random, const ConcatForm& form);
void draw_concat_values(Random& random, Case& test);

// The strides of a tensor whose first axis varies fastest.
Shape reversed_strides(const Shape& shape);

}  // namespace quantcheck
