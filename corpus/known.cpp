#include "corpus/known.h"

#include <algorithm>

#include "corpus/store.h"
#include "oracle/error.h"

namespace quantcheck {

bool KnownFinding::concerns(const std::string& kernel_name) const {
  const auto matches = [&](const std::string& glob) { return matches_glob(glob, kernel_name); };
  return matches(kernel) || std::ranges::any_of(kernels, matches);
}

std::optional<KnownFinding> known_finding_in(const std::filesystem::path& path,
                                             const CaseFile& file) {
  if (!file.finding || !file.finding->known) return std::nullopt;
  const Known& known = *file.finding->known;
  return KnownFinding{path,
                      file.test,
                      known.reason,
                      file.finding->kernel,
                      known.kernels,
                      Condition::parse(known.where),
                      file.finding->reproducible,
                      file.finding->kind,
                      file.finding->cause};
}

KnownCorpus read_known_findings(const std::filesystem::path& folder) {
  KnownCorpus corpus;
  std::error_code code;
  if (!std::filesystem::exists(folder, code)) return corpus;
  if (!std::filesystem::is_directory(folder, code)) {
    throw Error(folder.string() + ": the corpus must be a folder");
  }
  for (const std::filesystem::path& path : find_case_files(folder)) {
    try {
      if (auto known = known_finding_in(path, read_case(path)))
        corpus.findings.push_back(std::move(*known));
    } catch (const Error& error) {
      corpus.errors.emplace_back(error.what());
    }
  }
  return corpus;
}

}  // namespace quantcheck
