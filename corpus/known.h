// Findings that someone has accepted, and the conditions under which they are expected.
#pragma once

#include <filesystem>
#include <vector>

#include "corpus/case_file.h"
#include "corpus/condition.h"

namespace quantcheck {

struct KnownFinding {
  std::filesystem::path file;
  Case test;
  std::string reason;
  std::string kernel;                // The one it was seen on.
  std::vector<std::string> kernels;  // Globs for the others.
  Condition where;
  bool is_reproducible = true;  // If not, one pass does not mean that it is mended.
  std::string kind;
  std::string cause;

  bool concerns(const std::string& kernel_name) const;
};

std::optional<KnownFinding> known_finding_in(const std::filesystem::path& path,
                                             const CaseFile& file);

struct KnownCorpus {
  std::vector<KnownFinding> findings;
  std::vector<std::string> errors;  // One per bad file; the others are still read.
};

// A folder that does not exist yet is an empty corpus.
KnownCorpus read_known_findings(const std::filesystem::path& folder);

}  // namespace quantcheck
