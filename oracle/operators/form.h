// Checks a case's form, which is how a model spelled the operator, against the case's numbers.
#pragma once

#include <optional>
#include <vector>

#include "oracle/operator.h"

namespace quantcheck {

Format format_of(Form::Operator op);

// Returns the parts of `test.form` that are true of the case. Files and kernels see only these
// parts, so an edit need not know about forms: any part that it makes untrue is dropped.
Form form_of(const Case& test);

// True if the case is a layer from a model of this format, with the model's own weights.
bool is_layer_of(const Case& test, Format format);

// Returns a less usual operator that a runtime could also use for the case. Returns nullopt if
// there is none, or if the case already names an operator.
std::optional<Form::Operator> other_operator(const Case& test);

// Sets the pads so that there are ceil(size / stride) outputs. If the total padding is odd,
// SAME_UPPER puts the extra element at the end.
void pad_to_same(Window& window, int64_t size, int64_t kernel,
                 Form::Padding padding = Form::Padding::same_upper);
// True if the pads match the named padding. A transposed conv has the padding of the conv that it
// transposes.
bool has_padding(const Geometry& geometry, Form::Padding padding);

// An activation's bounds are real numbers, which a kernel rounds to codes. This function returns a
// copy of the output for each clamp that can result. There is only one, unless a bound lies halfway
// between two codes. The first copy rounds ties away from zero.
std::vector<Output> clamps_of(Form::Activation activation, const Output& output);
bool has_activation(const Output& output, Form::Activation activation);

}  // namespace quantcheck
