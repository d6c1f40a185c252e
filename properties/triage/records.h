// A record is a failure on disk. It lasts from when the failure is seen until triage has saved the
// finding. If the run is killed in between, the next run takes up its records.
#pragma once

#include <mutex>
#include <set>

#include "properties/harness/harness.h"

namespace quantcheck {

inline constexpr std::string_view kUntriagedWarning =
    "some failures are saved in pending/ but not triaged; the next run takes them up";

class Records {
 public:
  // With no folder, nothing is written.
  Records(const KernelInfo& kernel, std::optional<std::filesystem::path> folder)
      : kernel_(kernel), folder_(std::move(folder)) {}

  // Any number of threads may call this. It returns the file, or an empty path if it cannot write.
  std::filesystem::path add(const Result& failed);
  // Takes charge of a record that an earlier run has left.
  void adopt(const std::filesystem::path& record) { files_.insert(record); }
  void remove_all_but(const std::set<std::filesystem::path>& kept);

  // Returns a fingerprint that tells one build of the kernel's plugin from another.
  const std::string& build();

 private:
  const KernelInfo& kernel_;
  std::optional<std::filesystem::path> folder_;
  std::mutex mutex_;
  std::once_flag has_build_;
  std::string build_;
  std::set<std::filesystem::path> files_;
};

}  // namespace quantcheck
