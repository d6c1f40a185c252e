// Each command returns its exit status, and throws Error for bad usage or a bad file.
#pragma once

#include "cli/inputs/inputs.h"
#include "cli/outputs/outputs.h"

namespace quantcheck {

int check_command(const Arguments& arguments);
int fuzz_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int report_command(const Arguments& arguments);  // This also serves `merge`.
int init_command(const Arguments& arguments);
int replay_files_command(const Arguments& arguments);
int debug_command(const Arguments& arguments);
int known_command(const Arguments& arguments);
int shrink_command(const Arguments& arguments);
int generate_command(const Arguments& arguments);
int oracle_command(const Arguments& arguments);
int list_command(const Arguments& arguments);
int probe_command(const Arguments& arguments);
int import_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int audit_command(const Arguments& arguments);

// The first prints what `check --model` finds, and the second also writes its reports.
Report check_model(const Arguments& arguments);
int check_model_command(const Arguments& arguments);

// Implements `known --reason`.
int accept_finding(const Arguments& arguments, SavedCase saved);
// Writes the finding back to its file, and each of `split_off` to a new file beside it. `before` is
// the file as it was read: a search on the same corpus may have changed it since, which is an
// Error.
void rewrite_finding(const Arguments& arguments, const SavedCase& saved, const CaseFile& before,
                     const std::vector<CaseFile>& split_off = {});

}  // namespace quantcheck
