// What a search may ask a kernel about a case without data, and a case that it has agreed to.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "generators/case_shape.h"

namespace quantcheck {

struct Answer {
  std::optional<std::string> path;  // Nothing if the outline is declined or unwanted.
  int unmet_conditions = 0;         // How far an unwanted outline is from being wanted.
};
using Ask = std::function<Answer(const Case& unfilled)>;

struct Plan {
  CaseShape shape;
  Case unfilled;
  std::string path;
};

}  // namespace quantcheck
