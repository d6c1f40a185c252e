// Merges the results of several shards into one.
#pragma once

#include "corpus/known.h"
#include "properties/record.h"

namespace quantcheck {

struct Merged {
  Report report;
  // Each bug has one case here, joined with its duplicates from the other shards. The report's
  // findings name its path.
  std::vector<SavedCase> faults;
};

// Findings of two shards become one if they are duplicates, as key.h defines that. Findings that
// one shard has kept apart stay apart. With `keeps_first`, a bug keeps its file from the first
// shard. Otherwise it keeps the smallest file, preferring those that name a cause.
Merged merge(std::vector<Report> shards, bool keeps_first);

}  // namespace quantcheck
