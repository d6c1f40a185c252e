// A first look at a failure, in a few dozen runs: which whole features it can do without.
#pragma once

#include <functional>

#include "properties/finding.h"
#include "properties/needs.h"

namespace quantcheck {

struct Sketch {
  Needs left;    // What the case still has once the cuts are made.
  Needs proven;  // Less what stayed only because a cut led into another finding.
};

// `is_accounted_for` tells the failures of the findings so far, into which no cut may lead.
Sketch sketch_of(Experiments experiments, const Result& failed,
                 const std::function<bool(const Result&)>& is_accounted_for);

}  // namespace quantcheck
