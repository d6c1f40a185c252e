// Describes the matrices of a batch_matmul, for the code that treats each product as an FC.
#pragma once

#include <functional>

#include "oracle/case.h"

namespace quantcheck {

// Each product is [rows, depth] x [depth, columns], once any transposes are undone.
struct MatrixProducts {
  explicit MatrixProducts(const Case& test);

  int64_t count() const { return element_count(batches); }
  // These give the index in an input's data of an element of product number `product`.
  int64_t left(int64_t product, int64_t row, int64_t k) const;
  int64_t right(int64_t product, int64_t k, int64_t column) const;

  int64_t rows;
  int64_t depth;
  int64_t columns;
  bool transposes_left;
  bool transposes_right;
  Shape batches;  // These are the output's axes before the last two.
  Shape left_strides;
  Shape right_strides;
};

// Calls `visit(fc, product)` for each matrix of the second input, until it returns false. `fc` has
// that matrix as its weights, and every row that the matrix multiplies as its input. `product` is
// the number of a product that uses the matrix.
void for_each_as_fc(const Case& test, const std::function<bool(Case& fc, int64_t product)>& visit);

}  // namespace quantcheck
