#include "properties/replay.h"

#include <fmt/core.h>

#include <algorithm>

namespace quantcheck {
namespace {

using State = Replay::State;

// Diagnosis runs hundreds of variations, which for a layer of a real model would take minutes.
bool is_cheap(const Case& test) { return work_of(test) < 1e6; }

Replay add_failure(Finding finding, const SavedCase& saved, KernelOutcome& outcome) {
  finding.file = saved.path;
  finding.cases_until_found = outcome.cases;
  outcome.findings.push_back(std::move(finding));
  return {State::failed};
}

}  // namespace

void require_achievable(const SavedCase& saved) {
  const Case& test = saved.file.test;
  if (test.tolerance == Tolerance::steps) return;
  const std::vector<Reference> references = references_of(test);
  for (size_t call = 0; call < references.size(); ++call) {
    const Output& output =
        call < test.earlier_calls.size() ? test.earlier_calls[call].output : test.output;
    if (is_achievable(test, output, references[call])) continue;
    throw Error(
        fmt::format("{}: tolerance: is \"{}\", but the output's range is not fitted to the "
                    "reference, so no kernel could pass; use \"steps\"",
                    saved.path.string(), name_of(test.tolerance)));
  }
}

Replay replay(Worker& worker, const SavedCase& saved, std::span<const KnownFinding> known,
              KernelOutcome& outcome) {
  if (!worker.kernel().unavailable.empty()) return {State::skipped, worker.kernel().unavailable};
  worker.refresh();
  std::optional<Trial> trial =
      saved.solved ? Trial::of(worker, saved.solved) : Trial::of(worker, saved.file.test);
  if (!trial) return {State::declined, "select() does not take it"};
  saved.solved = trial->solved();
  const KnownSet known_set(known, worker.kernel().name);
  const KnownFinding* covering = known_set.covering(*trial);
  // As in a search, a case is not blamed for differing from a twin that is known to be wrong.
  const Avoid avoid = covering == nullptr ? known_set.avoider(worker) : Avoid();
  Verdict verdict = check(worker, trial->test(), trial->references(), avoid);
  if (verdict.failure && covering == nullptr) {
    if (auto later = check_if_only_slow(worker, trial->test(), *verdict.failure, avoid)) {
      outcome.warnings.push_back(saved.path.string() + " finished only after the timeout");
      verdict = std::move(*later);
    }
  }
  if (verdict.outcome == Verdict::Outcome::outside_contract) {
    return {State::skipped, "outside the contract: " + verdict.reason};
  }
  if (!verdict.ran()) {
    ++outcome.refused;
    return {State::skipped, "refused: " + verdict.reason};
  }
  outcome.count(verdict, trial->path(), Coverage::marks_of(trial->subject()));

  if (!verdict.failure) {
    const bool was_known = std::ranges::any_of(known, [&](const KnownFinding& finding) {
      return finding.is_reproducible && finding.kernel == worker.kernel().name &&
             finding.test == trial->test();
    });
    if (!was_known) return {State::passed};
    outcome.notes.push_back("known finding now passes: " + saved.path.string());
    return {State::known_but_passes};
  }
  if (covering != nullptr) {
    outcome.notes.push_back(
        fmt::format("known finding: {}: {}", saved.path.string(), covering->reason));
    return {State::known, fmt::format("{} [{}: {}]", covering->reason,
                                      name_of(verdict.failure->kind), verdict.failure->detail)};
  }
  const Failure failure = *verdict.failure;
  const Result result{std::move(*trial), std::move(verdict)};
  const Case& test = result.trial.test();
  // The verdict stands as it is; diagnosing a hang would only repeat the wait.
  if (!is_cheap(test) || failure.is_slow()) {
    return add_failure(finding_of(test, failure, result.trial.path()), saved, outcome);
  }
  return add_failure(examine(Experiments(worker, known_set), result, test), saved, outcome);
}

Replay replay_recorded(const SavedCase& saved, Rounding rounding, KernelOutcome& outcome) {
  const CaseFile& file = saved.file;
  if (file.recorded.empty() || !file.recorded.back()) {
    throw Error(
        fmt::format("{}: output.data: is missing, and --recorded judges it", saved.path.string()));
  }
  const std::vector<Reference> references = references_of(file.test);
  if (const auto breach = find_breach(
          {.reuse_across_shapes = true, .reuse_across_parameters = true}, file.test, references)) {
    return {State::skipped, "outside every contract: " + *breach};
  }
  Verdict verdict;
  for (size_t call = 0; call < references.size() && !verdict.failure; ++call) {
    if (const std::optional<Values>& got = file.recorded[call]) {
      judge_call(file.test, call, references[call], *got, rounding, verdict);
    }
  }
  outcome.count(verdict, "recorded",
                Coverage::marks_of({outcome.kernel, file.test, "recorded", &references.back()}));
  if (!verdict.failure) return {State::passed};
  if (!is_achievable(file.test, file.test.output, references.back())) {
    verdict.failure->detail +=
        "; no result can meet this tolerance, since the output's range is not fitted";
  }
  return add_failure(finding_of(file.test, *verdict.failure, ""), saved, outcome);
}

}  // namespace quantcheck
