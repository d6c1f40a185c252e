#include "properties/triage/finding_store.h"

#include <algorithm>

#include "corpus/finding_files.h"
#include "corpus/store.h"

namespace quantcheck {
namespace fs = std::filesystem;

FindingStore::FindingStore(std::span<const KernelInfo> kernels,
                           const std::vector<SavedCase>& stored, Folders folders)
    : folders_(std::move(folders)) {
  for (const KernelInfo& kernel : kernels) plugins_[kernel.name] = kernel.launch.plugin;
  take_new_files();
  // A campaign's own findings come first, and the corpus may have a copy of each.
  std::map<std::string, size_t> originals;
  for (const SavedCase& saved : stored) {
    const bool is_copy = folders_.copy && lies_in(saved.path, *folders_.copy);
    const bool is_own = seen_files_.contains(saved.path);
    const std::string name = stable_name(saved.file);
    const auto original = is_own ? originals.end() : originals.find(name);
    if (is_own) originals.emplace(name, entries_.size());
    Entry& entry = original != originals.end()
                       ? entries_[original->second]
                       : entries_.emplace_back(Entry{saved, entries_.size(), true});
    if (original != originals.end()) join(entry.file, saved.file);
    if (is_copy) entry.copy = saved;
  }
}

std::vector<fs::path> FindingStore::take_new_files() try {
  std::error_code code;
  if (!folders_.own || !fs::is_directory(*folders_.own, code)) return {};
  std::vector<fs::path> files = find_case_files(*folders_.own);
  std::erase_if(files, [&](const fs::path& file) {
    return file.parent_path() == folders_.pending || !seen_files_.insert(file).second;
  });
  return files;
} catch (const Error&) {
  return {};  // Saving a finding there will say what is wrong.
}

void FindingStore::read_findings_of_other_runs() {
  for (const fs::path& path : take_new_files()) try {
      CaseFile file = read_case(path);
      if (file.finding && !file.finding->known)
        entries_.push_back({{path, std::move(file)}, entries_.size(), true});
    } catch (const Error&) {
      continue;  // The next run reports a bad file.
    }
}

bool FindingStore::is_related(const Entry& entry, const KernelInfo& kernel) const {
  const std::string& first = entry.file.finding->kernel;
  const auto plugin = plugins_.find(first);
  return library_of(first) == library_of(kernel.name) || names_kernel(entry.file, kernel.name) ||
         (plugin != plugins_.end() && plugin->second == kernel.launch.plugin);
}

std::vector<Entry> FindingStore::news_for(const KernelInfo& kernel, size_t& seen) const {
  const std::lock_guard lock(mutex_);
  std::vector<Entry> news;
  for (; seen < entries_.size(); ++seen) {
    const Entry& entry = entries_[seen];
    if (is_related(entry, kernel) && std::ranges::count(entry.holders, kernel.name) == 0)
      news.push_back(entry);
  }
  return news;
}

size_t FindingStore::find_or_add(const KernelInfo& kernel, const CaseFile& file, const Key& key) {
  read_findings_of_other_runs();
  for (const Entry& entry : entries_) {
    if (!is_related(entry, kernel)) continue;
    // If the file has another case for this kernel, triage has kept the two apart, or that case
    // passes by now. Either way the new one must not be dropped.
    const CaseFile& theirs = reproducer_for(entry.file, kernel.name);
    if (!theirs.finding || (names_kernel(entry.file, kernel.name) && theirs.test != file.test))
      continue;
    Key their_key = key_of(theirs);
    if (entry.diagnosis && &theirs == &entry.file) their_key.scope = entry.diagnosis->scope;
    if (are_duplicates(theirs, their_key, file, key)) return entry.number;
  }
  entries_.push_back({{{}, file}, entries_.size()});
  return entries_.size() - 1;
}

void FindingStore::enter(const KernelInfo& kernel, Fault& fault, KernelReport& report) {
  const std::lock_guard lock(mutex_);
  const CaseFile file = file_of(fault, kernel);
  // One lock covers the search for a duplicate and the save, or two runs could both find none.
  std::optional<FolderLock> own_folder;
  if (folders_.own) own_folder.emplace(*folders_.own);
  if (!fault.entry) fault.entry = find_or_add(kernel, file, fault.key);
  Entry& entry = entries_[*fault.entry];
  add_new(entry.holders, {kernel.name});
  if (entry.file.finding->kernel == kernel.name && entry.file.test == file.test)
    entry.diagnosis =
        std::make_shared<Diagnosis>(Diagnosis{.cause = fault.diagnosis.cause,
                                              .models = fault.diagnosis.models,
                                              .explanation = fault.diagnosis.explanation,
                                              .scope = fault.diagnosis.scope});
  fault.has_changed = false;
  if (!own_folder) return;
  std::optional<fs::path> path = try_to_save(*own_folder, entry, entry, file, report);
  if (path) seen_files_.insert(*path);
  own_folder.reset();  // The folders below may be the same one.
  std::error_code code;
  if (!path)
    path = try_to_save(FolderLock(fs::temp_directory_path(code)), entry, entry, file, report);
  if (folders_.copy && entry.file.finding->reproducible) {
    if (!entry.copy) entry.copy = {{}, entry.file};
    try_to_save(FolderLock(*folders_.copy), entry, *entry.copy, file, report);
  }
  fault.file = path.value_or(entry.path);
}

void FindingStore::add_regression_case(const CaseFile& file) {
  const std::lock_guard lock(mutex_);
  Entry entry{{{}, file}, entries_.size(), true};
  seen_files_.insert(store_finding(FolderLock(folders_.own.value()), entry, file, false));
  entries_.push_back(std::move(entry));
}

// `saved` is the entry itself, or its copy.
std::optional<fs::path> FindingStore::try_to_save(const FolderLock& lock, const Entry& entry,
                                                  SavedCase& saved, const CaseFile& file,
                                                  KernelReport& report) try {
  // A stored finding keeps its condition, since the user may have written it.
  return store_finding(lock, saved, file, !entry.is_stored);
} catch (const Error& error) {
  add_new(report.warnings, {std::string(error.what()) + "; give a folder that can be written"});
  if (lock.folder() == folders_.own && !write_error_) write_error_ = error.what();
  return std::nullopt;
}

Finding FindingStore::finding_of(const Harness& harness, const Fault& fault) const {
  const KernelInfo& kernel = harness.kernel();
  const std::lock_guard lock(mutex_);
  const Entry& entry = entries_[fault.entry.value()];
  Finding finding = quantcheck::finding_of(fault);
  finding.file = fault.file.string();
  const bool is_shared = !fault.file.empty() && fault.file == entry.path;
  finding.kernels = is_shared ? entry.holders : Lines{kernel.name};
  if (is_shared) finding.variants = describe_variants(entry.file);
  finding.replay = harness.settings().replay_line.of(finding.file, kernel.name);
  return finding;
}

std::optional<std::string> FindingStore::write_error() const {
  const std::lock_guard lock(mutex_);
  return write_error_;
}

}  // namespace quantcheck
