// The faults of a run and of its corpus, with one entry and one file for each across a library's
// kernels. Safe on any number of threads.
#pragma once

#include <mutex>

#include "properties/triage/fault.h"

namespace quantcheck {

struct Entry : SavedCase {
  size_t number = 0;
  bool is_stored = false;  // By an earlier run.
  std::optional<SavedCase> copy;
  Lines holders;                       // The kernels that have shown it in this run.
  std::optional<Diagnosis> diagnosis;  // By the first of them,
  std::string diagnosed_path;          // on this path.
};

class Casebook {
 public:
  struct Folders {
    std::optional<std::filesystem::path>
        own;  // Where findings are saved, as soon as they are made.
    std::optional<std::filesystem::path> copy;  // Gets each that is reproducible, too.
  };

  Casebook(std::span<const KernelInfo> kernels, const std::vector<SavedCase>& stored,
           Folders folders);

  // The entries for the kernel's library from `seen` on, which moves past them.
  std::vector<Entry> news_for(const KernelInfo& kernel, size_t& seen) const;
  // Finds the fault's entry or makes one, and saves that. What goes wrong becomes a warning.
  void enter(const KernelInfo& kernel, Fault& fault, KernelReport& report);
  Finding finding_of(const KernelInfo& kernel, const Fault& fault,
                     const ReplayLine& replay_line) const;

  // The first failure to write to its own folder.
  std::optional<std::string> write_error() const;

 private:
  bool is_related(const Entry& entry, const KernelInfo& kernel) const;
  size_t find_or_add(const KernelInfo& kernel, const CaseFile& file);
  void save(Entry& entry, bool has_new_case, KernelReport& report);

  mutable std::mutex mutex_;
  std::map<std::string, std::filesystem::path> plugins_;  // By kernel.
  std::vector<Entry> entries_;
  Folders folders_;
  std::optional<std::string> write_error_;
};

}  // namespace quantcheck
