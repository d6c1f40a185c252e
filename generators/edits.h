// Changes to a whole case that keep as much of it as they can. The result may be invalid.
#pragma once

#include <string>
#include <vector>

#include "oracle/formats/parameters.h"
#include "oracle/operators/geometry.h"

namespace quantcheck {

// The inputs of a concat, or of every call.
template <class Visit>
void for_each_input(Case& test, const Visit& visit) {
  for (Call& call : test.earlier_calls) visit(call.input);
  for (Tensor& input : test.inputs) visit(input);
}

template <class Visit>
void for_each_output(Case& test, const Visit& visit) {
  for (Call& call : test.earlier_calls) visit(call.output);
  visit(test.output);
}

// One integer of a geometry.
struct Dimension {
  std::string name;
  int64_t Geometry::* whole = nullptr;
  int64_t Axis::* part = nullptr;
  int axis = 0;
  int64_t least = 1;

  int64_t& in(Geometry& geometry) const {
    return whole != nullptr ? geometry.*whole : geometry.axes[axis].*part;
  }
};

std::vector<Dimension> dimensions_of(const Geometry& geometry);

// "w" for the last spatial axis, "h" and "d" before it.
std::string_view axis_name(int axis, int rank);

// Which slices of a dimension a cut leaves.
enum class Keep : uint8_t { start, end, both_ends };

// Cuts or repeats the data to fit. SAME padding follows, unless the pads are what changes.
// A case that would grow out of all proportion stays as it is: one changed attribute can ask for an
// image of gigabytes.
void resize(Case& test, const Geometry& geometry, Keep keep = Keep::start);
void resize(Tensor& tensor, const Shape& shape, Keep keep = Keep::start);

// Only an axis with size 1 and kernel 1 can go. A new one is like that.
void remove_axis(Case& test, int axis);
void insert_axis(Case& test, int axis);

// These keep the real values, as far as the type's range allows.
void set_dtype(Tensor& tensor, DType type);
void set_input_dtype(Case& test, DType type);  // Of every call.
void set_zero_point(Tensor& tensor, int32_t zero_point);
void set_output_dtype(Case& test, DType type);
void set_granularity(Case& test, Granularity granularity);  // Any but `block`.
void set_block(Case& test, int64_t block);
void set_bias_dtype(Case& test, DType type);
void set_scale_dtype(Tensor& weights, DType type);
// Of all that has a float input's type: the output, the bias and the scales often must.
void set_float_dtypes(Case& test, DType type);

// A ReLU follows the zero point, a named activation both parameters, and earlier calls keep how
// they differ from the last.
void set_output_parameters(Case& test, Parameters parameters);

}  // namespace quantcheck
