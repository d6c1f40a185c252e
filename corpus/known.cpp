#include "corpus/known.h"

#include <algorithm>

#include "corpus/store.h"
#include "oracle/contract.h"
#include "oracle/error.h"

namespace quantcheck {
namespace {

// Returns the class at the start of a text such as "KeyError: x", or nothing if there is none.
std::string_view exception_in(std::string_view site) {
  const std::string_view word = site.substr(0, site.find_first_of(": "));
  return word.ends_with("Error") || word.ends_with("Exception") ? word : "";
}

}  // namespace

std::optional<Condition> learnt_condition(const FindingRecord& record) try {
  // Earlier releases wrote "true" for a finding that had no condition.
  if (record.condition.empty() || record.condition == "true") return std::nullopt;
  return Condition::parse(record.condition);
} catch (const Error&) {
  return std::nullopt;  // The condition is only a proposal, which anyone may have edited.
}

std::vector<const CaseFile*> cases_in(const CaseFile& file) {
  std::vector<const CaseFile*> cases{&file};
  for (const CaseFile& variant : file.variants) cases.push_back(&variant);
  return cases;
}

bool names_kernel(const CaseFile& file, const std::string& kernel) {
  return file.finding &&
         (file.finding->kernel == kernel || std::ranges::count(file.finding->kernels, kernel) > 0);
}

const CaseFile& reproducer_for(const CaseFile& file, const std::string& kernel) {
  const std::vector<const CaseFile*> cases = cases_in(file);
  const auto own = std::ranges::find_if(
      cases, [&](const CaseFile* one) { return record_of(*one).kernel == kernel; });
  return own != cases.end() ? **own : *cases.front();
}

bool guards(const CaseFile& file, const CaseFile& one, const std::string& kernel) {
  if (!file.finding || file.finding->known) return false;
  // A kernel that has no case of its own in the file has failed on the file's first case.
  return record_of(one).kernel == kernel ||
         (&one == &reproducer_for(file, kernel) && names_kernel(file, kernel));
}

bool KnownFinding::concerns(const std::string& kernel) const {
  const auto matches = [&](const std::string& glob) { return matches_glob(glob, kernel); };
  return names_kernel(file, kernel) || matches(record().kernel) ||
         std::ranges::any_of(record().known->kernels, matches);
}

bool KnownFinding::excuses(const Signature& failure) const {
  const bool is_overrun = failure.kind == Kind::out_of_bounds;
  const auto is_listed = [&](const std::string& excuse) {
    return excuse == name_of(failure.kind) || (is_overrun && buffer_in(failure.site) == excuse);
  };
  if (std::ranges::any_of(record().known->excuses, is_listed)) return true;
  if (failure.kind != signature.kind) return false;
  if (failure.kind == Kind::timeout || (failure.kind == Kind::clobber && !signature.site.empty()))
    return failure.site == signature.site;
  // A crash moves with each build, so only the way in which the process dies has to match.
  if (failure.kind == Kind::crash && !signature.site.empty()) {
    // A bad pointer may or may not be null.
    const auto way = [](const std::string& site) {
      return way_to_die(site) == "null" ? "signal 11" : way_to_die(site);
    };
    return way(failure.site) == way(signature.site);
  }
  // A message may change with each version, so only the class of a Python exception has to match.
  if (failure.kind == Kind::error && !exception_in(signature.site).empty())
    return exception_in(failure.site) == exception_in(signature.site);
  // These bugs leave the outputs of ordinary runs right, so they excuse no ordinary mismatch.
  if (needs_baseline(signature) || needs_thorough_check(signature.site))
    return failure.site == signature.site;
  // One wrong sum can show in any of a case's runs, so the site of a mismatch does not matter.
  if (!is_overrun) return true;
  // A known write excuses a read too, since a read-modify-write meets a guard page as a read.
  if (signature.access == Access::read && failure.access == Access::write) return false;
  if (signature.site == kFreedBlockSite || failure.site == kFreedBlockSite)
    return failure.site == signature.site;
  return signature.site.empty() || buffer_in(failure.site) == buffer_in(signature.site);
}

bool KnownFinding::excuses_some(Kind kind) const {
  return kind == signature.kind || std::ranges::count(record().known->excuses, name_of(kind)) > 0;
}

bool KnownFinding::excuses_models() const {
  return std::ranges::count(record().known->excuses, kModelsExcuse) > 0;
}

std::optional<KnownFinding> known_finding_in(const SavedCase& saved) {
  const std::optional<FindingRecord>& finding = saved.file.finding;
  if (!finding || !finding->known) return std::nullopt;
  // Each further operator has code of its own. So a finding reaches from one to another, or between
  // them and the first four, only if its condition says so.
  Condition where = Condition::parse(finding->known->where);
  const Op own = saved.file.test.op;
  std::vector<Op> operators =
      is_further_operator(own) ? std::vector{own} : Contract::default_operators();
  std::ranges::copy(where.named_operators(), std::back_inserter(operators));
  where.limit_to(std::move(operators));
  return KnownFinding{saved, std::move(where), signature_of(saved.file)};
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
      // Another run on this corpus removes the record of a failure once it has triaged it.
      if (std::filesystem::exists(std::filesystem::symlink_status(path, code)))
        corpus.errors.emplace_back(error.what());
    }
  }
  return corpus;
}

}  // namespace quantcheck
