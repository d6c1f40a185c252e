// These functions change one property of a case, and keep as much of the rest as they can. The
// result may be invalid.
#pragma once

#include <string>
#include <vector>

#include "generators/random.h"
#include "oracle/formats/parameters.h"
#include "oracle/operator.h"

namespace quantcheck {

// Visits every input of every call.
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

// Keep says which slices of a dimension remain after a cut.
enum class Keep : uint8_t { start, end, both_ends, start_and_last };

// One changed setting can ask for an image of gigabytes. So an edit leaves a case as it is if its
// `before` values would become more than this many.
inline double most_values_after_edit(double before) { return std::max(32 * before, 0x1p19); }

// Cuts or repeats row-major data to fit another shape. Data that has not been drawn stays empty,
// and data that had no elements becomes `filler`.
template <class T>
std::vector<T> resized(const std::vector<T>& data, const Shape& from, const Shape& to, Keep keep,
                       T filler = {});

// Gives the tensor another shape, and cuts or repeats the parameters of its blocks to fit. The data
// stays as it is.
void set_shape(Tensor& tensor, const Shape& shape, Keep keep = Keep::start);

// A strided tensor keeps the order of its axes in memory, and a gap wherever it had one.
void resize(Tensor& tensor, const Shape& shape, Keep keep = Keep::start);

// Gives the strides of a tensor whose first axis varies fastest.
Shape reversed_strides(const Shape& shape);

// Calls `edited` on the scales, the zero points and any offsets, and keeps what it returns.
template <class Edited>
void edit_parameters(Tensor& weights, const Edited& edited) {
  weights.scale = edited(weights.scale);
  weights.zero_point = edited(weights.zero_point);
  if (!weights.offset.empty()) weights.offset = edited(weights.offset);
}

// The setters below keep the real values, as far as the type's range allows.
void set_dtype(Tensor& tensor, DType type);
void set_input_dtype(Case& test, DType type);  // This changes every call's input.
void set_zero_point(Tensor& tensor, int32_t zero_point);
void set_output_dtype(Case& test, DType type);
void set_granularity(Case& test, Granularity granularity);  // For `block`, use set_block().
void set_block(Case& test, int64_t block);
void set_bias_dtype(Case& test, DType type);
void set_scale_dtype(Tensor& weights, DType type);
// Picks other codes and zero points, with which every scale is positive.
void make_scales_positive(Tensor& weights);
void set_quantizer(Case& test, Quantizer quantizer);
// Gives a quantized input other blocks, or with 0 a single scale. The codes stay.
void set_input_block(Tensor& input, int64_t block);
// Changes the type of a float input. The output, the bias and the scales change too if they had the
// input's type, because kernels often need them to match.
void set_float_dtypes(Case& test, DType type);

// Sets the output's scale and zero point. A ReLU's clamp moves with the zero point, and a named
// activation's clamp moves with both parameters. Each earlier call still differs from the last call
// in the same way.
void set_output_parameters(Case& test, Parameters parameters);

// Draws other scales and zero points. Those that were equal stay equal, and a zero point of 0 often
// stays 0. The caller must fill the case again afterwards.
void remap_parameters(Random& random, Case& test);

}  // namespace quantcheck
