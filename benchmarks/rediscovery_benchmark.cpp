// Searches each library from an empty corpus, and prints which known bugs were found again.
// Usage: rediscovery [SECONDS [SEED [LIBRARY...] [--where CONDITION]]]
// A library is a list of globs, separated by commas.
#include <fmt/format.h>

#include <ranges>
#include <set>
#include <thread>

#include "benchmarks/detection.h"
#include "benchmarks/rediscovery.h"
#include "corpus/store.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

// A library whose kernels are built as several plugins, as gemmlowp's are, is searched as one.
std::vector<std::string> library_globs() {
  std::set<std::string> globs;
  for (const BundledPlugin& plugin : bundled_plugins()) {
    const std::string& prefix = plugin.prefix;
    if (!plugin.adapts_a_library()) continue;
    globs.insert(prefix.substr(0, prefix.find_last_of("/-") + 1) + "*");
  }
  return {globs.begin(), globs.end()};
}

std::string short_name(const KnownFinding& fault) {
  return (fault.path.parent_path().filename() / fault.path.stem()).string();
}

class Rediscovery {
 public:
  void search_library(const std::string& glob, const SearchOptions& options) {
    Lines globs;
    for (const auto part : std::views::split(glob, ','))
      globs.emplace_back(part.begin(), part.end());
    const std::vector<KernelInfo> kernels = catalog_.select(globs);
    const auto [run, files] = search_afresh(kernels, options);
    std::map<std::string, Worker> workers;
    for (const KernelInfo& kernel : kernels) {
      Worker& worker = workers.try_emplace(kernel.name, kernel, std::nullopt).first->second;
      for (const KnownFinding& fault : known_) {
        if (fault.record().kernel != kernel.name) continue;
        (shows_here(fault, worker) ? sought_ : absent_).insert(short_name(fault));
      }
    }
    std::set<std::string> own;
    for (const SavedCase& saved : files) {
      std::set<std::string> faults;
      for (const CaseFile* file : cases_in(saved.file))
        record(*file, file == &saved.file, workers.at(file->finding->kernel), faults);
      found_.insert(faults.begin(), faults.end());
      own.insert(faults.begin(), faults.end());
    }
    int64_t cases = 0;
    for (const KernelReport& kernel : run.kernels) cases += kernel.cases;
    entries_ += files.size();
    fmt::print("{}: {} cases, {} entries for {} bugs\n", glob, cases, files.size(), own.size());
    std::fflush(stdout);
  }

  int conclude() const {
    fmt::print("\n{:<48} {:>8}\n", "bug", "entries");
    size_t missed = 0;
    for (const std::string& name : sought_) {
      const size_t findings = found_.count(name);
      missed += findings == 0 ? 1 : 0;
      fmt::print("{:<48} {:>8}\n", name, findings == 0 ? "missed" : std::to_string(findings));
    }
    for (const std::string& name : absent_) fmt::print("{:<48} not on this machine\n", name);
    fmt::print(
        "{} of {} bugs found again, in {} entries; {} new failures, and {} entries that count "
        "for none\n",
        sought_.size() - missed, sought_.size(), entries_, new_, unclear_);
    return missed == 0 && !sought_.empty() ? 0 : 1;
  }

 private:
  void record(const CaseFile& file, bool is_own, Worker& worker, std::set<std::string>& faults) {
    const Attribution attribution = attribute(file, worker, known_);
    if (attribution.fault != nullptr) {
      faults.insert(short_name(*attribution.fault));
      return;
    }
    if (attribution.met.empty() || is_own) ++(attribution.met.empty() ? new_ : unclear_);
    std::string names;
    for (const KnownFinding* fault : attribution.met) names += " " + short_name(*fault);
    const auto folder = std::filesystem::temp_directory_path() / "quantcheck-rediscovery";
    fmt::print("  {}{}: {}\n", is_own ? "" : "variant, ", names.empty() ? "new" : "meets" + names,
               save_case(folder, file).string());
  }

  Catalog catalog_;
  const std::vector<KnownFinding> known_ = read_corpus(QUANTCHECK_SOURCE_DIR "/corpus/cases").known;
  std::set<std::string> sought_;
  std::set<std::string> absent_;
  std::multiset<std::string> found_;
  size_t entries_ = 0;
  int new_ = 0;
  int unclear_ = 0;
};

}  // namespace
}  // namespace quantcheck

int main(int argc, char** argv) try {
  using namespace quantcheck;
  SearchOptions options{.seed = argc > 2 ? std::stoull(argv[2]) : 1,
                        .time = std::chrono::seconds(argc > 1 ? std::stoi(argv[1]) : 120),
                        .jobs = static_cast<int>(std::thread::hardware_concurrency())};
  if (argc > 4 && std::string_view(argv[argc - 2]) == "--where") {
    options.settings.where = Condition::parse(argv[argc - 1]);
    argc -= 2;
  }
  std::vector<std::string> globs = library_globs();
  if (argc > 3) globs.assign(argv + 3, argv + argc);
  Rediscovery rediscovery;
  for (const std::string& glob : globs) rediscovery.search_library(glob, options);
  return rediscovery.conclude();
} catch (const std::exception& error) {
  std::fprintf(stderr, "rediscovery: %s\n", error.what());
  return 2;
}
