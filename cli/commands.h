// Each command returns its exit status, and throws Error for bad usage or a bad file.
#pragma once

#include "cli/arguments.h"
#include "cli/console.h"
#include "properties/search/search.h"
#include "reports/report.h"
#include "worker/catalog.h"

namespace quantcheck {

int check_command(const Arguments& arguments);
int fuzz_command(const Arguments& arguments);
int bench_command(const Arguments& arguments);
int report_command(const Arguments& arguments);  // And merge.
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

// The layers of --model, and their neighbours. Lists the layers that it skips on standard error.
Suite suite_of_model(const Arguments& arguments, bool only_layers);

// What the commands share.
Style style_of(const Arguments& arguments);
ReplayLine replay_line_of(const Arguments& arguments);
void complain(Report& report, const std::string& error);
Catalog catalog_of(const Arguments& arguments);
// Those of --kernel and --plugin. Throws Error if --against has a baseline for none of them.
std::vector<KernelInfo> selected_kernels(const Arguments& arguments);
// Those of --kernel, or else those that the file names, or else those of --plugin.
std::vector<KernelInfo> kernels_for(const Arguments& arguments, Catalog& catalog,
                                    const SavedCase& saved);
// That of --suite, --shape or --model.
std::optional<Suite> suite_of(const Arguments& arguments, std::span<const KernelInfo> kernels,
                              const Settings& settings, bool only_layers = false);
// All but the suite. It reads the corpus, and what is wrong with that goes into the report.
SearchOptions options_of(const Arguments& arguments, Report& report);
// Each case among the files and folders given. One bad file does not stop the others.
void for_each_case(const Arguments& arguments, Report& report,
                   const std::function<void(const SavedCase&)>& visit);

void print_end(const Report& run, const Style& style);  // Skipped kernels, faults and totals.
// Prints the errors that have not been shown, and gives the first status that applies.
int conclude(const Report& run);
// Writes the report files too.
int finish(const Arguments& arguments, const Report& run);

}  // namespace quantcheck
