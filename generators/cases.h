// Whole random cases, for callers that have no kernel to ask.
#pragma once

#include <functional>
#include <optional>

#include "generators/random.h"
#include "oracle/contract.h"

namespace quantcheck {

struct CaseOptions {
  Contract contract;
  std::optional<Op> op;
  bool preserve_sparsity = false;
  bool provoke_overflow = false;                    // Breaks the saturation contract in every case.
  std::function<bool(const Case& unfilled)> takes;  // It must take some.
};

Case draw_case(Random& random, const CaseOptions& options = {});

// Like fill(), but one pair overflows. False if the outline has no room for such a pair.
bool fill_to_overflow(Random& random, Case& test);

}  // namespace quantcheck
