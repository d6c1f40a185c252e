// The commands that run saved cases: replay and shrink.
#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "cli/commands.h"
#include "corpus/store.h"

namespace quantcheck {
namespace {

using State = Replay::State;

class Replayer {
 public:
  Replayer(const Arguments& arguments, std::string command)
      : arguments_(arguments),
        style_(style_of(arguments)),
        catalog_(catalog_of(arguments)),
        report_{std::move(command)} {
    if (!arguments.kernels.empty()) catalog_.select(arguments.kernels);
    if (!arguments.recorded) known_ = load_known(arguments, report_);
  }

  int replay_all() {
    for_each_case(arguments_, report_, [&](const SavedCase& saved) { replay_file(saved); });
    const RunSummary run = summarize(report_, style_);
    print(totals_text(run));
    return finish(arguments_, run);
  }

  int shrink(const SavedCase& saved) {
    require_achievable(saved);
    for (const KernelInfo& kernel : kernels_for(saved)) {
      const size_t index = index_of(kernel);
      KernelOutcome& outcome = report_.kernels[index];
      const Replay result = replay(workers_[index], saved, {}, outcome);
      if (result.state == State::failed) minimise_last(workers_[index], outcome);
      if (result.state != State::declined) show(saved, outcome, result);
      if (result.state == State::failed && !arguments_.out.empty()) break;
    }
    const int status = finish(arguments_, summarize(report_, style_));
    if (status == kPassed || status == kSkipped)
      print("Nothing to shrink: the case fails on no kernel.\n");
    return status;
  }

 private:
  std::vector<KernelInfo> kernels_for(const SavedCase& saved) {
    const std::string named = saved.file.finding ? saved.file.finding->kernel : "";
    if (!arguments_.kernels.empty() || named.empty()) return catalog_.select(arguments_.kernels);
    std::vector<KernelInfo> kernels = catalog_.matching(named);
    if (!arguments_.plugins.empty()) {
      std::vector<KernelInfo> own = catalog_.select({});
      if (std::ranges::count(own, named, &KernelInfo::name) == 0) return own;
    }
    if (kernels.empty()) {
      throw Error(
          fmt::format("{}: finding.kernel: there is no kernel named '{}'; give its --plugin, or "
                      "another --kernel",
                      saved.path.string(), named));
    }
    return kernels;
  }

  size_t index_of(const KernelInfo& kernel) {
    for (size_t i = 0; i < workers_.size(); ++i) {
      if (workers_[i].kernel().name == kernel.name) return i;
    }
    workers_.emplace_back(kernel, arguments_.timeout);
    report_.kernels.push_back({.kernel = kernel});
    return workers_.size() - 1;
  }

  void replay_file(const SavedCase& saved) {
    if (arguments_.recorded) {
      const auto rounding = from_name<Rounding>(arguments_.rounding.value_or("unspecified"));
      KernelOutcome& outcome = report_.kernels[index_of({{"recorded"}})];
      return show(saved, outcome,
                  replay_recorded(saved, rounding.value_or(Rounding::unspecified), outcome));
    }
    require_achievable(saved);
    std::vector<KnownFinding> known = known_;
    if (auto own = known_finding_in(saved.path, saved.file); own && !arguments_.no_known)
      known.push_back(std::move(*own));
    const std::vector<KernelInfo> kernels = kernels_for(saved);
    size_t declined = 0;
    for (const KernelInfo& kernel : kernels) {
      const size_t index = index_of(kernel);
      const Replay result = replay(workers_[index], saved, known, report_.kernels[index]);
      if (!result.text.empty()) report_.kernels[index].skipped = result.text;
      const bool quiet =
          result.state == State::declined && kernels.size() > 1 && !arguments_.verbose;
      if (quiet) ++declined;
      if (!quiet) show(saved, report_.kernels[index], result);
    }
    if (declined == kernels.size()) {
      print(fmt::format("{} {}: no kernel takes it\n",
                        status_label("SKIP", Status::skipped, style_), saved.path.string()));
    }
  }

  void minimise_last(Worker& worker, KernelOutcome& outcome) {
    Finding& finding = outcome.findings.back();
    const KnownSet none({}, "");
    Experiments experiments(worker, none);
    if (const std::optional<Result> confirmed =
            confirm(experiments, finding.test, finding.failure)) {
      finding =
          examine_shrunk(experiments, quantcheck::shrink(experiments, *confirmed), *confirmed);
    } else {
      finding.reproducible = false;
    }
    finding.cases_until_found = 1;
    const CaseFile file = case_file_of(finding, worker.kernel());
    finding.file = arguments_.out.empty() ? save_case(arguments_.corpus, file) : arguments_.out;
    if (!arguments_.out.empty()) write_file(arguments_.out, format_case(file));
  }

  void show(const SavedCase& saved, const KernelOutcome& outcome, const Replay& result) const {
    constexpr std::pair<std::string_view, Status> kLabels[] = {
        {"PASS", Status::passed},  {"FAIL", Status::failed},  {"KNOWN", Status::skipped},
        {"FIXED", Status::passed}, {"SKIP", Status::skipped}, {"SKIP", Status::skipped}};
    const auto& [word, status] = kLabels[static_cast<size_t>(result.state)];
    const std::string text =
        result.state == State::known_but_passes ? "this known finding now passes" : result.text;
    print(fmt::format("{} {} on {}{}{}\n", status_label(word, status, style_), saved.path.string(),
                      outcome.kernel.name, text.empty() ? "" : ": ", text));
    if (result.state == State::failed)
      print(finding_text(summarize(outcome.findings.back(), outcome.kernel, style_), style_));
  }

  const Arguments& arguments_;
  Style style_;
  Catalog catalog_;
  RunReport report_;
  std::deque<Worker> workers_;  // In the order of the report's kernels.
  std::vector<KnownFinding> known_;
};

}  // namespace

int replay_files_command(const Arguments& arguments) {
  return Replayer(arguments, "replay").replay_all();
}

int shrink_command(const Arguments& arguments) {
  Arguments own = arguments;
  own.no_known = true;  // Whoever asks to shrink a case wants it shrunk, known or not.
  return Replayer(own, "shrink").shrink({own.files.front(), read_case(own.files.front())});
}

}  // namespace quantcheck
