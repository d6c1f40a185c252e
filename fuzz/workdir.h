// A workdir is a campaign's folder. docs/fuzzing.md gives the layout. Every function may throw
// Error.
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

  // With write access, this makes the folder if need be, and locks out every other writer.
  Workdir(std::filesystem::path root, Access access);
  Workdir(const Workdir&) = delete;
  Workdir& operator=(const Workdir&) = delete;
  ~Workdir();

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path findings() const { return root_ / "findings"; }
  std::filesystem::path pending() const { return root_ / "pending"; }
  std::filesystem::path inputs(const std::string& kernel) const;

  // Returns all that is saved, with paths that open from the working directory. A finding is listed
  // even if the campaign was killed before it could write the report. Only a reader gets the last
  // run's errors.
  Report read_report(const ReplayLine& replay_line) const;
  void write_report(Report run) const;
  // Marks the report as unfinished, so that it cannot pass for that of a run which fails to start.
  void withdraw_report() const;

  // These list and read the records of untriaged failures. An unreadable record becomes a warning.
  std::vector<std::filesystem::path> pending_cases() const;
  std::vector<SavedCase> read_pending(Report& run) const;
  // Warns of the records. For a kernel with no finding, its first record is reported as one.
  void add_pending(Report& run, const ReplayLine& replay_line) const;

  // Moves a case that no longer counts out of the way, and returns its new path.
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
