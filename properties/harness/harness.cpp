#include "properties/harness/harness.h"

#include <fmt/format.h>

#include <algorithm>

#include "corpus/title.h"
#include "oracle/conditions/traits.h"
#include "properties/check/failure.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

constexpr size_t kMostRefusalsShown = 16;
constexpr Duration kNotablySlow{5000};

bool is_excused(const KnownFinding& known, const Failure& failure) {
  // A kernel that eats memory is reported as a crash, and has the signature of a hang.
  return known.excuses(failure.signature()) ||
         known.excuses({failure.kind, failure.site, failure.access});
}

bool would_stop_the_run(const KnownFinding* known) {
  return known->excuses_some(Kind::crash) || known->excuses_some(Kind::timeout);
}

// A write that skips a block's margin goes unseen, and a later case would get the blame.
bool may_damage_the_heap(const KnownFinding* known) {
  return known->excuses({Kind::out_of_bounds, std::string(kBufferNames[WIRE_HEAP_BLOCK])});
}

std::string why_nothing_ran(const KernelReport& report, const Reach& reach, bool has_condition) {
  if (report.excluded > 0) return "known findings exclude every case";
  if (!report.refusals.empty())
    return "it refused every case with an output: " + report.refusals.begin()->first;
  return reach.why_nothing_ran(has_condition);
}

}  // namespace

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Setup setup_of(const CaseFile& file) {
  const FindingRecord record = file.finding.value_or(FindingRecord{});
  if (!record.reproducible) return {file.history, tuning::kTriesIfUnseen};
  // A failure that comes by chance can look as if it needed the runs before it.
  if (file.finding && !file.history.empty()) return {file.history, tuning::kTriesAfterHistory};
  // What threads did every time on one machine, they may not on a busier one.
  const bool is_by_chance = record.rate < 1 || (file.finding && file.test.threads > 1);
  return {file.history, is_by_chance ? std::llround(tuning::kFailuresToExpect / record.rate) : 1};
}

Harness::Harness(const KernelInfo& kernel, const Settings& settings, size_t lanes)
    : settings_(settings),
      report_{.name = kernel.name, .version = kernel.version, .isa = kernel.isa},
      never_got_(kernel.contract) {
  for (size_t lane = 0; lane < lanes; ++lane) lanes_.emplace_back(kernel, settings);
  for (const KnownFinding& known : settings.known) {
    if (known.concerns(kernel.name)) known_.push_back(&known);
  }
  concerning_ = known_;
}

Answer Harness::ask(const Case& unfilled, size_t lane) {
  const auto unmet = [&](std::optional<std::string> path) {
    return settings_.where
               ? settings_.where->unmet_terms({kernel(), unfilled, std::move(path), nullptr})
               : 0;
  };
  Reach& reach = lanes_[lane].reach;
  if (const int count = unmet_domain_terms(contract(), unfilled) + unmet(std::nullopt)) {
    reach.note_excluded(contract(), unfilled, count);
    return {std::nullopt, count};
  }
  std::optional<std::string> path = worker(lane).select(unfilled);
  if (path) {
    reach.note_taken();
  } else {
    reach.note_declined(contract(), unfilled);
  }
  return {path && unmet(path) == 0 ? path : std::nullopt};
}

bool Harness::is_wanted(const Trial& trial) const {
  return !settings_.where || settings_.where->holds(trial.subject());
}

bool Harness::is_known(const Subject& unfilled) const {
  return std::ranges::any_of(
      known_, [&](const KnownFinding* known) { return known->where.holds(unfilled); });
}

std::vector<const KnownFinding*> Harness::known_for(const Trial& trial,
                                                    const KnownFinding* ignored) const {
  if (known_.empty()) return {};
  std::set<const KnownFinding*> met;
  trial.any_call([&](const Subject& call) {
    for (const KnownFinding* known : known_) {
      if (known != ignored && known->where.holds(call)) met.insert(known);
    }
    return false;
  });
  std::vector<const KnownFinding*> in_order = known_;
  std::erase_if(in_order, [&](const KnownFinding* known) { return !met.contains(known); });
  return in_order;
}

void Harness::excuse(std::span<const KnownFinding* const> known, Result& result) {
  const auto excuser = [&](const Failure& failure) {
    return std::ranges::find_if(known,
                                [&](const KnownFinding* one) { return is_excused(*one, failure); });
  };
  Verdict& verdict = result.verdict;
  if (!known.empty()) result.known = known.front();
  std::erase_if(verdict.behind,
                [&](const Failure& failure) { return excuser(failure) != known.end(); });
  if (!verdict.failure || excuser(*verdict.failure) == known.end()) return;
  result.known = *excuser(*verdict.failure);
  result.excused = std::exchange(verdict.failure, {});
  if (verdict.before_stop && excuser(*verdict.before_stop) == known.end())
    verdict.behind.push_back(*verdict.before_stop);
  if (verdict.behind.empty()) {
    verdict.state = Verdict::State::known;
    return;
  }
  verdict.failure = std::move(verdict.behind.back());
  verdict.behind.pop_back();
}

void Harness::remember(Lane& lane, Result& result) {
  if (result.verdict.failure) {
    result.history.assign(lane.history.begin(), lane.history.end());
    result.runs_before = lane.runs;
  }
  // A copy, because the trial's references are several times as large as the case.
  const bool is_repeat = !lane.history.empty() && *lane.history.back().test == result.trial.test();
  const std::shared_ptr<const Case> own =
      is_repeat ? lane.history.back().test : std::make_shared<const Case>(result.trial.test());
  for (Step& step : result.verdict.runs) {
    if (!step.test) step.test = own;
    lane.runs += step.times;
    lane.most_runs = std::max(lane.most_runs, lane.runs);
    if (!lane.history.empty() && lane.history.back().test == step.test) {
      lane.history.back().times += step.times;
    } else {
      lane.values += value_count(*step.test) + element_count(output_shape(*step.test));
      lane.history.push_back(std::move(step));
    }
  }
  result.verdict.runs.clear();
  while (lane.history.size() > tuning::kHistorySteps || lane.values > tuning::kHistoryValues) {
    const Case& oldest = *lane.history.front().test;
    lane.values -= value_count(oldest) + element_count(output_shape(oldest));
    lane.history.pop_front();
  }
}

// The options borrow the arguments.
CheckOptions Harness::check_options(Result& result, std::span<const KnownFinding* const> known,
                                    const How& how) {
  CheckOptions options{how.depth, how.wait, how.deadline, how.is_conformed, result.trial.path()};
  // Only a pass would be news of a known hang, so it is not worth the full wait.
  if (std::ranges::any_of(known,
                          [](const KnownFinding* one) { return one->excuses_some(Kind::timeout); }))
    options.wait = Wait::brief;
  options.is_excused = [known](const Signature& failure) {
    return std::ranges::any_of(known,
                               [&](const KnownFinding* one) { return one->excuses(failure); });
  };
  options.skips_excused_overruns = !known.empty() && !how.insists;
  options.avoids_equivalent = [&, known](const Case& twin) {
    // Most twins are outside every condition whatever their path, which costs a message to learn.
    const auto may_be_known = [&](const Case& call, size_t) {
      return std::ranges::any_of(known_, [&](const KnownFinding* one) {
        return one->where.evaluate({kernel(), call, std::nullopt, nullptr}) != false;
      });
    };
    if (known_.empty() || !any_call(twin, may_be_known)) return false;
    const std::optional<Trial> other = result.trial.equivalent(worker(how.lane), twin);
    if (!other) return true;
    // A case that is run in spite of a finding may need its twin to show that one.
    for (const KnownFinding* one : known_for(*other, how.ignored)) {
      if (how.insists && std::ranges::count(known, one) > 0) continue;
      result.known_of_equivalent = one;
      return true;
    }
    return false;
  };
  options.worker_options = how.worker_options;
  options.is_thorough = how.is_thorough;
  options.may_interleave = [&, known](const Subject& other) {
    const auto rules_it_out = [&](const KnownFinding* one) {
      const bool is_defied = how.insists && std::ranges::count(known, one) > 0;
      return one != how.ignored && !is_defied && one->where.holds(other);
    };
    return std::ranges::none_of(known_, rules_it_out) &&
           (!settings_.where || settings_.where->evaluate(other) != false);
  };
  return options;
}

Result Harness::run(Trial trial, const How& how) {
  Lane& lane = lanes_[how.lane];
  const std::vector<const KnownFinding*> known = known_for(trial, how.ignored);
  Result result{std::move(trial)};
  result.modelled_cost = modelled_seconds(result.trial.test());
  if (!how.insists && std::ranges::any_of(known, would_stop_the_run)) {
    result.verdict.state = Verdict::State::known;
    result.known = *std::ranges::find_if(known, would_stop_the_run);
    return result;
  }
  if (std::exchange(lane.process, lane.worker.process_number()) != lane.worker.process_number()) {
    lane.history.clear();
    lane.values = lane.runs = 0;
  }
  CheckOptions options = check_options(result, known, how);
  result.verdict = check(lane.worker, result.trial.test(), result.trial.references(), options);
  // A hang in another step is not the known one, and only the full wait can prove it.
  if (const std::optional<Failure>& failure = result.verdict.failure;
      failure && !failure->is_proven && how.wait == Wait::full &&
      !options.is_excused(failure->signature())) {
    options.wait = Wait::full;
    result.verdict = check(lane.worker, result.trial.test(), result.trial.references(), options);
  }
  // The cost decides the next cases, which must follow from the seed alone.
  int64_t runs = -result.verdict.overlap_runs - result.verdict.thorough_runs;
  for (const Step& step : result.verdict.runs) runs += step.times;
  result.modelled_cost = modelled_seconds(result.trial.test(), runs);
  if (result.verdict.failure && result.verdict.failure->is_slow())
    result.modelled_cost += tuning::kSecondsPerHang;
  if (result.verdict.failure && result.verdict.failure->stop &&
      result.verdict.failure->stop->restarts_slowly)
    result.modelled_cost += tuning::kSecondsPerSlowStart;
  if (result.verdict.failure) lane.seen.insert(result.verdict.failure->signature());
  excuse(known, result);
  remember(lane, result);
  if (std::ranges::any_of(known, may_damage_the_heap)) lane.worker.refresh();
  if (result.verdict.state == Verdict::State::refused) lane.has_refused_since = true;
  if (result.verdict.state == Verdict::State::passed && result.verdict.outputs > 0) {
    lane.last_pass = result.trial;
    lane.has_refused_since = false;
  }
  return result;
}

Result Harness::run(const Trial& trial, const Setup& setup, const How& how) {
  if (setup.is_fresh) worker(how.lane).refresh();
  const double start =
      worker(how.lane).starts_slowly() ? tuning::kSecondsPerSlowStart : tuning::kSecondsPerProcess;
  double cost = setup.is_fresh ? start : 0;
  std::optional<Result> earlier_failure;
  How once = how;
  once.depth = Depth::once;
  for (const Step& step : setup.history) {
    const std::optional<Trial> earlier = Trial::of(worker(how.lane), *step.test);
    if (!earlier) continue;
    for (int64_t i = 0; i < step.times && !settings_.is_interrupted(); ++i) {
      Result result = run(*earlier, once);
      cost += result.modelled_cost;
      if (result.verdict.failure && !earlier_failure) earlier_failure = result;
      if (!result.verdict.ran() || (result.verdict.failure && result.verdict.failure->is_slow()))
        break;
    }
  }
  How each = how;
  for (int64_t tries = 1;; ++tries) {
    Result result = run(trial, each);
    each.is_thorough = false;  // Those runs are for failures that are not flaky.
    cost += result.modelled_cost;
    const bool has_passed = result.verdict.state == Verdict::State::passed;
    if (has_passed && tries < setup.tries && !settings_.is_interrupted()) continue;
    if (has_passed && tries < setup.tries) result.verdict.state = Verdict::State::cut_short;
    if (!result.verdict.failure && earlier_failure) result = std::move(*earlier_failure);
    result.tries = tries;
    result.modelled_cost = cost;
    return result;
  }
}

Result Harness::judge(Trial trial, const RunOutput& execution) {
  Result result{std::move(trial)};
  const Case& test = result.trial.test();
  if (execution.stop) {
    record_stop(*execution.stop, result.verdict);
  } else {
    const Reference& reference = result.trial.references().back();
    result.verdict.got = decode_output(test, reference.shape, execution.outputs.back());
    judge_call(test, test.earlier_calls.size(), reference, result.verdict.got, contract().rounding,
               result.verdict);
  }
  excuse(known_for(result.trial), result);
  return result;
}

const KnownFinding* Harness::also_know(const KnownFinding& known) {
  if (!known.concerns(kernel().name)) return nullptr;
  for (const KnownFinding* other : concerning_) {
    std::error_code code;
    if (other->path.filename() == known.path.filename() &&
        std::filesystem::equivalent(other->path, known.path, code))
      return other;
  }
  concerning_.push_back(&also_known_.emplace_back(known));
  return known_.emplace_back(concerning_.back());
}

void Harness::note_known(const KnownFinding& known, bool is_fixed) {
  const KnownFault fault{known.path.string(), title_of(known.file), is_fixed};
  if (std::ranges::count(report_.known, fault) == 0) report_.known.push_back(fault);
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
    if (report_.refusals.size() < kMostRefusalsShown || report_.refusals.contains(verdict.reason))
      ++report_.refusals[verdict.reason];
  }
  if (!verdict.ran() && !result.excused) return;
  ++report_.cases;
  report_.count_path(result.trial.path());
  if (!verdict.other_path.empty()) report_.count_path(verdict.other_path);
  const Subject subject = result.trial.subject();
  never_got_.note_run(subject);
  leaks_.note(result.trial, verdict);
  if (!verdict.not_compared.empty())
    (verdict.has_baseline_failed ? baseline_failure_ : not_compared_) = verdict.not_compared;
  const Traits traits = traits_of(subject);
  for (size_t i = 0; i < covered_names().size(); ++i)
    report_.covered[std::string(covered_names()[i])] += traits[i] ? 1 : 0;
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

bool Harness::has_seen(const Signature& signature) const {
  return std::ranges::any_of(lanes_,
                             [&](const Lane& lane) { return lane.seen.contains(signature); });
}

std::vector<Result> Harness::take_failures_outside_runs() {
  std::vector<Result> results;
  for (Lane& lane : lanes_) {
    if (!lane.last_pass) continue;
    for (const Stop& stop : lane.worker.take_deaths_outside_runs()) {
      Result result{*lane.last_pass, {}, nullptr, {}, {}, lane.most_runs};
      record_stop(stop, result.verdict);
      if (result.verdict.failure && !has_seen(result.verdict.failure->signature()))
        results.push_back(std::move(result));
    }
  }
  return results;
}

std::vector<Result> Harness::wind_up(const How& how) {
  std::vector<Result> failures;
  const std::optional<std::string> leak = leaks_.confirm([&](const Trial& trial, int32_t options) {
    if (settings_.is_interrupted()) return Verdict{};
    const Result again = run(trial, {.wait = how.wait,
                                     .deadline = how.deadline,
                                     .is_thorough = false,
                                     .worker_options = options});
    if (again.verdict.failure) failures.push_back(again);
    return again.verdict.failure ? Verdict{} : again.verdict;
  });
  if (leak) report_.warnings.push_back(*leak);
  for (size_t lane = 0; lane < lanes(); ++lane) {
    if (lanes_[lane].has_refused_since && lanes_[lane].last_pass) {
      const Result again =
          run(*lanes_[lane].last_pass, {Depth::once, how.wait, how.deadline, lane});
      if (again.verdict.failure) failures.push_back(again);
      if (again.verdict.state == Verdict::State::refused)
        report_.reason = fmt::format("after {} cases it refuses one that it had run: {}",
                                     report_.cases, again.verdict.reason);
    }
    worker(lane).refresh();
  }
  std::ranges::move(take_failures_outside_runs(), std::back_inserter(failures));
  return failures;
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
  if (report.cases == 0 && report.reason.empty())
    report.reason = settings_.is_interrupted()
                        ? "interrupted"
                        : why_nothing_ran(report, reach, settings_.where.has_value());
  if (contract().domain) report.domain = contract().domain->text();
  const bool is_open_search = !is_fixed_set && !settings_.where;
  if (is_open_search && report.cases > 0) report.never_got = never_got_.conditions();
  if (kernel().baseline && report.cases > 0) warn_of_baseline(report);
  Duration longest{};
  for (const Lane& lane : lanes_) longest = std::max(longest, lane.worker.longest_call());
  if (std::ranges::any_of(lanes_, [](const Lane& lane) { return lane.worker.was_killed(); }))
    report.warnings.emplace_back(
        "something else killed its process, perhaps for lack of memory, and it got a new one; if "
        "that comes again, give fewer --jobs");
  if (longest > kNotablySlow)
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
