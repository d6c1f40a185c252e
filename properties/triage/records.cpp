#include "properties/triage/records.h"

#include <fmt/format.h>

#include <algorithm>

#include "corpus/store.h"
#include "properties/triage/reproducer.h"

namespace quantcheck {
namespace {

History last_steps(const History& history) {
  auto first = history.end();
  int64_t values = 0;
  while (first != history.begin() && std::cmp_less(history.end() - first, tuning::kRecordedSteps)) {
    values += value_count(*std::prev(first)->test);
    if (values > tuning::kRecordedValues) break;
    --first;
  }
  return {first, history.end()};
}

}  // namespace

const std::string& Records::build() {
  std::call_once(has_build_, [this] {
    try {
      build_ = fmt::format("{:08x}", fingerprint(read_file(kernel_.launch.plugin)));
    } catch (const Error&) {
      build_ = "unknown";  // The plugin is on another machine.
    }
  });
  return build_;
}

std::filesystem::path Records::add(const Result& failed) try {
  if (!folder_) return {};
  CaseFile file = file_of(unrepeated(failed, false), kernel_);
  file.history = last_steps(file.history);
  file.finding->build = build();
  const std::lock_guard lock(mutex_);
  const FolderLock folder_lock(folder_->parent_path());
  return *files_.insert(save_case(*folder_, file)).first;
} catch (const Error&) {
  return {};  // The failure stays in memory, and saving its finding will say what is wrong.
}

void Records::remove_all_but(const std::set<std::filesystem::path>& kept) {
  if (!folder_ || std::ranges::includes(kept, files_)) return;
  const FolderLock folder_lock(folder_->parent_path());
  std::error_code ignored;
  std::erase_if(files_, [&](const std::filesystem::path& file) {
    if (kept.contains(file)) return false;
    std::filesystem::remove(file, ignored);
    return true;
  });
  std::filesystem::remove(*folder_, ignored);  // This removes the folder only if it is empty.
}

}  // namespace quantcheck
