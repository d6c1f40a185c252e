// One fault of one kernel: confirmed, shrunk and diagnosed.
#pragma once

#include <filesystem>
#include <optional>

#include "corpus/case_file.h"
#include "properties/diagnosis.h"

namespace quantcheck {

struct Finding {
  Case test;
  Failure failure;
  std::string path;
  std::string origin;  // The layer of a model that it was found in.
  Diagnosis diagnosis;
  std::string condition;
  std::string location;                    // Of the errors in `test`.
  std::string unshrunk_location;           // And in the case as it was found.
  std::shared_ptr<const Solved> unshrunk;  // While the search goes on.
  int64_t unshrunk_values = 0;
  int64_t cases_until_found = 0;
  int64_t duplicates = 0;
  bool reproducible = true;  // In a fresh worker.
  bool intermittent = false;
  std::filesystem::path file;
};

Finding finding_of(const Case& test, const Failure& failure, std::string path);

inline constexpr int kRepeatsIfIntermittent = 12;

// Leaves out a case's further runs from now on, if the failure shows in the first.
void run_once_if_enough(Experiments& experiments, const Result& confirmed);

// Runs the case alone in a fresh worker, a few times if need be. Nothing if it does not fail again.
// For a failure that comes and goes, raises the experiments' repeats. In a hurry, has them run each
// case once if that shows the failure.
std::optional<Result> confirm(Experiments& experiments, const Case& test, const Failure& failure);

// Stays on the failure, and within the contract.
Result shrink(const Experiments& experiments, const Result& confirmed);

// Diagnoses what shrink() made of a confirmed failure. Learning the condition takes longest, so it
// is left out unless `is_new` says yes to the rest.
Finding examine_shrunk(const Experiments& experiments, const Result& shrunk,
                       const Result& confirmed,
                       const std::function<bool(const Finding&)>& is_new = {});

// Diagnoses a confirmed failure as it is.
Finding examine(const Experiments& experiments, const Result& confirmed, const Case& unshrunk,
                const Hypothesis* established = nullptr);

// Diagnoses the failure of a related kernel's finding on this one. The cause and each cure are
// tested again, and the region starts as theirs.
Finding examine_like(const Experiments& experiments, const Result& shrunk, const Finding& theirs);

CaseFile case_file_of(const Finding& finding, const KernelIdentity& kernel);

// Sets its file. If the folder cannot be written, the file is a temporary one, and the result says
// so.
std::optional<std::string> save_finding(Finding& finding, const KernelIdentity& kernel,
                                        const std::filesystem::path& folder);

}  // namespace quantcheck
