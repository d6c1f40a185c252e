// Draws whole random cases, for callers that have no kernel to ask.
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
  bool provoke_overflow = false;  // If set, every case breaks the saturation contract.
  std::function<bool(const Case& unfilled)> takes;  // This filter must accept some cases.
};

Case draw_case(Random& random, const CaseOptions& options = {});

// Works like fill(), but makes one pair overflow. Returns false if the case has no room for such a
// pair.
bool fill_to_overflow(Random& random, Case& test);

}  // namespace quantcheck
