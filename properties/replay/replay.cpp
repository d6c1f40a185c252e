#include "properties/replay/replay.h"

#include <fmt/ranges.h>

#include "corpus/title.h"
#include "properties/check/failure.h"
#include "properties/replay/retest.h"
#include "properties/triage/fault.h"

namespace quantcheck {

void require_achievable(const SavedCase& saved) {
  const Case& test = saved.file.test;
  if (test.tolerance == Tolerance::steps) return;
  const std::vector<Reference> references = references_of(test);
  for (size_t call = 0; call < references.size(); ++call) {
    if (is_achievable(test, output_of(test, call), references[call])) continue;
    throw Error(
        fmt::format("{}: tolerance: is \"{}\", but the output's range is not fitted to the "
                    "reference, so no kernel could pass; use \"steps\"",
                    saved.path.string(), name_of(test.tolerance)));
  }
}

Replay replay(Harness& harness, const SavedCase& saved, const CaseFile& file,
              std::shared_ptr<const Solved>& solved, const KnownFinding* own) {
  using enum Replay::State;
  const KernelInfo& kernel = harness.kernel();
  if (!kernel.unavailable.empty()) return {skipped, kernel.unavailable};
  const std::filesystem::path& path = saved.path;
  const auto outside = [](const std::string& breach) {
    return Replay{skipped, "outside the contract: " + breach};
  };
  const auto not_run = [&](Replay replayed) {
    if (!guards(saved.file, file, kernel.name)) return replayed;
    const std::optional<std::string> breach = harness.exempt_regression(path, file.test);
    return breach ? outside(*breach) : Replay{refused, std::move(replayed.text)};
  };
  std::optional<Trial> trial =
      solved ? Trial::of(harness.worker(), solved) : Trial::of(harness.worker(), file.test);
  if (trial) solved = trial->solved();
  if (!trial && file.test.has_float_sums() && !guards(saved.file, file, kernel.name)) {
    if (!solved) solved = std::make_shared<Solved>(file.test);
    trial = Trial::as_it_quantizes(harness.worker(), solved);
  }
  if (!trial) {
    const auto breach = find_domain_breach(kernel.contract, file.test);
    return not_run(breach ? outside(*breach) : Replay{declined, "select() does not take it"});
  }
  const Clock::time_point start = Clock::now();
  const Result result = run_saved(harness, *trial, setup_of(file));
  harness.report().seconds += seconds_since(start);
  harness.count(result);
  const Verdict& verdict = result.verdict;
  if (verdict.failure) return {failed, "", result};
  if (result.excused) {
    add_new(harness.report().notes,
            {fmt::format("known finding: {}: {}", path.string(), result.known->reason())});
    harness.note_known(*result.known);
    return {known,
            fmt::format("{} [{}: {}]", result.known->reason(), name_of(result.excused->kind),
                        result.excused->detail),
            result};
  }
  if (verdict.state == Verdict::State::outside_contract) return not_run(outside(verdict.reason));
  if (!verdict.ran()) return not_run({skipped, "refused: " + verdict.reason});
  Lines remarks;
  if (own != nullptr && &file == &reproducer_for(saved.file, kernel.name) &&
      names_kernel(saved.file, kernel.name)) {
    const Standing& standing = standing_of(harness, *own);
    if (standing.state == Standing::State::fixed)
      return {known_but_passes, "this known finding now passes", result};
    remarks.push_back("but it stays known, since " + standing.doubt);
  }
  if (file.finding && !file.finding->reproducible && result.known == nullptr)
    add_new(harness.report().warnings,
            {path.string() +
             ": this pass says little, since the failure never repeated; search again to be sure"});
  if (needs_baseline(signature_of(file)) &&
      !verdict.exercised[static_cast<size_t>(Property::same_as_baseline)])
    remarks.emplace_back(
        kernel.baseline ? "but it was not compared, since the baseline does not run it"
                        : "but it is a difference from another kernel, which only --against shows");
  if (result.tries > 1) remarks.insert(remarks.begin(), fmt::format("{} times", result.tries));
  if (result.known_of_equivalent != nullptr)
    remarks.push_back("but for a run that a known finding excludes: " +
                      result.known_of_equivalent->path.string());
  return {passed, fmt::format("{}", fmt::join(remarks, ", ")), result};
}

Replay replay_recorded(Harness& harness, const SavedCase& saved, const Accuracy& accuracy) {
  using enum Replay::State;
  const CaseFile& file = saved.file;
  if (file.recorded.empty() || !file.recorded.back())
    throw Error(
        fmt::format("{}: output.data: is missing, and --recorded judges it", saved.path.string()));
  Result result{Trial::on_path(harness.kernel(), file.test, "recorded")};
  const std::span<const Reference> references = result.trial.references();
  if (const auto breach = find_breach(widest_contract(file.test), file.test, references))
    return {skipped, "outside every contract: " + *breach};
  Verdict& verdict = result.verdict;
  std::vector<Observation> calls;
  for (size_t call = 0; call < references.size(); ++call) {
    if (!file.recorded[call]) continue;
    calls.push_back({call + 1 < references.size() ? up_to_earlier_call(file.test, call) : file.test,
                     references[call], accuracy, *file.recorded[call]});
    if (!verdict.failure)
      judge_call(file.test, call, references[call], calls.back().got, accuracy, verdict);
  }
  harness.count(result);
  const bool has_model =
      file.test.has_weights() && !file.test.has_float_sums() && !file.test.has_64_bit_sums();
  const std::string models = has_model ? list_roundings(fitting_roundings(calls), ", ") : "";
  std::string fit = has_model ? "no rounding model fits exactly" : "";
  if (!models.empty()) fit = "these rounding models fit: " + models;
  if (!verdict.failure) return {passed, fit};

  Finding& finding = harness.add_finding(finding_of(file.test, *verdict.failure, ""), saved.path);
  finding.replay = harness.settings().replay_line.of(finding.file, "");  // No kernel is involved.
  if (!is_achievable(file.test, file.test.output, references.back()))
    finding.failure +=
        "; no result can meet this tolerance, since the output's range is not fitted";
  if (!models.empty()) finding.advice = fit + "; if one is meant, give it as --rounding";
  const std::optional<Observation> seen = observe(result, accuracy);
  if (const Hypothesis* model = seen ? proven_cause(*seen, exact_hypotheses(*seen)) : nullptr) {
    finding.cause = name_of(model->cause);
    finding.explanation = model->description;
    finding.title = title_of(file.test, {.symptom = headline_of(finding.explanation)});
  }
  return {failed};
}

}  // namespace quantcheck
