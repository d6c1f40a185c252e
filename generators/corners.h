// A corner is a rare kind of case that kernels tend to handle in code of its own, such as a window
// that lies wholly in the padding. Each operator lists its corners. A corner is a condition over
// the features, together with an edit that pushes a shape toward that condition.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "generators/case_shape.h"
#include "oracle/conditions/condition.h"

namespace quantcheck {

struct Corner {
  using Push = std::function<void(Random&, CaseShape&)>;

  Corner(std::string_view corner_name, std::string_view condition_text, Push corner_push);

  std::string_view name;
  Condition condition;
  Push push;
};

// A case in this corner runs almost no code. An operator that has this corner must list it first.
inline constexpr std::string_view kEmptyBatch = "empty batch";

// These make a Push from the vocabulary of edits, for an operator whose shapes have a sample.
Corner::Push sets(std::string variable, int64_t low, int64_t high);
Corner::Push edits(std::function<void(Random&, Case&)> edit);

// Gives a condition that holds if `condition` does on any spatial axis. A # in it stands for the
// axis' letter, as in "stride_# > 1".
std::string on_any_axis(std::string_view condition);

using Corners = std::vector<const Corner*>;

bool is_in(const Corner& corner, const CaseShape& shape);

// Lists the corners that the shape is in, in their operator's order.
Corners corners_of(const CaseShape& shape);

bool has_empty_batch(const Corners& corners);

// Pushes the shape toward the corner, and changes as little else as it can. Returns false if the
// push missed the corner.
bool push_into(const Corner& corner, Random& random, CaseShape& shape);

void push_into_any_corners(int64_t most, Random& random, CaseShape& shape);

}  // namespace quantcheck
