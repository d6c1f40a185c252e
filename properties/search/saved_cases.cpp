#include "properties/search/saved_cases.h"

#include <fmt/format.h>

#include <algorithm>

#include "corpus/title.h"
#include "generators/edits/setters.h"
#include "generators/values/overflow.h"
#include "oracle/validate.h"
#include "properties/check/failure.h"
#include "properties/replay/retest.h"

namespace quantcheck {
namespace {

// Adapts another kernel's case to this one. A library may have one kernel for each type of input.
Case as_taken_by(Worker& worker, const Case& theirs) {
  Case test = theirs;
  if (!worker.select(test) && test.has_weights()) {
    const DType other = test.input().dtype == DType::u8 ? DType::s8 : DType::u8;
    for_each_input(test, [&](Tensor& input) { set_dtype(input, other); });
  }
  conform_weights(test, worker.contract());
  // The other tolerances hold only for the data that the output was fitted to.
  if (test != theirs) test.tolerance = Tolerance::steps;
  return test;
}

// This is looser than equality, since a crash's place moves with each build, and an older file may
// lack the site or the access.
bool is_as_saved(const Signature& now, const Signature& saved) {
  return now.kind == saved.kind &&
         (now.kind == Kind::crash || (now.kind != Kind::mismatch && saved.site.empty()) ||
          now.site == saved.site) &&
         (saved.access == Access::unknown || now.access == saved.access);
}

}  // namespace

void SavedCases::take_up_records() {
  for (const SavedCase& record : options_.records) {
    if (names_kernel(record.file, harness_.kernel().name) && !harness_.settings().is_interrupted())
      take_up(record);
  }
  if (!options_.records.empty()) fetch_new_entries();  // A record may now be a regression case.
}

// A record that is not run stays on disk, and a campaign goes on counting it.
void SavedCases::take_up(const SavedCase& record) {
  const CaseFile& file = record.file;
  const std::optional<Trial> trial = Trial::of(harness_.worker(), file.test);
  if (trial && !harness_.is_wanted(*trial)) return;
  std::optional<Result> result;
  if (trial)
    result = harness_.run(*trial, {file.history, tuning::kTriesIfFlaky}, budget_.saved_runs());
  if (result && result->verdict.state == Verdict::State::cut_short) return;
  if (result) triage_.add(*result);
  const bool is_settled = result && (result->verdict.state == Verdict::State::known ||
                                     result->verdict.bring_forward([&](const Failure& failure) {
                                       return is_as_saved(failure.signature(), signature_of(file));
                                     }));
  if (!is_settled && trial && file.finding->build == triage_.records().build()) {
    // This very build has failed, so the failure counts although it has not come again.
    Result seen{.trial = *trial, .history = file.history};
    seen.verdict.fail(failure_in(file));
    triage_.add(seen);
  } else if (!is_settled) {
    CaseFile regression{.test = file.test, .finding = file.finding, .note = file.note};
    regression.finding->reproducible = true;
    regression.finding->build.clear();
    store_.add_regression_case(regression);
  }
  triage_.records().adopt(record.path);
}

void SavedCases::fetch_new_entries() {
  std::ranges::move(store_.news_for(harness_.kernel(), entries_seen_),
                    std::back_inserter(new_entries_));
}

void SavedCases::run_new_entries() {
  for (const Entry& entry : std::exchange(new_entries_, {})) {
    if (!harness_.settings().is_interrupted()) run_entry(entry);
  }
}

void SavedCases::run_entry(const Entry& entry) {
  const std::string& kernel = harness_.kernel().name;
  const bool is_named = names_kernel(entry.file, kernel);
  bool is_adopted = false;
  Run of_reproducer = Run::unclear;
  bool is_skipped = false;
  for (const CaseFile* file : cases_in(entry.file)) {
    if (is_adopted && !is_named) break;
    const Run run = run_case(entry, *file, is_adopted);
    is_skipped |= run == Run::out_of_time;
    if (file == &reproducer_for(entry.file, kernel)) of_reproducer = run;
  }
  if (!is_named || !entry.is_stored) return;
  ++regression_cases_;
  skipped_ += is_skipped && !harness_.settings().is_interrupted() ? 1 : 0;
  if (!is_adopted && options_.is_open && options_.is_open(entry.path, kernel))
    settle_open_finding(entry, of_reproducer);
}

SavedCases::Run SavedCases::run_case(const Entry& entry, const CaseFile& file, bool& is_adopted) {
  const bool is_named = names_kernel(entry.file, harness_.kernel().name);
  const Signature saved = signature_of(file);
  const How how = is_named ? budget_.saved_runs() : budget_.late_runs();
  if (how.deadline && Clock::now() >= *how.deadline) return Run::out_of_time;
  // Another kernel's hang or unrepeated failure would take long to try, so it is left to the
  // search.
  if (!is_named && (saved.kind == Kind::timeout || (file.finding && !file.finding->reproducible)))
    return Run::unclear;
  const bool is_guard = entry.is_stored && guards(entry.file, file, harness_.kernel().name);
  Case test = as_taken_by(harness_.worker(), file.test);
  // If the case had to be adapted, the saved case itself may be outside the contract.
  if (is_guard && test != file.test) harness_.exempt_regression(entry.path, file.test);
  const std::optional<Trial> trial =
      find_flaw(test) ? std::nullopt : Trial::of(harness_.worker(), std::move(test));
  if (!trial && is_guard) harness_.note_refused_regression(entry.path, file.test);
  if (!trial || !harness_.is_wanted(*trial)) return Run::unclear;

  Setup setup = setup_of(file);
  setup.is_fresh = is_named || !setup.history.empty();
  const int64_t affordable = std::max(tuning::kTriesIfUnseen, affordable_tries(trial->test()));
  const bool is_too_rare = setup.tries > affordable;
  setup.tries = std::min(setup.tries, affordable);
  Result result = harness_.run(*trial, setup, how);
  const Verdict::State state = result.verdict.state;
  if (state == Verdict::State::cut_short) return Run::out_of_time;
  if (state == Verdict::State::refused && is_guard)
    harness_.note_refused_regression(entry.path, file.test);
  if (state == Verdict::State::outside_contract && is_guard)
    harness_.exempt_regression(entry.path, file.test);
  if (state == Verdict::State::passed && is_too_rare && is_guard)
    add_new(harness_.report().notes,
            {entry.path.string() + " fails too rarely for a search to wait; `replay` does"});
  if (!result.verdict.failure) return state == Verdict::State::passed ? Run::passed : Run::unclear;

  const bool is_theirs = result.verdict.bring_forward([&](const Failure& failure) {
    return is_as_saved(failure.signature(), saved);
  }) && result.trial.test() == trial->test() &&
                         (!entry.diagnosis || &file != &entry.file ||
                          entry.diagnosis->predicts(result, harness_.contract().accuracy));
  // A second case of one file may be another bug, if an earlier release has put it there.
  if (is_theirs && !is_adopted && triage_.adopt(entry, file, result, setup.is_fresh)) {
    is_adopted = true;
  } else {
    triage_.add(result);
  }
  return Run::failed;
}

void SavedCases::settle_open_finding(const Entry& entry, Run run) {
  KernelReport& report = harness_.report();
  const CaseFile& file = reproducer_for(entry.file, report.name);
  if (run != Run::passed) return triage_.count_stored(key_of(file));
  std::vector<Result> failures;
  const Standing standing = retest(harness_, file, nullptr, budget_.saved_runs(), failures);
  for (const Result& failure : failures) {
    if (harness_.is_wanted(failure.trial)) triage_.add(failure);
  }
  if (standing.state == Standing::State::fixed) {
    report.fixed.push_back({entry.path.string(), title_of(file)});
    return;
  }
  triage_.count_stored(key_of(file));
  report.notes.push_back(
      fmt::format("{} has passed once, but is not fixed, since {}; deleting the file dismisses it",
                  entry.path.string(), standing.doubt));
}

std::optional<std::string> SavedCases::shortfall() const {
  if (skipped_ == 0) return std::nullopt;
  return fmt::format("the time was up before {} of its {} regression cases had run; give more time",
                     skipped_, regression_cases_);
}

}  // namespace quantcheck
