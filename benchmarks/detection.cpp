#include "benchmarks/detection.h"

#include <algorithm>

#include "cmake/tests/scratch.h"
#include "corpus/store.h"
#include "worker/catalog.h"

namespace quantcheck {

std::string planted_class(const KernelInfo& kernel) {
  const size_t start = kernel.name.find('/') + 1;
  return kernel.name.substr(start, kernel.name.find('/', start) - start);
}

bool has_one_planted_fault(const KernelInfo& kernel) {
  const std::string name = planted_class(kernel);
  return name != "control" && name != "three-faults" && !name.starts_with("library-");
}

std::pair<Report, std::vector<SavedCase>> search_afresh(const std::vector<KernelInfo>& kernels,
                                                        SearchOptions options) {
  const testing::Scratch scratch;
  options.folders = {scratch / "corpus"};
  Report run = search(kernels, options);
  if (!run.errors.empty()) throw Error(run.errors.front());
  return {std::move(run), read_corpus(scratch / "corpus").findings};
}

Detection detect(const KernelInfo& kernel, SearchOptions options) {
  if (kernel.name.find("hang") != std::string::npos) options.settings.timeout = Duration(100);
  const auto [run, files] = search_afresh({kernel}, options);
  const std::vector<Finding>& findings = run.kernels.front().findings;
  if (findings.empty()) return {};
  const auto has_wrong_cause = [&](const Finding& finding) {
    return !finding.cause.empty() && has_one_planted_fault(kernel) &&
           finding.cause != planted_class(kernel);
  };
  const Finding& first = findings.front();
  return {
      first.cases_until_found,
      files.size(),
      static_cast<int>(std::ranges::count_if(findings, has_wrong_cause)),
      value_count(
          std::ranges::find(files, std::filesystem::path(first.file), &SavedCase::path)->file.test),
      first.cause,
      first.kind == Kind::mismatch,
      !first.sums.empty()};
}

Entries count_entries(const std::string& library, const SearchOptions& options) {
  Catalog catalog;
  const std::vector<KernelInfo> builds =
      catalog.select({library + "/sse", library + "/avx2", library + "/avx512"});
  const std::vector<SavedCase> files = search_afresh(builds, options).second;
  Entries entries{files.size()};
  for (const KernelInfo& build : builds) {
    for (const KernelInfo& alone : catalog.select({build.name + "/*"})) {
      auto& [own, variants] = entries.by_fault[alone.name.substr(build.name.size() + 1)];
      Harness harness(alone, options.settings);
      for (const SavedCase& saved : files) {
        for (const CaseFile* file : cases_in(saved.file)) {
          const std::optional<Trial> trial = Trial::of(harness.worker(), file->test);
          if (!trial || file->finding->kernel != build.name) continue;
          const std::optional<Failure> failure =
              harness.run(*trial, setup_of(*file)).verdict.failure;
          const bool is_its =
              failure && name_of(failure->kind) == file->finding->kind &&
              (failure->kind != Kind::out_of_bounds || failure->site == file->finding->site);
          if (is_its) ++(file == &saved.file ? own : variants);
        }
      }
    }
  }
  return entries;
}

}  // namespace quantcheck
