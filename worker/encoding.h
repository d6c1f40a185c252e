// A case as the bytes that a worker gets, and an output's bytes as values.
#pragma once

#include <string_view>

#include "oracle/judge.h"
#include "worker/connection.h"

namespace quantcheck {

// Without data, only the last call is sent.
void encode_problem(const Case& test, bool with_data, MessageWriter& message);

// Channels last.
Values decode_output(const Case& test, const Shape& shape, std::string_view bytes);

}  // namespace quantcheck
