// Each command returns its exit status, and throws Error for bad usage or a bad file.
#pragma once

#include "cli/arguments.h"
#include "corpus/known.h"
#include "generators/suites.h"
#include "properties/catalog.h"
#include "properties/replay.h"
#include "reports/report.h"

namespace quantcheck {

int check_command(const Arguments& arguments);
int fuzz_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int report_command(const Arguments& arguments);  // And merge.
int init_command(const Arguments& arguments);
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
Suite suite_of_model(const Arguments& arguments, bool only_layers);

// What the commands share.
Style style_of(const Arguments& arguments);
void print(std::string_view text);
void complain(RunReport& report, std::string error);
std::vector<KnownFinding> load_known(const Arguments& arguments, RunReport& report);
Catalog catalog_of(const Arguments& arguments);
// That of --suite or --model.
std::optional<Suite> suite_of(const Arguments& arguments, bool only_layers = false);
// Each case among the files and folders given. One bad file does not stop the others.
void for_each_case(const Arguments& arguments, RunReport& report,
                   const std::function<void(const SavedCase&)>& visit);

// Every kernel and the totals, and the errors on standard error.
void print_run(const RunSummary& run, const Style& style);
int exit_status(const RunSummary& run);  // The first that applies.
// Writes the report files, and gives the exit status.
int finish(const Arguments& arguments, const RunSummary& run);

}  // namespace quantcheck
