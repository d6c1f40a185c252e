// The commands check and fuzz, which search for bugs.
#include "cli/commands/commands.h"
#include "fuzz/campaign.h"
#include "fuzz/fuzzer.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

// Shows a search as it goes. A finding is printed when it is saved, and again at the end only if a
// later failure has changed its condition.
class LiveOutput {
 public:
  LiveOutput(SearchOptions& options, Style style) : style_(style) {
    options.settings.interrupted = &catch_interrupts();
    options.on_trouble = print_error;
    options.on_progress = [this, start = Clock::now()](const KernelReport& kernel) {
      const auto seconds = static_cast<int64_t>(seconds_since(start));
      progress_.show(fmt::format("{}:{:02}:{:02}, {}: {} cases", seconds / 3600, seconds / 60 % 60,
                                 seconds % 60, kernel.name, kernel.cases));
    };
    options.on_failure = [this](const KernelReport& kernel, const Failure& failure) {
      progress_.tell(one_line(fmt::format("{} fails at case {}: {}; shrinking it", kernel.name,
                                          std::max<int64_t>(kernel.cases, 1), failure.detail)));
    };
    options.on_finding = [this](const std::string& kernel, const Finding& finding) {
      const std::lock_guard lock(mutex_);
      if (finding.file.empty() || !shown_.try_emplace(finding.file, finding.condition).second)
        return;
      progress_.print_above(fmt::format("{} {}\n{}", status_label("FOUND", Status::failed, style_),
                                        one_line(kernel), finding_text(finding, style_)));
    };
  }

  void show_end(const Report& run) const {
    print(skips_text(run, style_) + index_text(run, style_) + totals_text(run));
  }

  void show_outcome(const KernelReport& kernel) {
    const std::lock_guard lock(mutex_);
    progress_.print_above(outcome_text(kernel, style_, [&](const Finding& finding) {
      const auto shown = shown_.find(finding.file);
      return shown != shown_.end() && shown->second == finding.condition;
    }));
  }

 private:
  Style style_;
  ProgressLine progress_;
  std::mutex mutex_;
  // This maps each finding's file to the condition that was printed for it.
  std::map<std::string, std::string> shown_;
};

}  // namespace

int check_command(const Arguments& arguments) {
  Report problems{"check"};
  SearchOptions options = options_of(arguments, problems);
  const std::vector<KernelInfo> kernels = selected_kernels(arguments);
  options.suite = suite_of(arguments, kernels, options.settings);
  LiveOutput output(options, style_of(arguments));
  options.on_done = [&](const KernelReport& kernel) { output.show_outcome(kernel); };
  Report run = search(kernels, options);
  output.show_end(run);
  if (run.ending == Ending::finished && run.errors.empty()) require_cases(kernels, options, run);
  run.add(problems);
  return finish(arguments, run);
}

int fuzz_command(const Arguments& arguments) {
  chooser_program();
  Report problems{"fuzz"};
  SearchOptions options = options_of(arguments, problems);
  const std::vector<KernelInfo> kernels = selected_kernels(arguments);
  const Workdir workdir(arguments.workdir, Workdir::Access::write);
  LiveOutput output(options, style_of(arguments));
  auto [run, has_judged_all] = run_campaign(kernels, workdir, arguments.corpus, options);
  for (const KernelReport& kernel : run.kernels) output.show_outcome(kernel);
  output.show_end(run);
  run.add(problems);
  const int status = finish(arguments, run);
  // Stopping a campaign is a normal end, once every kernel has had a turn.
  if (status == kInterrupted && has_judged_all) return kPassed;
  // Passes that the workdir has stored from earlier runs do not make this run a pass.
  const bool none_is_available = std::ranges::count(kernels, "", &KernelInfo::unavailable) == 0;
  return status == kPassed && none_is_available ? kSkipped : status;
}

}  // namespace quantcheck
