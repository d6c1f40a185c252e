// The commands report and merge, which run no kernel and only show or combine earlier results.
#include <set>

#include "cli/commands/commands.h"
#include "corpus/finding_files.h"
#include "fuzz/workdir.h"
#include "properties/triage/fault.h"
#include "reports/merge.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

Report read_run(const fs::path& path, const ReplayLine& replay_line) {
  if (fs::is_directory(path)) return Workdir(path, Workdir::Access::read).read_report(replay_line);
  Report run = parse_report(read_file(path), path.string());
  // A report's paths are relative to the working directory of its run, which is often the folder
  // that holds the report.
  for (KernelReport& kernel : run.kernels) {
    for (Finding& finding : kernel.findings) {
      const fs::path beside = path.parent_path() / finding.file;
      if (!finding.file.empty() && !fs::exists(finding.file) && fs::exists(beside))
        finding.move_to(beside.string());
    }
  }
  return run;
}

// Copies the shards' fixed findings to the target, where they stay as regression cases. A finding
// that the target holds from an earlier merge is then fixed too, unless it has failed since.
void take_fixed_findings(const Workdir& target, std::vector<Report>& runs, Report& held) {
  std::map<std::string, std::string> held_files;  // The key is a finding's stable name.
  for (const SavedCase& saved : read_corpus(target.findings()).findings)
    held_files[stable_name(saved.file)] = saved.path.string();
  for (Report& run : runs) {
    for (KernelReport& kernel : run.kernels) {
      std::erase_if(kernel.fixed,
                    [](const FixedFinding& fixed) { return !fs::exists(fixed.file); });
      for (FixedFinding& fixed : kernel.fixed) {
        const CaseFile file = read_case(fixed.file);
        const auto [place, is_new] = held_files.try_emplace(stable_name(file));
        if (is_new) place->second = save_case(target.findings(), file).string();
        fixed.file = place->second;
        std::erase_if(held.kernel(kernel.name).findings, [&](const Finding& finding) {
          return finding.file == fixed.file && finding.failed_at < fixed.fixed_at;
        });
      }
    }
  }
}

// The target keeps what it already holds, and merging the same shards again counts nothing twice.
Report merge_into(const Workdir& target, const Arguments& arguments, std::vector<Report> runs,
                  const Lines& errors) {
  for (const fs::path& source : arguments.files) {
    if (Workdir::is_one(source)) target.take_inputs_of(Workdir(source, Workdir::Access::read));
  }
  Report held = target.read_report(replay_line_of(arguments));
  take_fixed_findings(target, runs, held);
  Report findings_alone{runs.front().command, runs.front().seed, {}, held.errors};
  for (const KernelReport& kernel : held.kernels)
    findings_alone.kernels.push_back(
        {.name = kernel.name, .findings = kernel.findings, .fixed = kernel.fixed});
  runs.insert(runs.begin(), findings_alone);
  auto [run, faults] = merge(std::move(runs), true);
  for (const KernelReport& kernel : held.kernels) {
    KernelReport& own = run.kernel(kernel.name);
    if (kernel.cases <= own.cases) continue;
    const KernelReport merged = std::exchange(own, kernel);
    own.findings = merged.findings;
    own.fixed = merged.fixed;
  }
  std::map<std::string, std::pair<std::string, Lines>> moved;
  for (const SavedCase& fault : faults) {
    SavedCase saved = fault;
    moved[fault.path] = {store_finding(FolderLock(target.findings()), saved, fault.file, false),
                         describe_variants(fault.file)};
  }
  for (KernelReport& kernel : run.kernels) {
    for (Finding& finding : kernel.findings) {
      const auto place = moved.find(finding.file);
      if (place == moved.end()) {
        add_new(run.errors, {finding.file + ": cannot read this finding"});
        continue;
      }
      finding.move_to(place->second.first);
      finding.variants = place->second.second;
    }
  }
  add_new(run.errors, errors);
  run.link_findings();
  target.write_report(run);
  return run;
}

}  // namespace

int report_command(const Arguments& arguments) {
  const ReplayLine replay_line = replay_line_of(arguments);
  Lines errors;
  std::vector<Report> runs;
  std::set<fs::path> seen;
  // A shard that cannot be read becomes an error, and the other shards are still read.
  for (const fs::path& path : arguments.files) {
    try {
      if (seen.insert(fs::weakly_canonical(path / ".")).second)
        runs.push_back(read_run(path, replay_line));
    } catch (const Error& error) {
      errors.emplace_back(error.what());
    }
  }
  Report run{arguments.command};
  if (!runs.empty() && !arguments.out.empty()) {
    run = merge_into(Workdir(arguments.out, Workdir::Access::write), arguments, std::move(runs),
                     errors);
  } else if (!runs.empty()) {
    // `report` shows a single run as it is, so that one shard is not taken for an incomplete merge.
    run = runs.size() == 1 && arguments.command == "report" ? runs.front()
                                                            : merge(std::move(runs), false).report;
  }
  add_new(run.errors, errors);
  for (const fs::path& path :
       arguments.out.empty() ? arguments.files : std::vector{arguments.out}) {
    if (Workdir::is_one(path) && errors.empty())
      Workdir(path, Workdir::Access::read).add_pending(run, replay_line);
  }
  const Style style = style_of(arguments);
  print(index_text(run, style));
  for (const KernelReport& kernel : run.kernels) print(outcome_text(kernel, style));
  print(skips_text(run, style) + totals_text(run));
  return finish(arguments, run);
}

}  // namespace quantcheck
