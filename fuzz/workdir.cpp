#include "fuzz/workdir.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "corpus/store.h"
#include "oracle/describe.h"
#include "reports/report.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMarker = "quantcheck-workdir";

// Two names may have the same slug.
std::string folder_name(const std::string& kernel) {
  return fmt::format("{}-{:08x}", slug(kernel), fingerprint(kernel));
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, missing)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

}  // namespace

FindingSummary summarize(const CaseFile& file, const fs::path& path, const Style& style) {
  const FindingRecord record = file.finding.value_or(FindingRecord{});
  const Kind kind = from_name<Kind>(record.kind).value_or(Kind::mismatch);
  Property property = kind == Kind::mismatch ? Property::close_to_oracle : Property::completes;
  if (kind == Kind::out_of_bounds) property = Property::stays_in_bounds;
  return {.file = path.string(),
          .kind = kind,
          .property = property,
          .cause = record.cause,
          .reproducible = record.reproducible,
          .path = record.path,
          .case_text = describe(file.test),
          .failure = file.note,
          .condition = record.condition,
          .replay = replay_command(path.string(), record.kernel, style)};
}

bool Workdir::is_one(const fs::path& path) {
  std::error_code code;
  return fs::exists(path / kMarker, code);
}

Workdir::Workdir(fs::path root, Access access) : root_(std::move(root)) {
  if (access == Access::write && !is_one(root_)) create();
  check_format();
  if (access == Access::read) return;
  lock_ = open((root_ / kMarker).c_str(), O_RDWR | O_CLOEXEC);
  if (lock_ < 0)
    throw Error(fmt::format("{}: cannot write: {}", root_.string(), std::strerror(errno)));
  // Some network file systems have no locks, which is no reason to refuse.
  if (flock(lock_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(lock_);
    throw Error(fmt::format("{}: another campaign is using it; give each its own --workdir",
                            root_.string()));
  }
  for (const char* folder : {"findings", "inputs", "pending"}) {
    for (const fs::path& file : files_under(root_ / folder)) {
      if (file.extension() == ".partial") fs::remove(file);
    }
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(root_)) {
    if (entry.path().filename().string().starts_with("report.json.") &&
        entry.path().extension() == ".partial")
      fs::remove(entry.path());
  }
}

Workdir::~Workdir() {
  if (lock_ >= 0) close(lock_);
}

void Workdir::create() const {
  for (const char* name : {"findings", "inputs", "pending", "report.json"}) {
    std::error_code code;
    if (fs::exists(root_ / name, code))
      throw Error(
          fmt::format("{}: has a {} of its own, and is not a workdir", root_.string(), name));
  }
  write_file(root_ / kMarker, fmt::format("{}\n", kWorkdirFormat));
}

void Workdir::check_format() const {
  if (!is_one(root_))
    throw Error(fmt::format("{}: is not a workdir: it has no {} file", root_.string(), kMarker));
  const std::string text = read_file(root_ / kMarker);
  int format = 0;
  std::from_chars(text.data(), text.data() + text.size(), format);
  if (format < 1)
    throw Error(fmt::format("{}: does not hold a format number", (root_ / kMarker).string()));
  if (format > kWorkdirFormat) {
    throw Error(fmt::format("{}: format {} is newer than this quantcheck, which reads format {}",
                            root_.string(), format, kWorkdirFormat));
  }
}

fs::path Workdir::inputs(const std::string& kernel) const {
  return root_ / "inputs" / folder_name(kernel);
}
fs::path Workdir::pending(const std::string& kernel) const {
  return root_ / "pending" / folder_name(kernel);
}

RunSummary Workdir::read_report(const Style& style) const {
  const fs::path path = root_ / "report.json";
  RunSummary run =
      fs::exists(path) ? parse_report(read_file(path), path.string()) : RunSummary{"fuzz"};
  if (lock_ >= 0) run.errors.clear();
  for (KernelSummary& kernel : run.kernels) {
    for (FindingSummary& finding : kernel.findings)
      finding.move_to((findings() / fs::path(finding.file).filename()).string());
    // Deleting its file is how a user dismisses a finding.
    std::erase_if(kernel.findings, [](const FindingSummary& f) { return !fs::exists(f.file); });
  }
  if (!fs::exists(findings())) return run;
  for (const fs::path& file : find_case_files(findings())) {
    try {
      const CaseFile saved = read_case(file);
      if (saved.finding)
        run.kernel(saved.finding->kernel).add({.findings = {summarize(saved, file, style)}});
    } catch (const Error& error) {
      run.errors.emplace_back(error.what());
    }
  }
  return run;
}

std::vector<fs::path> Workdir::pending_cases() const {
  return fs::exists(root_ / "pending") ? find_case_files(root_ / "pending")
                                       : std::vector<fs::path>{};
}

void Workdir::add_pending(RunSummary& run, const Style& style) const {
  for (const fs::path& path : pending_cases()) {
    try {
      const CaseFile saved = read_case(path);
      KernelSummary& kernel = run.kernel(saved.finding.value_or(FindingRecord{}).kernel);
      kernel.add({.warnings = {"some failures are not shrunk yet; resume the campaign"}});
      if (!kernel.findings.empty()) continue;
      kernel.findings.push_back(summarize(saved, path, style));
      kernel.findings.back().history = "not confirmed or shrunk yet";
    } catch (const Error& error) {
      run.add({.errors = {error.what()}});
    }
  }
}

fs::path Workdir::set_aside(const fs::path& file, const std::string& name) const {
  fs::create_directories(root_ / "aside");
  fs::rename(file, root_ / "aside" / name);
  return root_ / "aside" / name;
}

void Workdir::write_report(RunSummary run) const {
  for (KernelSummary& kernel : run.kernels) {
    std::erase_if(kernel.findings, [&](const FindingSummary& f) {
      return fs::path(f.file).parent_path() != findings();
    });
  }
  write_file(root_ / "report.json", json_report(run));
}

void Workdir::take_inputs_of(const Workdir& other) const {
  for (const char* folder : {"inputs", "pending"}) {
    for (const fs::path& file : files_under(other.root_ / folder)) {
      const fs::path target = root_ / file.lexically_relative(other.root_);
      if (file.extension() == ".partial" || file.filename().string().starts_with("progress-") ||
          fs::exists(target))
        continue;
      write_file_quickly(target, read_file(file));
    }
  }
}

}  // namespace quantcheck
