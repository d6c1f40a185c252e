// The part of the harness that keeps the kernel's report.
#include <fmt/format.h>

#include <algorithm>

#include "corpus/title.h"
#include "oracle/conditions/traits.h"
#include "properties/harness/harness.h"
#include "properties/tuning.h"

namespace quantcheck {

void Harness::note_known(const KnownFinding& known, bool is_fixed) {
  add_new(report_.known, {KnownFault{known.path.string(), title_of(known.file), is_fixed}});
}

void Harness::count_excluded(const KnownFinding& known) {
  ++report_.excluded;
  if (++report_.exclusions[known.path.string()] == 1) note_known(known);
}

void Harness::count(const Result& result) {
  const Verdict& verdict = result.verdict;
  lanes_.front().reach.note_run(result.trial.test(), verdict);
  if (verdict.state == Verdict::State::refused) {
    ++report_.refused;
    if (report_.refusals.size() < tuning::kMostRefusalsShown ||
        report_.refusals.contains(verdict.reason))
      ++report_.refusals[verdict.reason];
  }
  if (!verdict.ran() && !result.excused) return;
  ++report_.cases;
  report_.count_path(result.trial.path());
  if (!verdict.other_path.empty()) report_.count_path(verdict.other_path);
  const Subject subject = result.trial.subject();
  std::erase_if(never_got_, [&](const Condition& declared) { return declared.holds(subject); });
  note_leak(result.trial, verdict);
  if (!verdict.not_compared.empty())
    (verdict.has_baseline_failed ? baseline_failure_ : not_compared_) = verdict.not_compared;
  if (report_.covered.empty()) {
    std::vector<Op> listed = Contract::default_operators();
    std::ranges::copy(contract().operators, std::back_inserter(listed));
    for (const std::string_view name : trait_names_for(listed))
      report_.covered[std::string(name)] = 0;
  }
  for (const size_t i : traits_of(subject)) ++report_.covered[std::string(covered_names()[i])];
  for (size_t i = 0; i < kPropertyCount; ++i)
    report_.properties[std::string(names_of(Property{})[i])] += verdict.exercised[i] ? 1 : 0;
  report_.outputs += verdict.outputs;
  report_.clamped += verdict.clamped;
  if (verdict.has_8_bit_outputs)
    ++report_.error_histogram[std::ranges::lower_bound(kErrorEdges, verdict.largest_error) -
                              kErrorEdges.begin()];
  if (verdict.has_missed_overlap)
    add_new(report_.warnings, {"races may have been missed: the kernel does not run with its "
                               "buffers closed; build it with -fsanitize=thread to find them"});
}

Finding& Harness::add_finding(Finding finding, const std::filesystem::path& file) {
  finding.file = file.string();
  finding.cases_until_found = report_.cases;
  finding.replay = settings_.replay_line.of(finding.file, kernel().name);
  return report_.findings.emplace_back(std::move(finding));
}

std::optional<std::string> Harness::exempt_regression(const std::filesystem::path& path,
                                                      const Case& test) {
  std::optional<std::string> breach = find_domain_breach(contract(), test);
  if (!breach) breach = find_breach(contract(), test, references_of(test));
  if (breach)
    add_new(report_.warnings,
            {fmt::format("its own case {} is outside the contract, and guards nothing: {}; delete "
                         "the file, or widen the contract again",
                         path.string(), *breach)});
  return breach;
}

void Harness::note_refused_regression(const std::filesystem::path& path, const Case& test) {
  if (exempt_regression(path, test)) return;
  report_.reason = fmt::format(
      "it no longer runs its own case {}; if that is meant, delete the file", path.string());
}

void Harness::warn_of_baseline(KernelReport& report) const {
  const KernelInfo& baseline = *kernel().baseline;
  const int64_t compared = report.exercised(Property::same_as_baseline);
  if (!baseline.unavailable.empty()) {
    report.warnings.push_back(fmt::format(
        "it was not compared with {}: {}; to choose another, give --against PLUGIN:KERNEL",
        baseline.name, baseline.unavailable));
  } else if (!baseline_failure_.empty()) {
    report.warnings.push_back(
        fmt::format("{} fails on some cases, so those were not compared: {}; check it by itself",
                    baseline.name, baseline_failure_));
  } else if (2 * compared < report.cases && !not_compared_.empty()) {
    report.warnings.push_back(
        fmt::format("only {} of {} cases were compared, since {} does not run the rest: {}; "
                    "narrow them with --where, or swap the two sides",
                    compared, report.cases, baseline.name, not_compared_));
  }
}

KernelReport Harness::conclude(bool is_fixed_set) {
  KernelReport report = report_;
  if (!kernel().unavailable.empty()) report.reason = kernel().unavailable;
  Reach reach;
  for (const Lane& lane : lanes_) reach.add(lane.reach);
  if (report.cases == 0 && report.reason.empty()) {
    report.was_interrupted = settings_.is_interrupted();
    report.reason = report.was_interrupted ? "interrupted"
                    : report.excluded > 0  ? "known findings exclude every case"
                    : report.refusals.empty()
                        ? reach.why_nothing_ran(settings_.where.has_value())
                        : "it refused every case with an output: " + report.refusals.begin()->first;
  }
  if (contract().domain) report.domain = contract().domain->text();
  const bool is_open_search = !is_fixed_set && !settings_.where;
  if (is_open_search && report.cases > 0)
    std::ranges::transform(never_got_, std::back_inserter(report.never_got), &Condition::text);
  if (kernel().baseline && report.cases > 0) warn_of_baseline(report);
  Duration longest{};
  for (const Lane& lane : lanes_) longest = std::max(longest, lane.worker.longest_call());
  if (std::ranges::any_of(lanes_, [](const Lane& lane) { return lane.worker.was_killed(); }))
    report.warnings.emplace_back(
        "something else killed its process, perhaps for lack of memory, and it got a new one; if "
        "that comes again, give fewer --jobs");
  if (longest > tuning::kNotablySlow)
    report.notes.push_back(fmt::format("its slowest call took {} s", longest.count() / 1000));
  if (report.status() != Status::passed) return report;
  const auto doubt = [&](bool holds, const std::string& why) {
    if (holds) report.warnings.push_back("this pass says little: " + why);
  };
  const std::optional<std::string> tiny = is_fixed_set ? std::nullopt : reach.find_tiny_limit();
  doubt(tiny && report.cases >= 100,
        fmt::format("select() or refusals left only tiny cases, with {}; correct that, or put the "
                    "limit in the domain if it is meant",
                    tiny.value_or("")));
  doubt(
      report.clamped_share() > 0.6 && !is_fixed_set,
      "most outputs were clamped; run more cases, or allow wider clamps in the domain and --where");
  doubt(report.excluded_share() > 0.5,
        "known findings exclude most cases; fix them, or narrow their conditions");
  doubt(report.refused > 2 * report.cases,
        "the kernel refused most cases; rule those out in its domain or select()");
  doubt(report.cases < 100 && !is_fixed_set,
        "fewer than 100 cases ran; give more --cases or --time");
  doubt(report.outputs == 0 && !is_fixed_set, "no case had an output; let --where take batch > 0");
  return report;
}

}  // namespace quantcheck
