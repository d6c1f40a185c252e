// The extremes of a layer, each of which kernels tend to handle in code of its own.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "generators/case_shape.h"

namespace quantcheck {

struct Corner {
  std::string_view name;
  bool (*holds)(const Geometry&, const Choices&);
  void (*push)(Random&, Geometry&, Choices&);
};
using Corners = std::vector<const Corner*>;

std::span<const Corner> all_corners();

bool is_in(const Corner& corner, const CaseShape& shape);

// In the order of all_corners().
Corners corners_of(const CaseShape& shape);
bool has_empty_batch(const Corners& corners);

// Changes as little else as it can. False if the operator has no such corner, or the push missed.
bool push_into(const Corner& corner, Random& random, CaseShape& shape);
void push_into_any_corners(int64_t most, Random& random, CaseShape& shape);

}  // namespace quantcheck
