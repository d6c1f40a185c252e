#include "benchmarks/detection.h"

namespace quantcheck {

std::string planted_class(const KernelInfo& kernel) {
  const size_t start = kernel.name.find('/') + 1;
  return kernel.name.substr(start, kernel.name.rfind('/') - start);
}

bool has_one_planted_fault(const KernelInfo& kernel) {
  return planted_class(kernel) != "control" && planted_class(kernel) != "three-faults";
}

Detection detect(const KernelInfo& kernel, SearchOptions options) {
  if (kernel.name.find("hang") != std::string::npos) options.timeout = Duration(100);
  const KernelOutcome outcome = search(kernel, options);
  Detection detection{.findings = outcome.findings.size()};
  for (const Finding& finding : outcome.findings) {
    const std::optional<Cause> cause = finding.diagnosis.cause;
    if (cause && has_one_planted_fault(kernel) && name_of(*cause) != planted_class(kernel))
      ++detection.wrong_causes;
    if (detection.cases_until_found) continue;
    detection.cases_until_found = finding.cases_until_found;
    detection.values = value_count(finding.test);
    detection.cause = cause ? name_of(*cause) : "";
    detection.is_mismatch = finding.failure.kind == Kind::mismatch;
  }
  return detection;
}

}  // namespace quantcheck
