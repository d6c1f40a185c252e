#include "fuzz/workdir.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <charconv>

#include "corpus/store.h"
#include "properties/triage/fault.h"
#include "properties/triage/records.h"
#include "reports/report.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMarker = "quantcheck-workdir";
constexpr std::string_view kReport = "report.json";
constexpr std::string_view kWithdrawnReport = "report.withdrawn";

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
  // A killed run may have left a file half written. The root may also hold files of the user's.
  for (const char* folder : {"findings", "inputs", "pending"}) {
    for (const fs::path& file : files_under(root_ / folder)) {
      if (file.extension() == ".partial") fs::remove(file);
    }
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(root_)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".partial") &&
        (name.starts_with(".quantcheck-") || name.starts_with("report.json.")))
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

// The findings are in their own files, so a campaign can do without a report that it cannot read.
Report Workdir::read_counts() const {
  const bool is_withdrawn = !fs::exists(root_ / kReport);
  const fs::path path = root_ / (is_withdrawn ? kWithdrawnReport : kReport);
  if (!fs::exists(path)) return {"fuzz"};
  try {
    Report run = parse_report(read_file(path), path.string());
    if (is_withdrawn) run.ending = Ending::unfinished;
    if (lock_ >= 0) run.errors = run.warnings = {};
    return run;
  } catch (const Error& error) {
    if (lock_ < 0) throw;
    return {.command = "fuzz",
            .warnings = {fmt::format("{}; it is now {}, and the counts start again", error.what(),
                                     set_aside(path, std::string(kReport)).string())}};
  }
}

Report Workdir::read_report(const ReplayLine& replay_line) const {
  Report run = read_counts();
  const auto here = [&](const std::string& file) {
    return (findings() / fs::path(file).filename()).string();
  };
  std::set<std::string> listed;
  for (KernelReport& kernel : run.kernels) {
    for (Finding& finding : kernel.findings)
      finding.move_to(*listed.insert(here(finding.file)).first);
    for (FixedFinding& fixed : kernel.fixed) fixed.file = *listed.insert(here(fixed.file)).first;
    // Deleting its file is how a user dismisses a finding.
    const auto is_gone = [](const auto& finding) { return !fs::exists(finding.file); };
    std::erase_if(kernel.findings, is_gone);
    std::erase_if(kernel.fixed, is_gone);
  }
  const Corpus saved = read_corpus(findings());
  add_new(run.errors, saved.errors);
  for (const SavedCase& one : saved.findings) {
    if (!listed.contains(one.path.string()))
      run.kernel(one.file.finding->kernel).add({.findings = {finding_of(one, replay_line)}});
  }
  run.link_findings();
  return run;
}

std::vector<fs::path> Workdir::pending_cases() const {
  return fs::exists(pending()) ? find_case_files(pending()) : std::vector<fs::path>{};
}

std::vector<SavedCase> Workdir::read_pending(Report& run) const {
  Corpus records = read_corpus(pending());
  // These are no errors, since a killed run of the first release could leave half a file.
  add_new(run.warnings, records.errors);
  return std::move(records.findings);
}

void Workdir::add_pending(Report& run, const ReplayLine& replay_line) const {
  for (const SavedCase& saved : read_pending(run)) {
    KernelReport& kernel = run.kernel(saved.file.finding->kernel);
    add_new(kernel.warnings, {std::string(kUntriagedWarning)});
    if (!kernel.findings.empty()) continue;
    kernel.findings.push_back(finding_of(saved, replay_line));
    kernel.findings.back().history = "not confirmed or shrunk yet";
  }
}

fs::path Workdir::set_aside(const fs::path& file, const std::string& name) const {
  fs::create_directories(root_ / "aside");
  fs::rename(file, root_ / "aside" / name);
  return root_ / "aside" / name;
}

void Workdir::write_report(Report run) const {
  for (KernelReport& kernel : run.kernels) {
    std::erase_if(kernel.findings,
                  [&](const Finding& f) { return fs::path(f.file).parent_path() != findings(); });
  }
  write_file(root_ / kReport, json_report(run));
  std::error_code ignored;
  fs::remove(root_ / kWithdrawnReport, ignored);
}

// The report is renamed first, since that works even on a full disk.
void Workdir::withdraw_report() const {
  if (!fs::exists(root_ / kReport)) return;
  fs::rename(root_ / kReport, root_ / kWithdrawnReport);
  try {
    const fs::path path = root_ / kWithdrawnReport;
    Report run = parse_report(read_file(path), path.string());
    run.ending = Ending::unfinished;
    write_file(root_ / kReport, json_report(run));
  } catch (const Error&) {
    return;  // The campaign meets the same trouble, and says what it is.
  }
}

void Workdir::take_inputs_of(const Workdir& other) const {
  const auto copy = [](const fs::path& from, const fs::path& to) {
    for (const fs::path& file : files_under(from)) {
      const fs::path target = to / file.lexically_relative(from);
      if (file.extension() != ".partial" && !file.filename().string().starts_with("progress-") &&
          !fs::exists(target))
        write_file_quickly(target, read_file(file));
    }
  };
  if (fs::equivalent(root_, other.root_)) return;
  copy(other.root_ / "inputs", root_ / "inputs");
  // Each shard's records get their own folder, so that a later merge can delete the triaged ones.
  const fs::path records =
      pending() / fmt::format("shard-{:08x}", fingerprint(fs::canonical(other.root_).string()));
  copy(other.pending(), records);
  for (const fs::path& file : files_under(records)) {
    if (!fs::exists(other.pending() / file.lexically_relative(records))) fs::remove(file);
  }
}

}  // namespace quantcheck
