// One result from those of several shards.
#pragma once

#include <span>

#include "corpus/known.h"
#include "properties/record.h"

namespace quantcheck {

struct Merged {
  Report report;
  // One for each bug, joined with its duplicates in the other shards. The findings name its path.
  std::vector<SavedCase> faults;
};

// Findings of two shards become one if they are duplicates, as key.h defines that. Those that one
// shard has kept apart stay apart. A fault keeps its file of the first shard if `keeps_first`, and
// otherwise the smallest, among those with a cause if there are any.
Merged merge(std::vector<Report> shards, bool keeps_first);

}  // namespace quantcheck
