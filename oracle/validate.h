// Decides whether a case is valid. The rest of the project may assume that its cases are valid.
#pragma once

#include <optional>
#include <string>

#include "oracle/attribute.h"

namespace quantcheck {

inline constexpr int64_t kMaxRank = 5;
// This limits each tensor, and the inputs of all calls together.
inline constexpr int64_t kMaxElements = int64_t{1} << 28;
inline constexpr int64_t kMaxThreads = 1024;
// This limits an input list, and the earlier calls.
inline constexpr int64_t kMaxListLength = 1024;
inline constexpr double kMaxMultiplyAdds = 1e12;  // This limits all calls together.
inline constexpr double kMaxBytesToJudge = 0x1p31;

struct Flaw {
  std::string field;  // The field is spelled as in a case file.
  std::string message;
};

// Checks everything but the tensors' data, so that a reader can refuse a case before it allocates.
std::optional<Flaw> find_shape_flaw(const Case& test);

// Estimates the memory needed to judge all of the case's calls, including the gaps of strided
// inputs. It reads no data.
double bytes_to_judge(const Case& test);

std::optional<Flaw> find_flaw(const Case& test);

}  // namespace quantcheck
