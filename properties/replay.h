// Running saved cases.
#pragma once

#include <filesystem>

#include "properties/outcome.h"

namespace quantcheck {

struct SavedCase {
  std::filesystem::path path;
  CaseFile file;
  mutable std::shared_ptr<const Solved> solved;  // By the first kernel that takes it, for the rest.
};

// Throws Error for a case on which even a perfect kernel would fail.
void require_achievable(const SavedCase& saved);

struct Replay {
  enum class State : uint8_t { passed, failed, known, known_but_passes, declined, skipped };

  State state;
  std::string text;  // The reason for a known or skipped case.
};

// Runs the case in a fresh worker, and adds what came of it to `outcome`.
Replay replay(Worker& worker, const SavedCase& saved, std::span<const KnownFinding> known,
              KernelOutcome& outcome);

// Judges the outputs that the file itself records. Throws Error if it has none.
Replay replay_recorded(const SavedCase& saved, Rounding rounding, KernelOutcome& outcome);

}  // namespace quantcheck
