// How a command ends: its errors and its exit status.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/outputs/outputs.h"

namespace quantcheck {

Style style_of(const Arguments& arguments) {
  return {isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr, arguments.verbose};
}

void complain(Report& report, const std::string& error) {
  print_error(error);
  add_new(report.errors, {error});
}

int conclude(const Report& run) {
  for (const std::string& warning : run.warnings) print_error("warning: " + warning);
  const Lines errors_and_gaps = run.errors_and_gaps();
  std::ranges::for_each(errors_and_gaps, print_error);
  const auto any = [&](Status status) {
    return std::ranges::count(run.kernels, status, &KernelReport::status) > 0;
  };
  if (!run.errors.empty()) return kBadInput;
  if (any(Status::failed)) return kFailed;
  if (run.ending == Ending::interrupted) return kInterrupted;
  if (!errors_and_gaps.empty()) return kBadInput;
  return any(Status::passed) ? kPassed : kSkipped;
}

}  // namespace quantcheck
