// Runs saved cases, for `replay` and `shrink`.
#pragma once

#include "properties/harness/harness.h"

namespace quantcheck {

// Throws Error for a case on which even a perfect kernel would fail.
void require_achievable(const SavedCase& saved);

struct Replay {
  // If a file has several cases, the state that comes first in this list stands for the file.
  enum class State : uint8_t {
    failed,
    refused,
    known,
    known_but_passes,
    passed,
    skipped,
    declined
  };

  State state;
  std::string text;              // This gives the reason for the state, or a remark on a pass.
  std::optional<Result> result;  // This is set if the case ran.
};

// Runs one of the file's cases in a fresh process, after its history and as often as its rate asks,
// and counts it. `solved` keeps its reference for the next kernel. A kernel must not refuse its own
// case, unless the harness exempts it. `own` is the harness's known finding of this file, if any.
Replay replay(Harness& harness, const SavedCase& saved, const CaseFile& file,
              std::shared_ptr<const Solved>& solved, const KnownFinding* own = nullptr);

// Judges the outputs that the file itself records. Throws Error if it has none.
Replay replay_recorded(Harness& harness, const SavedCase& saved, const Accuracy& accuracy);

}  // namespace quantcheck
