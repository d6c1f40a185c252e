// Besides the cases that it draws, a search runs saved ones: the corpus's regression cases, the new
// findings of related kernels, and the failures that a killed run has recorded.
#pragma once

#include "properties/search/search.h"
#include "properties/triage/triage.h"

namespace quantcheck {

class SavedCases {
 public:
  SavedCases(Harness& harness, Triage& triage, FindingStore& store, const SearchOptions& options,
             const Budget& budget)
      : harness_(harness), triage_(triage), store_(store), options_(options), budget_(budget) {}

  void take_up_records();
  // Takes the store's entries that this kernel has not run yet. run_new_entries() then runs them.
  void fetch_new_entries();
  void run_new_entries();
  // Returns an error if the time was up before each of the kernel's own regression cases had run.
  std::optional<std::string> shortfall() const;

 private:
  enum class Run : uint8_t { passed, failed, unclear, out_of_time };

  void take_up(const SavedCase& record);
  void run_entry(const Entry& entry);
  Run run_case(const Entry& entry, const CaseFile& file, bool& is_adopted);
  void settle_open_finding(const Entry& entry, Run run);

  Harness& harness_;
  Triage& triage_;
  FindingStore& store_;
  const SearchOptions& options_;
  const Budget& budget_;
  size_t entries_seen_ = 0;
  std::vector<Entry> new_entries_;
  int64_t regression_cases_ = 0;
  int64_t skipped_ = 0;
};

}  // namespace quantcheck
