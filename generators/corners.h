// The extremes of a layer, each of which kernels tend to handle in code of its own.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "generators/recipe.h"

namespace quantcheck {

struct Corner {
  std::string_view name;
  bool (*holds)(const Geometry&, const Habits&);
  void (*push)(Random&, Geometry&, Habits&);
};
using Corners = std::vector<const Corner*>;

std::span<const Corner> all_corners();

bool is_in(const Corner& corner, const Recipe& recipe);

// In the order of all_corners().
Corners corners_of(const Recipe& recipe);
bool has_empty_batch(const Corners& corners);

// Changes as little else as it can. False if the operator has no such corner, or the push missed.
bool push_into(const Corner& corner, Random& random, Recipe& recipe);
void push_into_any_corners(int64_t most, Random& random, Recipe& recipe);

}  // namespace quantcheck
