#include "reports/merge.h"

#include <algorithm>

#include "properties/same_fault.h"

namespace quantcheck {
namespace {

// Nothing if its file is not on this machine.
std::optional<Finding> restore(const FindingSummary& summary) try {
  Finding finding{read_case(summary.file).test,
                  {.kind = summary.kind, .property = summary.property, .site = summary.site},
                  summary.path};
  finding.diagnosis.cause = from_name<Cause>(summary.cause);
  finding.condition = summary.condition.empty() ? "true" : summary.condition;
  Condition::parse(finding.condition);
  return finding;
} catch (const Error&) {
  return std::nullopt;
}

bool lies_within(const KernelIdentity& kernel, const Finding& finding, const Finding& other) {
  const Reference reference = reference_of(finding.test);
  return other.condition != "true" &&
         Condition::parse(other.condition).holds({kernel, finding.test, finding.path, &reference});
}

std::filesystem::path name_of_file(const FindingSummary& finding) {
  return std::filesystem::path(finding.file).filename();
}

}  // namespace

bool is_among(const FindingSummary& finding, const std::vector<FindingSummary>& others,
              const KernelSummary& kernel) {
  const std::optional<Finding> own = restore(finding);
  return std::ranges::any_of(others, [&](const FindingSummary& other) {
    if (name_of_file(other) == name_of_file(finding) && other.case_text == finding.case_text)
      return true;
    // One that did not repeat was never shrunk, so there is no telling what it has in common.
    const std::optional<Finding> theirs = restore(other);
    if (!own || !theirs || !finding.reproducible || !other.reproducible) return false;
    const KernelIdentity identity{kernel.name, kernel.version, kernel.isa};
    if (is_same_fault(identity, *theirs, *own)) return true;
    // One shard may have had too little evidence to name the cause that another did.
    return !own->diagnosis.cause && theirs->diagnosis.cause && own->path == theirs->path &&
           is_same_failure(own->failure, theirs->failure) && lies_within(identity, *own, *theirs) &&
           lies_within(identity, *theirs, *own);
  });
}

void drop_duplicates(KernelSummary& kernel) {
  std::multimap<std::pair<bool, int64_t>, FindingSummary> by_size;
  for (FindingSummary& summary : std::exchange(kernel.findings, {})) {
    const std::optional<Finding> finding = restore(summary);
    const std::pair rank(summary.cause.empty(), finding ? value_count(finding->test) : INT64_MAX);
    by_size.emplace(rank, std::move(summary));
  }
  for (const auto& [size, finding] : by_size) {
    if (!is_among(finding, kernel.findings, kernel)) kernel.findings.push_back(finding);
  }
}

}  // namespace quantcheck
