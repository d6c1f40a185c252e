#include "corpus/known.h"

#include <algorithm>

#include "corpus/store.h"
#include "oracle/error.h"

namespace quantcheck {

std::vector<const CaseFile*> cases_in(const CaseFile& file) {
  std::vector<const CaseFile*> cases{&file};
  for (const CaseFile& variant : file.variants) cases.push_back(&variant);
  return cases;
}

bool names_kernel(const CaseFile& file, const std::string& kernel) {
  return file.finding &&
         (file.finding->kernel == kernel || std::ranges::count(file.finding->kernels, kernel) > 0);
}

bool guards(const CaseFile& file, const CaseFile& one, const std::string& kernel) {
  if (!file.finding || file.finding->known) return false;
  const auto is_its_own = [&](const CaseFile* any) {
    return any->finding && any->finding->kernel == kernel;
  };
  // A kernel with no case of its own has shown the first.
  return std::ranges::any_of(cases_in(file), is_its_own)
             ? is_its_own(&one)
             : &one == &file && names_kernel(file, kernel);
}

bool KnownFinding::concerns(const std::string& kernel) const {
  const auto matches = [&](const std::string& glob) { return matches_glob(glob, kernel); };
  return names_kernel(file, kernel) || matches(record().kernel) ||
         std::ranges::any_of(record().known->kernels, matches);
}

bool KnownFinding::excuses(Kind kind, std::string_view site) const {
  const bool is_overrun = kind == Kind::out_of_bounds;
  const auto is_listed = [&](const std::string& excuse) {
    return excuse == name_of(kind) || (is_overrun && site.ends_with(excuse));
  };
  if (std::ranges::any_of(record().known->excuses, is_listed)) return true;
  if (kind != from_name<Kind>(record().kind).value_or(Kind::mismatch)) return false;
  // A file with no site has the buffer in its note, unless someone has rewritten that.
  const auto own = std::ranges::find_if(kBufferNames, [&](std::string_view name) {
    return record().site.empty()
               ? file.note.find("of the " + std::string(name)) != std::string::npos ||
                     file.note.find("its own " + std::string(name)) != std::string::npos
               : record().site.ends_with(name);
  });
  return !is_overrun || own == std::end(kBufferNames) || site.ends_with(*own);
}

bool KnownFinding::excuses_models() const {
  return std::ranges::count(record().known->excuses, kModelsExcuse) > 0;
}

std::optional<KnownFinding> known_finding_in(const SavedCase& saved) {
  const std::optional<FindingRecord>& finding = saved.file.finding;
  if (!finding || !finding->known) return std::nullopt;
  return KnownFinding{saved, Condition::parse(finding->known->where)};
}

Corpus read_corpus(const std::filesystem::path& folder) {
  Corpus corpus;
  std::error_code code;
  if (!std::filesystem::exists(folder, code)) return corpus;
  if (!std::filesystem::is_directory(folder, code)) {
    throw Error(folder.string() + ": the corpus must be a folder");
  }
  for (const std::filesystem::path& path : find_case_files(folder)) {
    try {
      SavedCase saved{path, read_case(path)};
      if (auto known = known_finding_in(saved)) corpus.known.push_back(std::move(*known));
      if (saved.file.finding) corpus.findings.push_back(std::move(saved));
    } catch (const Error& error) {
      corpus.errors.emplace_back(error.what());
    }
  }
  return corpus;
}

}  // namespace quantcheck
