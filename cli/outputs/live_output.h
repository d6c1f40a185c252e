// Shows a search as it goes.
#pragma once

#include "cli/outputs/console.h"
#include "properties/search/search.h"
#include "reports/report.h"

namespace quantcheck {

// A finding is printed when it is saved, and again at the end only if a later failure has changed
// its condition.
class LiveOutput {
 public:
  // This sets the options' callbacks, and lets Ctrl-C stop the search.
  LiveOutput(SearchOptions& options, Style style);

  void show_outcome(const KernelReport& kernel);
  void show_end(const Report& run) const;

 private:
  Style style_;
  ProgressLine progress_;
  std::mutex mutex_;
  // This maps each finding's file to the condition that was printed for it.
  std::map<std::string, std::string> shown_;
};

}  // namespace quantcheck
