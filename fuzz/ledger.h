// One kernel's part of a campaign: its counts, and the findings made from its fuzzers' failures.
// Not thread-safe.
#pragma once

#include "fuzz/slice.h"
#include "fuzz/workdir.h"
#include "properties/triage.h"

namespace quantcheck {

struct LedgerOptions {
  std::vector<KnownFinding> known;
  std::optional<Duration> timeout;
  std::optional<std::filesystem::path> corpus;  // Gets a copy of each finding.
  Style style;
  const std::atomic<bool>* interrupted = nullptr;
};

class Ledger {
 public:
  // `earlier` is what the workdir holds about the kernel.
  Ledger(const KernelInfo& kernel, KernelSummary earlier, const Workdir& workdir,
         const LedgerOptions& options);

  // Runs the stored findings again, so that they are not found twice.
  void adopt_stored();

  // Confirms and shrinks the failures in a folder, removes them, and returns the new findings.
  // Those of an earlier run may come from another build of the kernel, so they have to repeat.
  std::vector<FindingSummary> settle(const std::filesystem::path& folder, bool is_inherited);

  void add_counts(const KernelSummary& counts) { summary_.add(counts); }
  void tell(SliceOrder& order);  // What to step around.
  KernelSummary summary();
  void rest() { worker_.rest(); }

 private:
  void save(Finding& finding);

  const Workdir& workdir_;
  const LedgerOptions& options_;
  Worker worker_;
  KnownSet known_;
  Triage triage_;
  KernelSummary summary_;
};

}  // namespace quantcheck
