// A campaign's folder: docs/fuzzing.md gives the layout. Every function throws Error.
#pragma once

#include <filesystem>

#include "corpus/known.h"
#include "properties/record.h"

namespace quantcheck {

inline constexpr int kWorkdirFormat = 1;

class Workdir {
 public:
  enum class Access : uint8_t { read, write };

  static bool is_one(const std::filesystem::path& path);

  // To write, makes the folder if need be, and holds it against every other writer.
  Workdir(std::filesystem::path root, Access access);
  Workdir(const Workdir&) = delete;
  Workdir& operator=(const Workdir&) = delete;
  ~Workdir();

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path findings() const { return root_ / "findings"; }
  std::filesystem::path pending() const { return root_ / "pending"; }
  std::filesystem::path inputs(const std::string& kernel) const;

  // All that is saved, with the files as they open from the working directory. A finding's file
  // is there even if the campaign was killed before it could write the report. The last run's
  // errors are there for readers, and a writer starts afresh.
  Report read_report(const ReplayLine& replay_line) const;
  void write_report(Report run) const;
  // Marks it unfinished, so that it does not stand for a run that fails to start.
  void withdraw_report() const;

  // The records of failures that have not been triaged. One that cannot be read is among the run's
  // warnings.
  std::vector<std::filesystem::path> pending_cases() const;
  std::vector<SavedCase> read_pending(Report& run) const;
  // One stands for a kernel that has no finding.
  void add_pending(Report& run, const ReplayLine& replay_line) const;

  // Moves a case that no longer counts out of the way, and returns where to.
  std::filesystem::path set_aside(const std::filesystem::path& file, const std::string& name) const;

  // Copies the other's inputs and pending failures.
  void take_inputs_of(const Workdir& other) const;

 private:
  void create() const;
  void check_format() const;
  Report read_counts() const;

  std::filesystem::path root_;
  int lock_ = -1;
};

}  // namespace quantcheck
