// Searches each library from an empty corpus, and prints which known faults were found again.
// Usage: rediscovery [SECONDS [SEED [GLOB...]]]
#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "corpus/store.h"
#include "properties/catalog.h"
#include "properties/rediscovery.h"
#include "properties/search.h"

namespace quantcheck {
namespace {

constexpr std::array kLibraries{"xnnpack/*", "onednn/v2-*", "onednn/v3-*",   "gemmlowp/*",
                                "fbgemm/*",  "torch/*",     "onnxruntime/*", "tflite/*"};

std::string short_name(const KnownFinding& fault) {
  return (fault.file.parent_path().filename() / fault.file.stem()).string();
}

class Rediscovery {
 public:
  void search_library(const std::string& glob, const SearchOptions& options) {
    int64_t cases = 0;
    size_t findings = 0;
    for (const KernelOutcome& outcome : search_all(catalog_.select({glob}), options)) {
      for (const KnownFinding& fault : known_) {
        if (outcome.cases > 0 && fault.kernel == outcome.kernel.name) found_[short_name(fault)];
      }
      cases += outcome.cases;
      findings += outcome.findings.size();
      for (const Finding& finding : outcome.findings) record(finding, outcome.kernel);
    }
    fmt::print("{}: {} cases, {} findings\n", glob, cases, findings);
    std::fflush(stdout);
  }

  int conclude() const {
    fmt::print("\n{:<48} {:>8} {:>11}\n", "fault", "findings", "fewest cases");
    size_t missed = 0;
    for (const auto& [name, cases] : found_) {
      missed += cases.empty() ? 1 : 0;
      fmt::print("{:<48} {:>8} {:>11}\n", name, cases.size(),
                 cases.empty() ? "missed" : std::to_string(std::ranges::min(cases)));
    }
    fmt::print(
        "{} of {} faults found again; {} new findings, and {} that could be one of several\n",
        found_.size() - missed, found_.size(), new_, unclear_);
    return missed == 0 && !found_.empty() ? 0 : 1;
  }

 private:
  void record(const Finding& finding, const KernelInfo& kernel) {
    const Attribution attribution = attribute(finding, kernel, known_);
    if (attribution.fault != nullptr)
      return found_[short_name(*attribution.fault)].push_back(finding.cases_until_found);
    ++(attribution.met.empty() ? new_ : unclear_);
    std::string names;
    for (const KnownFinding* fault : attribution.met) names += " " + short_name(*fault);
    const auto folder = std::filesystem::temp_directory_path() / "quantcheck-rediscovery";
    fmt::print("  {}: {}\n", names.empty() ? "new" : "one of" + names,
               save_case(folder, case_file_of(finding, kernel)).string());
  }

  Catalog catalog_;
  const std::vector<KnownFinding> known_ =
      read_known_findings(QUANTCHECK_SOURCE_DIR "/corpus/cases").findings;
  std::map<std::string, std::vector<int64_t>> found_;  // For each finding, the cases until then.
  int new_ = 0;
  int unclear_ = 0;
};

}  // namespace
}  // namespace quantcheck

int main(int argc, char** argv) try {
  using namespace quantcheck;
  const SearchOptions options{.seed = argc > 2 ? std::stoull(argv[2]) : 1,
                              .time = std::chrono::seconds(argc > 1 ? std::stoi(argv[1]) : 120),
                              .jobs = static_cast<int>(std::thread::hardware_concurrency())};
  std::vector<std::string> globs(kLibraries.begin(), kLibraries.end());
  if (argc > 3) globs.assign(argv + 3, argv + argc);
  Rediscovery rediscovery;
  for (const std::string& glob : globs) rediscovery.search_library(glob, options);
  return rediscovery.conclude();
} catch (const std::exception& error) {
  std::fprintf(stderr, "rediscovery: %s\n", error.what());
  return 2;
}
