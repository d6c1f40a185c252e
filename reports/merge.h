// One result from those of several shards.
#pragma once

#include <span>

#include "corpus/known.h"
#include "properties/record.h"

namespace quantcheck {

struct Merged {
  Report report;
  // One for each fault, with the other shards' cases as variants. The findings name its path.
  std::vector<SavedCase> faults;
};

// Findings of two shards become one if their files say that they may be one fault. Those that one
// shard has kept apart stay apart. A fault keeps its file of the first shard if `keeps_first`, and
// otherwise the smallest, among those with a cause if there are any.
Merged merge(std::vector<Report> shards, bool keeps_first);

}  // namespace quantcheck
