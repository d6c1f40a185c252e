#include "properties/record.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracle/conditions/traits.h"
#include "worker/connection.h"

namespace quantcheck {
namespace {

double share(int64_t part, int64_t whole) {
  return whole <= 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

int64_t count_in(const Counts& counts, std::string_view key) {
  const auto entry = counts.find(std::string(key));
  return entry == counts.end() ? 0 : entry->second;
}

std::string counted_name(const Counts& paths, const std::string& path) {
  constexpr size_t kMostPaths = 256;
  return paths.size() < kMostPaths || paths.contains(path) ? path : "(other paths)";
}

std::string as_positional(const std::string& file) {
  return file.starts_with('-') ? "./" + file : file;
}

std::string replay_words(const std::string& file) {
  return " replay " + shell_quote(as_positional(file));
}

}  // namespace

Names names_of(Status) {
  static constexpr std::string_view kNames[] = {"passed", "failed", "skipped"};
  return kNames;
}

Names names_of(LayerRun) {
  static constexpr std::string_view kNames[] = {"not-at-all", "as-a-variant", "as-it-is"};
  return kNames;
}

Names names_of(NodeStatus) {
  static constexpr std::string_view kNames[] = {"unchecked", "passed", "failed"};
  return kNames;
}

Names names_of(Ending) {
  static constexpr std::string_view kNames[] = {"finished", "interrupted", "unfinished"};
  return kNames;
}

std::string ReplayLine::of(const std::string& file, const std::string& kernel) const {
  return file.empty() ? "" : command({"replay", as_positional(file)}, kernel);
}

std::string ReplayLine::command(Lines words, const std::string& kernel) const {
  if (!kernel.empty()) words.insert(words.end(), {"--kernel", kernel});
  words.insert(words.end(), options.begin(), options.end());
  std::string line = shell_quote(program);
  for (const std::string& word : words) line += " " + shell_quote(word);
  return line;
}

void NodeResult::add(const NodeResult& other) {
  if (other.status > status || (other.status == status && other.error_steps > error_steps))
    detail = other.detail;
  if (!other.file.empty()) file = other.file;
  status = std::max(status, other.status);
  error_steps = std::fmax(error_steps, other.error_steps);
}

void Finding::move_to(const std::string& new_file) {
  const std::string before = replay_words(file);
  if (const size_t start = replay.find(before); start != std::string::npos)
    replay.replace(start, before.size(), replay_words(new_file));
  file = new_file;
}

Status KernelReport::status() const {
  if (!findings.empty()) return Status::failed;
  return cases > 0 && reason.empty() ? Status::passed : Status::skipped;
}

size_t KernelReport::count_nodes(NodeStatus status) const {
  return std::ranges::count(nodes, status, &NodeResult::status);
}

bool KernelReport::is_partial() const {
  return status() == Status::passed && count_nodes(NodeStatus::unchecked) > 0;
}

double KernelReport::excluded_share() const { return share(excluded, excluded + cases - steered); }
double KernelReport::clamped_share() const { return share(clamped, outputs); }
int64_t KernelReport::exercised(Property property) const {
  return count_in(properties, name_of(property));
}

std::vector<std::pair<std::string_view, int64_t>> KernelReport::coverage() const {
  std::vector<std::pair<std::string_view, int64_t>> counts;
  for (const std::string_view trait : covered_names()) {
    // A report leaves out the traits of operators that the kernel cannot get.
    if (covered.contains(std::string(trait))) counts.emplace_back(trait, count_in(covered, trait));
  }
  return counts;
}

void KernelReport::count_path(const std::string& path, int64_t count) {
  paths[counted_name(paths, path)] += count;
}

int64_t KernelReport::cases_on(const std::string& path) const {
  return count_in(paths, counted_name(paths, path));
}

bool KernelReport::has_fixed(const std::string& file) const {
  return std::ranges::count(fixed, file, &FixedFinding::file) > 0;
}

void KernelReport::add(const KernelReport& other) {
  using Self = KernelReport;
  for (const auto text : {&Self::version, &Self::isa, &Self::domain}) {
    if (!(other.*text).empty()) this->*text = other.*text;
  }
  // A run that could not test the kernel does not undo another run's pass. Its errors are kept.
  if (status() != Status::passed && (other.cases > 0 || !other.reason.empty()))
    reason = other.reason;
  if (cases == 0) never_got = other.never_got;
  std::erase_if(never_got, [&](const std::string& condition) {
    return other.cases > 0 && std::ranges::count(other.never_got, condition) == 0;
  });
  for (const auto count : {&Self::cases, &Self::refused, &Self::excluded, &Self::steered,
                           &Self::skipped, &Self::not_triaged, &Self::outputs, &Self::clamped}) {
    this->*count += other.*count;
  }
  seconds += other.seconds;
  if (other.combinations.triples > combinations.triples) combinations = other.combinations;
  for (const auto counts :
       {&Self::covered, &Self::properties, &Self::refusals, &Self::exclusions}) {
    for (const auto& [key, count] : other.*counts) (this->*counts)[key] += count;
  }
  for (const auto& [path, count] : other.paths) count_path(path, count);
  for (size_t i = 0; i < kErrorBins; ++i) error_histogram[i] += other.error_histogram[i];
  for (const auto& [layer, run] : other.layers) layers[layer] = std::max(layers[layer], run);
  // A layer that has run by itself says nothing about its node inside the model.
  if (nodes.empty() || (other.ran_whole_model && !ran_whole_model)) {
    nodes = other.nodes;
    ran_whole_model = other.ran_whole_model;
  } else if (other.ran_whole_model == ran_whole_model) {
    for (size_t i = 0; i < other.nodes.size(); ++i) {
      const bool is_same = i < nodes.size() && nodes[i].name == other.nodes[i].name;
      is_same ? nodes[i].add(other.nodes[i]) : nodes.push_back(other.nodes[i]);
    }
  }
  add_new(notes, other.notes);
  add_new(warnings, other.warnings);
  for (const Finding& finding : other.findings) {
    if (finding.file.empty() || std::ranges::count(findings, finding.file, &Finding::file) == 0)
      findings.push_back(finding);
  }
  add_new(known, other.known);
  for (const FixedFinding& finding : other.fixed) {
    if (!has_fixed(finding.file)) fixed.push_back(finding);
  }
}

KernelReport& Report::kernel(const std::string& name) {
  const auto found = std::ranges::find(kernels, name, &KernelReport::name);
  return found != kernels.end() ? *found : kernels.emplace_back(KernelReport{.name = name});
}

void Report::add(const Report& other) {
  for (const KernelReport& theirs : other.kernels) kernel(theirs.name).add(theirs);
  add_new(errors, other.errors);
  add_new(warnings, other.warnings);
  if (origin.started.empty()) origin = other.origin;
  ending = std::max(ending, other.ending);
  shard_count = std::max(shard_count, other.shard_count);
  shards.insert(other.shards.begin(), other.shards.end());
}

void Report::link_findings() {
  std::map<std::string, Lines> showing;
  for (const bool is_first : {true, false}) {
    for (const KernelReport& one : kernels) {
      for (const Finding& finding : one.findings) {
        if (finding.is_shown_under(one.name) == is_first)
          add_new(showing[finding.file], {one.name});
      }
    }
  }
  for (KernelReport& one : kernels) {
    for (Finding& finding : one.findings)
      finding.kernels = finding.file.empty() ? Lines{one.name} : showing[finding.file];
    std::erase_if(one.fixed, [&](const FixedFinding& fixed) {
      return std::ranges::count(one.findings, fixed.file, &Finding::file) > 0;
    });
  }
}

Lines Report::errors_and_gaps() const {
  Lines lines = errors;
  if (ending == Ending::interrupted) lines.emplace_back("the run was interrupted");
  if (ending == Ending::unfinished) lines.emplace_back("the run was killed, or is still under way");
  if (is_merged && !shards.empty() && std::ssize(shards) < shard_count) {
    int64_t first = 0;
    while (shards.contains(first)) ++first;
    lines.push_back(fmt::format("{} of {} shards are missing, the first being {}/{}",
                                shard_count - std::ssize(shards), shard_count, first, shard_count));
  }
  return lines;
}

size_t Report::count_faults() const {
  size_t count = 0;
  for (const KernelReport& one : kernels)
    count += std::ranges::count_if(one.findings,
                                   [&](const Finding& f) { return f.is_shown_under(one.name); });
  return count;
}

}  // namespace quantcheck
