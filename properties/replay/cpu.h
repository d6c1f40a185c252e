#pragma once

#include <string>

namespace quantcheck {

// Returns the vendor, family and model of this machine's CPU, such as "AuthenticAMD-26-2". It is
// empty where Linux does not list them.
const std::string& cpu_name();

}  // namespace quantcheck
