// Checks the rules of a contract that concern the weights, the sums and the earlier calls of a
// layer.
#pragma once

#include "oracle/contract.h"

namespace quantcheck {

std::optional<std::string> find_layer_breach(const Contract& contract, const Case& test,
                                             std::span<const Reference> references);

}  // namespace quantcheck
