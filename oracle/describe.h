#pragma once

#include <string>

#include "oracle/case.h"

namespace quantcheck {

// The problem on one line, leaving out what is at its default.
std::string describe(const Case& test);

}  // namespace quantcheck
