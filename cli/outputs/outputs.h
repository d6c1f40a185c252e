// What a command leaves behind: files, errors and an exit status. A file that quantcheck did not
// write is never replaced without --force.
#pragma once

#include "cli/options/arguments.h"
#include "cli/outputs/console.h"
#include "reports/report.h"

namespace quantcheck {

enum ExitStatus : uint8_t {
  kPassed = 0,
  kFailed = 1,
  kBadInput = 2,
  kSkipped = 77,
  kInterrupted = 130
};

Style style_of(const Arguments& arguments);
// Prints the error and adds it to the report.
void complain(Report& report, const std::string& error);
// Prints the errors and warnings that have not been shown yet, and returns the exit status.
int conclude(const Report& run);
// Concludes, and writes the report files. If one cannot be written, the others still are.
int finish(const Arguments& arguments, const Report& run);

// Throws Error if the file exists, is not empty and fails `is_ours`, unless --force is given.
void require_replaceable(const Arguments& arguments, const std::filesystem::path& path,
                         const std::function<bool(std::string_view contents)>& is_ours);

// Writes a case for `generate`, `import` or `audit`. Without --force, it never replaces a finding
// or a file that the user has edited.
void write_case(const Arguments& arguments, const std::filesystem::path& path,
                const CaseFile& file);

// Replaces an earlier run's reports with `stand_in`, so that they cannot be mistaken for this
// run's. Throws Error if a report's file may not be replaced.
void withdraw_reports(const Arguments& arguments, const Report& stand_in);

}  // namespace quantcheck
