#include "properties/triage/casebook.h"

#include <algorithm>

#include "corpus/store.h"
#include "properties/triage/sameness.h"

namespace quantcheck {
namespace fs = std::filesystem;

Casebook::Casebook(std::span<const KernelInfo> kernels, const std::vector<SavedCase>& stored,
                   Folders folders)
    : folders_(std::move(folders)) {
  for (const KernelInfo& kernel : kernels) plugins_[kernel.name] = kernel.launch.plugin;
  for (const SavedCase& saved : stored) {
    const auto original = std::ranges::find_if(entries_, [&](const Entry& entry) {
      return folders_.own && lies_in(entry.path, *folders_.own) &&
             entry.file.test == saved.file.test &&
             entry.file.finding->kernel == saved.file.finding->kernel &&
             !lies_in(saved.path, *folders_.own);
    });
    Entry& entry = original != entries_.end()
                       ? *original
                       : entries_.emplace_back(Entry{saved, entries_.size(), true});
    if (original != entries_.end()) join(entry.file, saved.file);
    if (folders_.copy && lies_in(saved.path, *folders_.copy)) entry.copy = saved;
  }
}

bool Casebook::is_related(const Entry& entry, const KernelInfo& kernel) const {
  const std::string& first = entry.file.finding->kernel;
  const auto plugin = plugins_.find(first);
  return library_of(first) == library_of(kernel.name) || names_kernel(entry.file, kernel.name) ||
         (plugin != plugins_.end() && plugin->second == kernel.launch.plugin);
}

std::vector<Entry> Casebook::news_for(const KernelInfo& kernel, size_t& seen) const {
  const std::lock_guard lock(mutex_);
  std::vector<Entry> news;
  for (; seen < entries_.size(); ++seen) {
    const Entry& entry = entries_[seen];
    if (is_related(entry, kernel) && std::ranges::count(entry.holders, kernel.name) == 0)
      news.push_back(entry);
  }
  return news;
}

size_t Casebook::find_or_add(const KernelInfo& kernel, const CaseFile& file) {
  for (const Sameness wanted : {Sameness::same, Sameness::maybe}) {
    for (const Entry& entry : entries_) {
      // What a kernel's own triage has kept apart stays apart, unless the file has it already. So
      // does what is outside a known finding.
      const bool is_open =
          wanted == Sameness::same ||
          (std::ranges::count(entry.holders, kernel.name) == 0 && !entry.file.finding->known);
      if (is_open && is_related(entry, kernel) && sameness(entry.file, file) == wanted)
        return entry.number;
    }
  }
  entries_.push_back({{{}, file}, entries_.size()});
  return entries_.size() - 1;
}

void Casebook::enter(const KernelInfo& kernel, Fault& fault, KernelReport& report) {
  const std::lock_guard lock(mutex_);
  const CaseFile file = file_of(fault, kernel);
  if (!fault.entry) fault.entry = find_or_add(kernel, file);
  Entry& entry = entries_[*fault.entry];
  FindingRecord& record = *entry.file.finding;
  add_new(entry.holders, {kernel.name});
  if (entry.holders.front() == kernel.name) {
    entry.diagnosis = entry.file.test == file.test ? std::optional(fault.diagnosis) : std::nullopt;
    entry.diagnosed_path = file.finding->path;
  }
  // A stored condition may be the user's own.
  if (record.kernel == kernel.name && entry.file.test == file.test &&
      !file.finding->condition.empty() && (!entry.is_stored || record.condition.empty()))
    record.condition = file.finding->condition;
  const size_t variants = entry.file.variants.size();
  if (!join(entry.file, file) && fault.has_changed) ++report.not_looked_into;
  fault.has_changed = false;
  save(entry, entry.file.variants.size() > variants, report);
}

void Casebook::save(Entry& entry, bool has_new_case, KernelReport& report) {
  const auto attempt = [&](const fs::path& folder,
                           const SavedCase& saved) -> std::optional<fs::path> {
    try {
      return save_finding(folder, saved.path, saved.file, has_new_case);
    } catch (const Error& error) {
      add_new(report.warnings, {error.what()});
      if (folder == folders_.own && !write_error_) write_error_ = error.what();
      return std::nullopt;
    }
  };
  if (!folders_.own) return;
  std::error_code code;
  std::optional<fs::path> path = attempt(*folders_.own, entry);
  if (!path) path = attempt(fs::temp_directory_path(code), entry);
  entry.path = path.value_or(entry.path);
  if (!folders_.copy || !entry.file.finding->reproducible) return;
  // A copy from before keeps its place and all that has been added to it.
  if (!entry.copy || !entry.is_stored)
    entry.copy = {entry.copy ? entry.copy->path : fs::path(), entry.file};
  join(entry.copy->file, entry.file);
  entry.copy->path = attempt(*folders_.copy, *entry.copy).value_or(entry.copy->path);
}

Finding Casebook::finding_of(const KernelInfo& kernel, const Fault& fault,
                             const ReplayLine& replay_line) const {
  const std::lock_guard lock(mutex_);
  const Entry& entry = entries_[fault.entry.value()];
  Finding finding = quantcheck::finding_of(fault);
  finding.file = entry.path.string();
  finding.kernels = finding.file.empty() ? Lines{kernel.name} : entry.holders;
  finding.variants = describe_variants(entry.file);
  finding.replay = replay_line.of(finding.file, kernel.name);
  return finding;
}

std::optional<std::string> Casebook::write_error() const {
  const std::lock_guard lock(mutex_);
  return write_error_;
}

}  // namespace quantcheck
