// Cases that differ from a given one in a single respect.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "generators/random.h"
#include "oracle/contract.h"

namespace quantcheck {

struct Change {
  std::string subject;  // What changes: "stride_w".
  std::string value;    // What it becomes: "1".
  std::function<void(Case&)> apply;
};

std::vector<Change> single_changes(const Case& test);

// A change of a type or a zero point keeps the real values, and so rewrites the stored ones. These
// have the same words, and do what a user who edits the file would: they leave the data alone.
std::vector<Change> literal_changes(const Case& test);

// The changed case with its weights repaired; nothing if it is invalid or no different.
std::optional<Case> apply_change(const Change& change, const Case& test, const Contract& contract);

// Other scales and zero points. Those that were equal from call to call stay equal, and a zero
// point of 0 often stays 0. The data must be filled anew afterwards.
void redraw_parameters(Random& random, Case& test);

}  // namespace quantcheck
