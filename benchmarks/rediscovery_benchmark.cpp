// Searches each library from an empty corpus, and prints which known faults were found again.
// Usage: rediscovery [SECONDS [SEED [GLOB...]]]
#include <fmt/core.h>

#include <set>
#include <thread>

#include "corpus/store.h"
#include "worker/catalog.h"
#include "benchmarks/rediscovery.h"
#include "properties/search/search.h"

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
      Worker worker(outcome.kernel, std::nullopt);
      for (const KnownFinding& fault : known_) {
        if (fault.kernel != outcome.kernel.name) continue;
        (shows_here(fault, worker) ? sought_ : absent_).insert(short_name(fault));
      }
      cases += outcome.cases;
      findings += outcome.findings.size();
      for (const Finding& finding : outcome.findings) record(finding, worker);
    }
    fmt::print("{}: {} cases, {} findings\n", glob, cases, findings);
    std::fflush(stdout);
  }

  int conclude() const {
    fmt::print("\n{:<48} {:>8}\n", "fault", "findings");
    size_t missed = 0;
    for (const std::string& name : sought_) {
      const size_t findings = found_.count(name);
      missed += findings == 0 ? 1 : 0;
      fmt::print("{:<48} {:>8}\n", name, findings == 0 ? "missed" : std::to_string(findings));
    }
    for (const std::string& name : absent_) fmt::print("{:<48} not on this machine\n", name);
    fmt::print("{} of {} faults found again; {} new findings, and {} that count for none\n",
               sought_.size() - missed, sought_.size(), new_, unclear_);
    return missed == 0 && !sought_.empty() ? 0 : 1;
  }

 private:
  void record(const Finding& finding, Worker& worker) {
    const Attribution attribution = attribute(finding, worker, known_);
    if (attribution.fault != nullptr) {
      found_.insert(short_name(*attribution.fault));
      return;
    }
    ++(attribution.met.empty() ? new_ : unclear_);
    std::string names;
    for (const KnownFinding* fault : attribution.met) names += " " + short_name(*fault);
    const auto folder = std::filesystem::temp_directory_path() / "quantcheck-rediscovery";
    fmt::print("  {}: {}\n", names.empty() ? "new" : "meets" + names,
               save_case(folder, case_file_of(finding, worker.kernel())).string());
  }

  Catalog catalog_;
  const std::vector<KnownFinding> known_ =
      read_known_findings(QUANTCHECK_SOURCE_DIR "/corpus/cases").findings;
  std::set<std::string> sought_;
  std::set<std::string> absent_;
  std::multiset<std::string> found_;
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
