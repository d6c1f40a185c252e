// XNNPACK picks its microkernels once, from cpuinfo's flags. Clearing flags before that caps it at
// an instruction set, which is called a level here.
#pragma once

#include <string>
#include <vector>

namespace quantcheck::kernels::xnnpack {

// Returns the levels for which this version has code of its own.
std::vector<std::string> levels();
// Returns an empty text if the level can run here.
std::string why_unavailable(const std::string& level);
// Only the first call of a process counts. A worker serves one kernel, so it needs no other.
void initialize_at(const std::string& level);

}  // namespace quantcheck::kernels::xnnpack
