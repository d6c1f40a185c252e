// A search asks a kernel about a case without data, and gets an Answer. A Plan is such a case that
// the kernel has accepted.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "generators/case_shape.h"

namespace quantcheck {

struct Answer {
  std::optional<std::string> path;  // There is no path if the case is declined or unwanted.
  int unmet_conditions = 0;         // This measures how far an unwanted case is from being wanted.
};
using Ask = std::function<Answer(const Case& unfilled)>;

struct Plan {
  CaseShape shape;
  Case unfilled;
  std::string path;
};

}  // namespace quantcheck
