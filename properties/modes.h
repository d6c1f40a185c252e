// The ways of running a case that must not change its result.
#pragma once

#include "properties/experiment.h"

namespace quantcheck {

struct Modes {
  bool reuse = false;
  bool threads = false;
  bool channels_first = false;

  bool operator==(const Modes&) const = default;
};

Modes modes_of(const Case& test);

// Those without which the case no longer fails in this way. It takes a run for each that is on.
Modes modes_needed(const Experiments& experiments, Case test, const Failure& failure);

}  // namespace quantcheck
