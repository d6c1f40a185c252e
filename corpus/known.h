// A corpus's findings, and the terms on which someone has accepted some of them.
#pragma once

#include <filesystem>
#include <vector>

#include "corpus/signature.h"
#include "oracle/conditions/condition.h"

namespace quantcheck {

struct SavedCase {
  std::filesystem::path path;
  CaseFile file;
};

// A file's own case, and then its variants.
std::vector<const CaseFile*> cases_in(const CaseFile& file);

// Whether the file's finding was seen on the kernel.
bool names_kernel(const CaseFile& file, const std::string& kernel);

// The one case of the file that stands for the finding on that kernel: the first that was seen on
// it, or else the file's own.
const CaseFile& reproducer_for(const CaseFile& file, const std::string& kernel);

// Whether the kernel must still run one of the file's cases: it was seen to fail on it, and that
// has not been accepted. A library may decline a known finding's case on another CPU.
bool guards(const CaseFile& file, const CaseFile& one, const std::string& kernel);

// In `excuses`: the fault is accepted in a model's own layers too.
inline constexpr std::string_view kModelsExcuse = "models";

struct KnownFinding : SavedCase {
  Condition where;
  Signature signature;

  const FindingRecord& record() const { return *file.finding; }
  const std::string& reason() const { return file.finding->known->reason; }
  bool concerns(const std::string& kernel) const;
  // It excuses failures like its own, and those that it lists.
  bool excuses(const Signature& failure) const;
  bool excuses_some(Kind kind) const;
  bool excuses_models() const;
};

std::optional<KnownFinding> known_finding_in(const SavedCase& saved);

struct Corpus {
  std::vector<SavedCase> findings;  // Known or not.
  std::vector<KnownFinding> known;
  std::vector<std::string> errors;  // One per bad file; the others are still read.
};

// A folder that does not exist yet is an empty corpus.
Corpus read_corpus(const std::filesystem::path& folder);

}  // namespace quantcheck
