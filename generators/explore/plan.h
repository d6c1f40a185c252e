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

// Draws an unfilled case of this shape. Returns its plan, or nullopt if `ask` gives it no path.
inline std::optional<Plan> try_shape(Random& random, const Ask& ask, const Contract& contract,
                                     const CaseShape& shape) {
  Case unfilled = draw_unfilled_case(random, shape, contract);
  std::optional<std::string> path = ask(unfilled).path;
  if (!path) return std::nullopt;
  return Plan{shape, std::move(unfilled), std::move(*path)};
}

}  // namespace quantcheck
