// Turns the parsed arguments into what a command works on: kernels, cases and settings.
#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "cli/options/arguments.h"
#include "corpus/store.h"
#include "models/inputs.h"
#include "properties/search/search.h"
#include "worker/catalog.h"

namespace quantcheck {

Catalog catalog_of(const Arguments& arguments);
// Returns the kernels that --kernel and --plugin select. Throws Error if --against has a baseline
// for none of them.
std::vector<KernelInfo> selected_kernels(const Arguments& arguments);
std::vector<KernelInfo> selected_kernels(const Arguments& arguments, Catalog& catalog);
// Throws Error unless exactly one kernel is selected and that kernel can run here.
KernelInfo only_kernel(const Arguments& arguments);
// Returns what --rounding and --accuracy declare for a kernel that quantcheck does not run.
inline Accuracy accuracy_of(const Arguments& arguments) {
  return {arguments.rounding.value_or(Rounding::unspecified), arguments.accuracy.value_or("")};
}
// Returns the kernels to run a case file on: those of --kernel, or else those that the file names,
// or else those of --plugin.
std::vector<KernelInfo> kernels_for(const Arguments& arguments, Catalog& catalog,
                                    const SavedCase& saved);
Lines kernels_named_in(const FindingRecord& finding);

// Returns the cases of --suite, --shape or --model. A model's layers come without neighbours.
std::optional<Suite> suite_of(const Arguments& arguments, std::span<const KernelInfo> kernels,
                              const Settings& settings);
// Prints the notes about the model's layers, and returns its suite. See model_suite().
Suite suite_of_model(const Arguments& arguments, const QuantizedModel& model, bool only_layers,
                     LayerInputs real = {});
// Visits each case in the files and folders that were given. A bad file becomes an error in the
// report, and does not stop the others.
void for_each_case(const Arguments& arguments, Report& report,
                   const std::function<void(const SavedCase&)>& visit);

// Reads the model with the sizes of --shape.
QuantizedModel read_sized_model(const Arguments& arguments);
// Throws Error if the model has no layer that a case can hold.
void require_layers(const Arguments& arguments, const QuantizedModel& model);
std::string skipped_lines(const QuantizedModel& model);

ReplayLine replay_line_of(const Arguments& arguments);
// Returns every search option but the suite. Errors in reading the corpus go into the report.
SearchOptions options_of(const Arguments& arguments, Report& report);

}  // namespace quantcheck
