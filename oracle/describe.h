// Describes a case on one line.
#pragma once

#include <string>

#include "oracle/case.h"

namespace quantcheck {

// Leaves out whatever has its default value.
std::string describe(const Case& test);

}  // namespace quantcheck
