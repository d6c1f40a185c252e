#include "corpus/finding_files.h"

#include <algorithm>

#include "oracle/error.h"

namespace quantcheck {
namespace {

// Whether `replay` of the file already runs this case as it needs to be run.
bool has_reproducer(const CaseFile& file, const CaseFile& one) {
  const FindingRecord& record = record_of(one);
  const auto is_its_own = [&](const CaseFile* held) {
    return held->test == one.test && held->finding && held->finding->kernel == record.kernel;
  };
  return std::ranges::any_of(cases_in(file), is_its_own) ||
         (file.test == one.test && one.history.empty() && record.reproducible &&
          record.rate >= file.finding->rate);
}

std::optional<CaseFile> read_if_possible(const std::filesystem::path& path) try {
  CaseFile file = read_case(path);
  return file.finding ? std::optional(std::move(file)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

void update(CaseFile& file, const CaseFile& found, bool may_replace_condition) {
  FindingRecord& record = *file.finding;
  if (record.kernel == found.finding->kernel && file.test == found.test &&
      (may_replace_condition || record.condition.empty()))
    record.condition = found.finding->condition;
  join(file, found);
}

}  // namespace

void join(CaseFile& file, const CaseFile& other) {
  for (const CaseFile* one : cases_in(other)) {
    const bool is_duplicate = one == &other && names_kernel(file, other.finding->kernel);
    if (is_duplicate || has_reproducer(file, *one)) continue;
    CaseFile& variant = file.variants.emplace_back(*one);
    variant.variants.clear();
    if (variant.finding) variant.finding->kernels.clear();
  }
  std::vector<std::string> kernels{other.finding->kernel};
  kernels.insert(kernels.end(), other.finding->kernels.begin(), other.finding->kernels.end());
  for (const std::string& kernel : kernels) {
    if (!names_kernel(file, kernel)) file.finding->kernels.push_back(kernel);
  }
}

std::filesystem::path store_finding(const FolderLock& lock, SavedCase& saved, const CaseFile& found,
                                    bool may_replace_condition) {
  const std::filesystem::path& folder = lock.folder();
  std::optional<CaseFile> current =
      lies_in(saved.path, folder) ? read_if_possible(saved.path) : std::nullopt;
  if (!current || current->test != saved.file.test) {
    update(saved.file, found, may_replace_condition);
    saved.file.finding->known.reset();
    return saved.path = save_case(folder, saved.file);
  }
  const std::string before = format_case(*current);
  const size_t variants = current->variants.size();
  update(*current, found, may_replace_condition);
  if (!is_as_written(saved.path))
    return current->variants.size() == variants ? saved.path : save_case(folder, found);
  saved.file = std::move(*current);
  if (const std::string text = format_case(saved.file); text != before)
    write_file(saved.path, text);
  return saved.path;
}

}  // namespace quantcheck
