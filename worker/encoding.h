// Encodes a case as the bytes that a worker gets, and decodes the bytes of an output into values.
#pragma once

#include <string_view>

#include "oracle/judge.h"
#include "worker/connection.h"

namespace quantcheck {

// If `with_data` is false, only the last call is sent.
void encode_problem(const Case& test, bool with_data, MessageWriter& message);

// Returns the values in channels-last order.
Values decode_output(const Case& test, const Shape& shape, std::string_view bytes);

}  // namespace quantcheck
