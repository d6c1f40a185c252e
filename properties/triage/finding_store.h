// The findings of a run and of its corpus, with one entry and one file for each across a library's
// kernels. Safe on any number of threads, and beside other runs on the same corpus.
#pragma once

#include <mutex>

#include "properties/triage/fault.h"

namespace quantcheck {

struct Entry : SavedCase {
  size_t number = 0;
  bool is_stored = false;  // By another run.
  std::optional<SavedCase> copy;
  Lines holders;                               // The kernels that have shown it in this run.
  std::shared_ptr<const Diagnosis> diagnosis;  // The cause and the scope, by the first of them.
};

class FindingStore {
 public:
  struct Folders {
    std::optional<std::filesystem::path> own;      // Findings are saved here as they are made.
    std::optional<std::filesystem::path> copy;     // This gets each that is reproducible, too.
    std::optional<std::filesystem::path> pending;  // For records.h.
  };

  FindingStore(std::span<const KernelInfo> kernels, const std::vector<SavedCase>& stored,
               Folders folders);

  // The entries for the kernel's library from `seen` on, which moves past them.
  std::vector<Entry> news_for(const KernelInfo& kernel, size_t& seen) const;
  // Finds the fault's entry or makes one, and saves that. What goes wrong becomes a warning.
  void enter(const KernelInfo& kernel, Fault& fault, KernelReport& report);
  // Saves a case as if an earlier run had found it. Throws Error.
  void add_regression_case(const CaseFile& file);
  Finding finding_of(const KernelInfo& kernel, const Fault& fault,
                     const ReplayLine& replay_line) const;

  // The first failure to write to its own folder.
  std::optional<std::string> write_error() const;

 private:
  bool is_related(const Entry& entry, const KernelInfo& kernel) const;
  std::vector<std::filesystem::path> take_new_files();
  void read_findings_of_other_runs();
  size_t find_or_add(const KernelInfo& kernel, const CaseFile& file, const Key& key);
  std::filesystem::path save(Entry& entry, const CaseFile& file, KernelReport& report);

  mutable std::mutex mutex_;
  std::map<std::string, std::filesystem::path> plugins_;  // By kernel.
  std::vector<Entry> entries_;
  Folders folders_;
  std::set<std::filesystem::path> seen_files_;  // In its own folder.
  std::optional<std::string> write_error_;
};

}  // namespace quantcheck
