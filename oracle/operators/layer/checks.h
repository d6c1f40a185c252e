// Checks an FC, a conv or a transposed conv.
#pragma once

#include "oracle/contract.h"
#include "oracle/validator.h"

namespace quantcheck {

// Checks the layer's shapes and types. This is Operator::validate() for a layer.
void validate_layer(const Case& test, Validator& validator);

// Checks the rules of a contract that concern the weights, the sums and the earlier calls.
std::optional<std::string> find_layer_breach(const Contract& contract, const Case& test,
                                             std::span<const Reference> references);

}  // namespace quantcheck
