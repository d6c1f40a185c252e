#include "reports/merge.h"

#include <fmt/format.h>

#include <algorithm>

#include "corpus/finding_files.h"
#include "oracle/error.h"
#include "properties/triage/key.h"

namespace quantcheck {
namespace {

struct Stored : SavedCase {
  std::set<size_t> shards;
  Lines variants;  // These lines describe the variants in the report.
};

// A finding whose file cannot be read here is left out, and so is never merged with another.
std::vector<Stored> read_findings(std::span<const Report> shards) {
  std::vector<Stored> all;
  for (size_t shard = 0; shard < shards.size(); ++shard) {
    std::set<std::string> seen;
    for (const KernelReport& kernel : shards[shard].kernels) {
      for (const Finding& finding : kernel.findings) try {
          if (!seen.insert(finding.file).second) continue;
          Stored stored{{finding.file, read_case(finding.file)}, {shard}, finding.variants};
          if (stored.file.finding) all.push_back(std::move(stored));
        } catch (const Error&) {
          continue;
        }
    }
  }
  return all;
}

bool takes_in(Stored& head, const Stored& other) {
  const size_t shard = *other.shards.begin();
  if (head.path == other.path) return true;
  const std::string& kernel = other.file.finding->kernel;
  const CaseFile& ours = reproducer_for(head.file, kernel);
  if (head.shards.contains(shard) || !ours.finding ||
      library_of(head.file.finding->kernel) != library_of(kernel) ||
      !are_duplicates(ours, key_of(ours), other.file, key_of(other.file)))
    return false;
  const size_t variants = head.file.variants.size();
  join(head.file, other.file);
  if (head.file.variants.size() > variants)
    head.variants.push_back(
        fmt::format("{} on {}: {}", other.path.string(), kernel, other.file.note));
  head.shards.insert(shard);
  return true;
}

}  // namespace

Merged merge(std::vector<Report> shards, bool keeps_first) {
  std::vector<Stored> stored = read_findings(shards);
  std::ranges::stable_sort(stored, {}, [&](const Stored& one) {
    return std::tuple(keeps_first && !one.shards.contains(0), one.file.finding->cause.empty(),
                      value_count(one.file.test));
  });
  std::vector<Stored> heads;
  std::map<std::string, size_t> head_of;
  for (const Stored& one : stored) {
    const auto head =
        std::ranges::find_if(heads, [&](Stored& other) { return takes_in(other, one); });
    head_of.try_emplace(one.path.string(), head - heads.begin());
    if (head == heads.end()) heads.push_back(one);
  }

  Merged merged{{.command = shards.front().command, .seed = shards.front().seed, .is_merged = true},
                {heads.begin(), heads.end()}};
  Report& all = merged.report;
  std::vector<std::pair<std::string, Finding>> findings;
  for (Report& shard : shards) {
    if (shard.seed != all.seed) all.seed.reset();
    if (!shard.shards.empty() && !all.shards.empty() && shard.shard_count != all.shard_count)
      add_new(all.errors, {fmt::format("shards of {} and shards of {} do not make one run",
                                       all.shard_count, shard.shard_count)});
    for (KernelReport& kernel : shard.kernels) {
      for (Finding& finding : std::exchange(kernel.findings, {}))
        findings.emplace_back(kernel.name, std::move(finding));
    }
    all.add(shard);
  }
  // If a kernel has several findings for one bug, the finding whose file is kept comes first and
  // wins.
  const auto is_head = [&](const auto& entry) {
    const auto head = head_of.find(entry.second.file);
    return head == head_of.end() || heads[head->second].path == entry.second.file;
  };
  std::ranges::stable_partition(findings, is_head);
  for (auto& [kernel, finding] : findings) {
    if (const auto head = head_of.find(finding.file); head != head_of.end()) {
      const Stored& kept = heads[head->second];
      // The finding keeps its own replay command, since only a merge into a workdir writes a file
      // that holds every variant.
      if (kept.path != finding.file) finding.kernels = {kept.file.finding->kernel};
      finding.file = kept.path.string();
      finding.variants = kept.variants;
    }
    all.kernel(kernel).add({.findings = {finding}});
  }
  all.link_findings();
  return merged;
}

}  // namespace quantcheck
