#include "cli/outputs/live_output.h"

#include <fmt/format.h>

#include "reports/text.h"

namespace quantcheck {

LiveOutput::LiveOutput(SearchOptions& options, Style style) : style_(style) {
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
    if (finding.file.empty() || !shown_.try_emplace(finding.file, finding.condition).second) return;
    progress_.print_above(fmt::format("{} {}\n{}", status_label("FOUND", Status::failed, style_),
                                      one_line(kernel), finding_text(finding, style_)));
  };
}

void LiveOutput::show_end(const Report& run) const {
  print(skips_text(run, style_) + index_text(run, style_) + totals_text(run));
}

void LiveOutput::show_outcome(const KernelReport& kernel) {
  const std::lock_guard lock(mutex_);
  progress_.print_above(outcome_text(kernel, style_, [&](const Finding& finding) {
    const auto shown = shown_.find(finding.file);
    return shown != shown_.end() && shown->second == finding.condition;
  }));
}

}  // namespace quantcheck
