// A corpus is a folder of findings. A finding is known if the user has accepted its bug, and its
// `known` block then says which failures it excuses.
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

// Returns the condition inside which the kernel was seen to fail, if the record has a valid one.
std::optional<Condition> learnt_condition(const FindingRecord& record);

// Returns the file's own case, and then its variants.
std::vector<const CaseFile*> cases_in(const CaseFile& file);

// Whether the file's finding was seen on the kernel.
bool names_kernel(const CaseFile& file, const std::string& kernel);

// Returns the first of the file's cases that was seen on the kernel, or else the file's own case.
const CaseFile& reproducer_for(const CaseFile& file, const std::string& kernel);

// Whether `one`, which is a case of the file, is a regression case that the kernel must go on
// running. A known finding's case is not, since a library may decline it on another CPU.
bool guards(const CaseFile& file, const CaseFile& one, const std::string& kernel);

// This word in `excuses` accepts the bug in a model's own layers too.
inline constexpr std::string_view kModelsExcuse = "models";

struct KnownFinding : SavedCase {
  Condition where;
  Signature signature;

  const FindingRecord& record() const { return *file.finding; }
  const std::string& reason() const { return file.finding->known->reason; }
  bool concerns(const std::string& kernel) const;
  // A known finding excuses failures like its own, and those that its `excuses` lists.
  bool excuses(const Signature& failure) const;
  bool excuses_some(Kind kind) const;
  bool excuses_models() const;
};

std::optional<KnownFinding> known_finding_in(const SavedCase& saved);

struct Corpus {
  std::vector<SavedCase> findings;  // These include the known findings.
  std::vector<KnownFinding> known;
  std::vector<std::string> errors;  // Each bad file gives one. The other files are still read.
};

// A folder that does not exist yet is an empty corpus.
Corpus read_corpus(const std::filesystem::path& folder);

}  // namespace quantcheck
