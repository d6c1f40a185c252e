// Checks the shapes and types of an FC, a conv or a transposed conv.
#pragma once

#include "oracle/validator.h"

namespace quantcheck {

// This is Operator::validate() for a layer.
void validate_layer(const Case& test, Validator& validator);

}  // namespace quantcheck
