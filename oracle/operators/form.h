// A case's form, held against the numbers that it names.
#pragma once

#include <optional>
#include <vector>

#include "oracle/operators/geometry.h"

namespace quantcheck {

Format format_of(Form::Operator op);

// The parts of `test.form` that are true of the case. Files and kernels see only these, so an edit
// need not know about forms: what it makes untrue is dropped.
Form form_of(const Case& test);

// Whether the case is a layer as a model of this format has it, with the model's own weights.
bool is_layer_of(const Case& test, Format format);

// For a case that names no operator: the one that a runtime has for it besides its usual one.
std::optional<Form::Operator> other_operator(const Case& test);

// The pads that give ceil(size / stride) outputs. SAME_UPPER puts the odd one at the end.
void pad_to_same(Window& window, int64_t size, int64_t kernel,
                 Form::Padding padding = Form::Padding::same_upper);
// For a transposed conv, this is the padding of the conv that it transposes.
bool has_padding(const Geometry& geometry, Form::Padding padding);

// An activation's bounds are real numbers. Gives the output with each clamp that they round to:
// one, unless a bound is half a step. The first rounds ties away from zero.
std::vector<Output> clamps_of(Form::Activation activation, const Output& output);
bool has_activation(const Output& output, Form::Activation activation);

}  // namespace quantcheck
