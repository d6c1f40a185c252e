#include "reports/index.h"

#include <fmt/format.h>

#include <algorithm>

namespace quantcheck {
namespace {

int rank_by_harm(const Finding& finding) {
  if (finding.kind == Kind::out_of_bounds || finding.kind == Kind::crash) return 0;
  if (finding.is_extreme) return 3;
  return finding.kind == Kind::mismatch ? 1 : 2;
}

}  // namespace

Names names_of(IndexLine::State) {
  static constexpr std::string_view kNames[] = {"new", "fixed", "known"};
  return kNames;
}

std::vector<IndexLine> index_of(const Report& run) {
  using enum IndexLine::State;
  std::vector<IndexLine> lines;
  std::map<std::pair<IndexLine::State, std::string>, IndexLine> accepted;
  for (const KernelReport& kernel : run.kernels) {
    for (const Finding& finding : kernel.findings) {
      if (!finding.is_shown_under(kernel.name)) continue;
      const std::string untitled = fmt::format("{}: {}", name_of(finding.kind), finding.failure);
      lines.push_back({fresh, finding.title.empty() ? untitled : finding.title,
                       finding.kernels.empty() ? Lines{kernel.name} : finding.kernels, finding.file,
                       &finding});
    }
    const auto add = [&](const IndexLine& line) {
      add_new(accepted.try_emplace({line.state, line.file}, line).first->second.kernels,
              {kernel.name});
    };
    for (const KnownFault& fault : kernel.known)
      add({fault.is_fixed ? fixed : known, fault.title, {}, fault.file});
    for (const FixedFinding& finding : kernel.fixed) add({fixed, finding.title, {}, finding.file});
  }
  std::ranges::stable_sort(lines, {},
                           [](const IndexLine& line) { return rank_by_harm(*line.finding); });
  for (auto& [key, line] : accepted) lines.push_back(std::move(line));
  return lines;
}

std::vector<std::pair<std::string, Lines>> skips_of(const Report& run) {
  using Skip = std::pair<std::string, Lines>;
  std::vector<Skip> skips;
  for (const KernelReport& kernel : run.kernels) {
    if (kernel.status() != Status::skipped) continue;
    const auto found = std::ranges::find(skips, kernel.reason, &Skip::first);
    (found != skips.end() ? *found : skips.emplace_back(kernel.reason, Lines{}))
        .second.push_back(kernel.name);
  }
  return skips;
}

}  // namespace quantcheck
