// The finding store holds the findings of a run and of its corpus, and saves the new ones.
//
// A bug has one entry and one file, however many related kernels show it. Kernels are related if
// they belong to one library or one plugin. Each kernel asks for the entries of its relatives, and
// tries their cases. Entries are only added, so an entry's number never changes.
//
// Any number of threads may use one store, and other runs may use the same folders at once.
#pragma once

#include <mutex>

#include "corpus/store.h"
#include "properties/triage/fault.h"

namespace quantcheck {

struct Entry : SavedCase {
  size_t number = 0;
  bool is_stored = false;                      // Another run has saved it.
  std::optional<SavedCase> copy;               // Its file in Folders::copy.
  Lines holders;                               // The kernels that have shown it in this run.
  std::shared_ptr<const Diagnosis> diagnosis;  // The first kernel's cause and scope.
};

class FindingStore {
 public:
  struct Folders {
    std::optional<std::filesystem::path> own;      // Findings are saved here as they are made.
    std::optional<std::filesystem::path> copy;     // Reproducible findings are also saved here.
    std::optional<std::filesystem::path> pending;  // Untriaged failures wait here: see records.h.
  };

  FindingStore(std::span<const KernelInfo> kernels, const std::vector<SavedCase>& stored,
               Folders folders);

  // Returns the entries from number `seen` on that the kernel should try, and moves `seen` past
  // them.
  std::vector<Entry> news_for(const KernelInfo& kernel, size_t& seen) const;
  // Finds the fault's entry or makes one, and saves that. A failed write becomes a warning.
  void enter(const KernelInfo& kernel, Fault& fault, KernelReport& report);
  // Saves a case as if an earlier run had found it. Throws Error.
  void add_regression_case(const CaseFile& file);
  // The fault must have been entered.
  Finding finding_of(const Harness& harness, const Fault& fault) const;

  // Returns the first error in writing to the store's own folder.
  std::optional<std::string> write_error() const;

 private:
  bool is_related(const Entry& entry, const KernelInfo& kernel) const;
  std::vector<std::filesystem::path> take_new_files();
  void read_findings_of_other_runs();
  size_t find_or_add(const KernelInfo& kernel, const CaseFile& file, const Key& key);
  std::optional<std::filesystem::path> try_to_save(const FolderLock& lock, const Entry& entry,
                                                   SavedCase& saved, const CaseFile& file,
                                                   KernelReport& report);

  mutable std::mutex mutex_;
  std::map<std::string, std::filesystem::path> plugins_;  // The keys are the kernels' names.
  std::vector<Entry> entries_;
  Folders folders_;
  std::set<std::filesystem::path> seen_files_;  // These lie in the store's own folder.
  std::optional<std::string> write_error_;
};

}  // namespace quantcheck
