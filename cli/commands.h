// Each command returns its exit status, and throws Error for bad usage or a bad file.
#pragma once

#include "cli/arguments.h"
#include "corpus/known.h"
#include "generators/suites.h"
#include "reports/report.h"

namespace quantcheck {

int check_command(const Arguments& arguments);
int replay_files_command(const Arguments& arguments);
int shrink_command(const Arguments& arguments);
int generate_command(const Arguments& arguments);
int oracle_command(const Arguments& arguments);
int list_command(const Arguments& arguments);
int probe_command(const Arguments& arguments);
int import_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int audit_command(const Arguments& arguments);

// The layers of --model, and their neighbours. Lists the layers that it skips on standard error.
Suite suite_of_model(const Arguments& arguments);

// What the commands share.
Style style_of(const Arguments& arguments);
void print(std::string_view text);
void complain(RunReport& report, std::string error);
std::vector<KnownFinding> load_known(const Arguments& arguments, RunReport& report);
// Writes the report files, and gives the first exit status that applies.
int finish(const Arguments& arguments, const RunReport& report);

}  // namespace quantcheck
