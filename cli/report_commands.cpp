// The commands that run no kernel, and only show or combine earlier results: report and merge.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/commands.h"
#include "corpus/store.h"
#include "fuzz/workdir.h"
#include "reports/merge.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

RunSummary read_run(const fs::path& path, const Style& style) {
  if (fs::is_directory(path)) return Workdir(path, Workdir::Access::read).read_report(style);
  RunSummary run = parse_report(read_file(path), path.string());
  // Its files open from where it was made, which is often where it lies.
  for (KernelSummary& kernel : run.kernels) {
    for (FindingSummary& finding : kernel.findings) {
      const fs::path beside = path.parent_path() / finding.file;
      if (!finding.file.empty() && !fs::exists(finding.file) && fs::exists(beside))
        finding.move_to(beside.string());
    }
  }
  return run;
}

// One bad shard does not lose the others.
RunSummary combine(const std::vector<fs::path>& paths, const Style& style) {
  RunSummary all;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    try {
      if (!seen.insert(fs::weakly_canonical(path / ".")).second) continue;
      const RunSummary run = read_run(path, style);
      const bool is_first = all.command.empty();
      if (is_first) all.command = run.command;
      all.seed = is_first || all.seed == run.seed ? run.seed : std::nullopt;
      all.add(run);
    } catch (const Error& error) {
      all.errors.emplace_back(error.what());
    }
  }
  if (seen.size() > 1) std::ranges::for_each(all.kernels, drop_duplicates);
  return all;
}

// What the target already holds stays, and merging the same shards again counts nothing twice.
void merge_into(const Workdir& target, const std::vector<fs::path>& sources, const Style& style,
                RunSummary& run) {
  for (const fs::path& source : sources) {
    if (Workdir::is_one(source)) target.take_inputs_of(Workdir(source, Workdir::Access::read));
  }
  RunSummary merged = target.read_report(style);
  for (KernelSummary& kernel : run.kernels) {
    KernelSummary& held = merged.kernel(kernel.name);
    std::vector<FindingSummary> findings = held.findings;
    for (FindingSummary& finding : std::exchange(kernel.findings, {})) {
      if (is_among(finding, findings, kernel)) continue;
      try {
        const fs::path copy = target.findings() / fs::path(finding.file).filename();
        if (!fs::exists(copy)) write_file(copy, read_file(finding.file));
        finding.move_to(copy.string());
      } catch (const Error& error) {
        run.errors.emplace_back(error.what());
      }
      findings.push_back(std::move(finding));
    }
    if (kernel.cases >= held.cases) held = kernel;
    held.findings = std::move(findings);
  }
  run.kernels = merged.kernels;
  run.add({.errors = merged.errors});
  target.write_report(run);
}

}  // namespace

int report_command(const Arguments& arguments) {
  const Style style = style_of(arguments);
  RunSummary run = combine(arguments.files, style);
  if (!arguments.out.empty())
    merge_into(Workdir(arguments.out, Workdir::Access::write), arguments.files, style, run);
  for (const fs::path& path :
       arguments.out.empty() ? arguments.files : std::vector{arguments.out}) {
    if (Workdir::is_one(path) && run.errors.empty())
      Workdir(path, Workdir::Access::read).add_pending(run, style);
  }
  print_run(run, style);
  return finish(arguments, run);
}

}  // namespace quantcheck
