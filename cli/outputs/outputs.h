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
// Concludes, and also writes the report files.
int finish(const Arguments& arguments, const Report& run);

// Throws Error if there is a file with something in it that is not ours.
void require_replaceable(const Arguments& arguments, const std::filesystem::path& path,
                         const std::function<bool(std::string_view contents)>& is_ours);

// A case that `generate`, `import` or `audit` has made. It replaces no finding or recorded result.
void write_case(const Arguments& arguments, const std::filesystem::path& path,
                const CaseFile& file);

// Puts this in place of an earlier run's reports, so that they cannot pass for this run's. Throws
// Error if a report's file is not replaceable.
void withdraw_reports(const Arguments& arguments, const Report& stand_in);

// False if one could not be written; the others still are.
bool write_reports(const Arguments& arguments, const Report& run);

}  // namespace quantcheck
