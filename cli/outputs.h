// The files that a user names for a command to write. None that quantcheck did not write is
// replaced without --force.
#pragma once

#include "cli/arguments.h"
#include "properties/record.h"

namespace quantcheck {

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
