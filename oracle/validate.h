// What makes a case valid. Everything else in the project may assume it.
#pragma once

#include <optional>
#include <string>

#include "oracle/case.h"

namespace quantcheck {

inline constexpr int64_t kMaxRank = 5;
inline constexpr int64_t kMaxElements = int64_t{1} << 28;  // Per tensor, and over all inputs.
inline constexpr int64_t kMaxAttribute = int64_t{1} << 20;
inline constexpr int64_t kMaxThreads = 1024;
inline constexpr int64_t kMaxListLength = 1024;   // Concat inputs, or earlier calls.
inline constexpr double kMaxMultiplyAdds = 1e12;  // Over all calls.
inline constexpr double kMaxBytesToJudge = 0x1p31;

struct Flaw {
  std::string field;  // As the case file spells it.
  std::string message;
};

// Needs no tensor data, so a reader can refuse a case before it allocates.
std::optional<Flaw> find_shape_flaw(const Case& test);

// The memory that judging all its calls takes, with the gaps of strided inputs. Needs no data.
double bytes_to_judge(const Case& test);

std::optional<Flaw> find_flaw(const Case& test);

}  // namespace quantcheck
