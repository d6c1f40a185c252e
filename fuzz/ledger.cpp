#include "fuzz/ledger.h"

#include <fmt/core.h>

#include <algorithm>

#include "corpus/store.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostUnconfirmed = 4;

// For a failure that the fuzzer saw and a fresh worker does not show. Wrong outputs that are right
// in another run depend on something besides the case, as those of a misplaced buffer do.
Verdict failure_as_told(const CaseFile& file) {
  const FindingSummary told = summarize(file, {}, {});
  const Property property =
      told.kind == Kind::mismatch ? Property::same_at_any_address : told.property;
  return {Verdict::Outcome::failed, "", Failure{told.kind, property, told.failure}};
}

}  // namespace

Ledger::Ledger(const KernelInfo& kernel, KernelSummary earlier, const Workdir& workdir,
               const LedgerOptions& options)
    : workdir_(workdir),
      options_(options),
      worker_(kernel, options.timeout),
      known_(options.known, kernel.name),
      triage_(worker_, known_, options.interrupted),
      summary_(std::move(earlier)) {
  summary_.name = kernel.name;
  summary_.notes.clear();
  summary_.warnings.clear();
  summary_.add({.version = kernel.version, .isa = kernel.isa, .skipped = kernel.unavailable});
}

void Ledger::adopt_stored() {
  std::vector<FindingSummary> kept;
  for (FindingSummary stored : summary_.findings) {
    const CaseFile file = read_case(stored.file);
    const std::optional<Trial> trial = Trial::of(worker_, file.test);
    if (trial && known_.covering(*trial) != nullptr) {
      const fs::path aside = workdir_.set_aside(stored.file, fs::path(stored.file).filename());
      summary_.notes.push_back("now a known finding: " + aside.string());
      continue;
    }
    const std::optional<Cause> cause = from_name<Cause>(file.finding ? file.finding->cause : "");
    if (Finding* finding = stored.reproducible ? triage_.adopt(file.test, cause) : nullptr) {
      finding->file = stored.file;
      // What is known only from the file was saved just before a kill.
      if (stored.cases_until_found == 0)
        stored = summarize(*finding, worker_.kernel(), options_.style);
    } else if (stored.reproducible) {
      summary_.notes.push_back("no longer fails; delete it to clear the finding: " + stored.file);
    }
    kept.push_back(std::move(stored));
  }
  summary_.findings = std::move(kept);
}

void Ledger::save(Finding& finding) {
  if (auto warning = save_finding(finding, worker_.kernel(), workdir_.findings())) {
    summary_.add({.warnings = {*warning},
                  .findings = {summarize(finding, worker_.kernel(), options_.style)}});
    throw Error(*warning);
  }
  if (!options_.corpus || !finding.reproducible) return;
  try {
    save_case(*options_.corpus, case_file_of(finding, worker_.kernel()));
  } catch (const Error& error) {
    summary_.add({.warnings = {error.what()}});
  }
}

std::vector<FindingSummary> Ledger::settle(const fs::path& folder, bool is_inherited) {
  std::vector<FindingSummary> fresh;
  if (!fs::exists(folder)) return fresh;
  const auto is_interrupted = [&] {
    return options_.interrupted != nullptr && *options_.interrupted;
  };
  for (const fs::path& path : find_case_files(folder)) {
    CaseFile file;
    try {
      file = read_case(path);
    } catch (const Error& error) {
      summary_.warnings.push_back(
          fmt::format("{}; it is now {}.damaged", error.what(), path.string()));
      fs::rename(path, path.string() + ".damaged");
      continue;
    }
    std::optional<Trial> trial = Trial::of(worker_, file.test);
    if (!trial || known_.covering(*trial) != nullptr) {
      fs::remove(path);
      continue;
    }
    // A repeat of a hang, handed over before that was settled.
    const bool is_repeat = triage_.steps_around(*trial, true);
    worker_.refresh();
    Result result{std::move(*trial), {}};
    if (!is_repeat)
      result.verdict =
          check(worker_, file.test, result.trial.references(), known_.avoider(worker_));
    if (!is_repeat && !result.verdict.failure) {
      if (is_inherited) {
        const fs::path kept = workdir_.set_aside(path, stable_name(file));
        summary_.notes.push_back("a failure that an earlier run left does not repeat: " +
                                 kept.string());
        continue;
      }
      result.verdict = failure_as_told(file);
    }
    const int64_t cases = summary_.cases + std::atoll(path.filename().c_str());
    Finding* finding = triage_.add(result, std::max<int64_t>(cases, 1));
    std::optional<Finding> unconfirmed = triage_.take_unconfirmed();
    if (unconfirmed && std::ranges::count(summary_.findings, false, &FindingSummary::reproducible) <
                           kMostUnconfirmed)
      finding = &*unconfirmed;
    if (finding != nullptr && is_interrupted()) {
      // It stays where it is, for the next run to shrink in full.
      *finding = finding_of(file.test, *result.verdict.failure, result.trial.path());
      finding->reproducible = !unconfirmed;
      finding->condition = "true";
      finding->cases_until_found = cases;
      finding->file = path;
    } else if (finding != nullptr) {
      save(*finding);
    }
    if (finding != nullptr) {
      fresh.push_back(summarize(*finding, worker_.kernel(), options_.style));
      summary_.add({.findings = {fresh.back()}});
    }
    if (is_interrupted()) return fresh;
    fs::remove(path);
  }
  std::error_code not_empty;
  fs::remove(folder, not_empty);
  return fresh;
}

void Ledger::tell(SliceOrder& order) {
  for (const Finding* finding : triage_.findings()) {
    order.seen.push_back(finding->condition);
    if (!is_worth_avoiding(*finding, false)) continue;
    (finding->failure.is_slow() ? order.hangs : order.crashes).push_back(finding->condition);
  }
}

KernelSummary Ledger::summary() {
  KernelSummary summary = summary_;
  // Later failures widen a condition.
  for (const Finding* finding : triage_.findings()) {
    const auto shown =
        std::ranges::find(summary.findings, finding->file.string(), &FindingSummary::file);
    if (shown != summary.findings.end()) shown->condition = finding->condition;
  }
  if (triage_.unconfirmed() > 0)
    summary.warnings.push_back(
        fmt::format("{} failures did not repeat in a fresh worker", triage_.unconfirmed()));
  if (triage_.is_full()) summary.warnings.emplace_back(Triage::kFullWarning);
  if (summary.status() == Status::passed)
    std::ranges::move(doubts_about(summary, false), std::back_inserter(summary.warnings));
  return summary;
}

}  // namespace quantcheck
