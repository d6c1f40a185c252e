#include "fuzz/campaign.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "corpus/store.h"
#include "fuzz/fuzzer.h"
#include "properties/replay/retest.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

constexpr double kSecondsBetweenReports = 2;
constexpr size_t kMostErrors = 200;

// The built-in kernels are fuzzed in their build with coverage and sanitizers.
std::vector<KernelInfo> instrumented(std::vector<KernelInfo> kernels) {
  const fs::path plugin = runtime_directory() / "builtin-fuzz.so";
  std::optional<Catalog> catalog;
  for (KernelInfo& kernel : kernels) {
    if (kernel.launch.plugin != runtime_directory() / "builtin.so" || !fs::exists(plugin) ||
        !kernel.launch.runner.empty())
      continue;
    if (!catalog) catalog.emplace(std::vector{plugin});
    const std::shared_ptr<const KernelInfo> baseline = kernel.baseline;
    kernel = catalog->select({kernel.name}).front();
    kernel.baseline = baseline;
  }
  return kernels;
}

// Whether known findings excuse every case of the file.
bool is_known_by_now(const CaseFile& file, std::span<const KernelInfo> kernels,
                     const Settings& settings) try {
  return std::ranges::all_of(cases_in(file), [&](const CaseFile* one) {
    const FindingRecord& record = record_of(*one);
    const auto kernel = std::ranges::find(kernels, record.kernel, &KernelInfo::name);
    if (kernel == kernels.end() || !kernel->unavailable.empty()) return false;
    Harness harness(*kernel, settings);
    const Trial trial = Trial::on_path(*kernel, one->test, record.path);
    return std::ranges::any_of(
        std::vector(harness.known().active()), [&](const KnownFinding* known) {
          return known->excuses(signature_of(*one)) && trial.any_call_meets(known->where) &&
                 standing_of(harness, *known).state == Standing::State::open;
        });
  });
} catch (const Error&) {
  return false;  // The kernel's search will meet the same trouble, and report it.
}

// Moves the findings that have become known out of the way. Returns each one's kernel and a note.
std::vector<std::pair<std::string, std::string>> set_aside_known(
    const Workdir& workdir, std::span<const KernelInfo> kernels, const Settings& settings) {
  std::vector<std::pair<std::string, std::string>> notes;
  for (const SavedCase& saved : read_corpus(workdir.findings()).findings) {
    if (!is_known_by_now(saved.file, kernels, settings)) continue;
    const fs::path path = workdir.set_aside(saved.path, saved.path.filename());
    notes.emplace_back(saved.file.finding->kernel, "now a known finding: " + path.string());
  }
  return notes;
}

// Returns the report of the workdir's earlier runs, without these kernels' notes and warnings.
Report resume(const Workdir& workdir, std::span<const KernelInfo> kernels,
              const SearchOptions& options) {
  const Report earlier = workdir.read_report(options.settings.replay_line);
  Report report{.command = "fuzz",
                .seed = options.seed,
                .kernels = earlier.kernels,
                .errors = earlier.errors,
                .warnings = earlier.warnings,
                .shard_count = options.shards,
                .origin = options.origin};
  if (options.shards > 1) report.shards = {options.shard};
  for (const KernelInfo& kernel : kernels) {
    KernelReport& own = report.kernel(kernel.name);
    own.notes = own.warnings = {};
    own.known = {};
    own.reason = own.cases > 0 ? "" : "the campaign ended before its turn";
  }
  return report;
}

bool has_judged_all(std::span<const KernelInfo> kernels, Report run, const SearchOptions& options) {
  require_cases(kernels, options, run);
  return run.errors.empty() && std::ranges::none_of(run.kernels, &KernelReport::was_interrupted);
}

// A kernel that has had little time goes first, or a campaign that is often cut short would never
// reach the last. A library's kernels stay together, since they try each other's findings.
void put_neglected_first(std::vector<KernelInfo>& kernels, Report& total) {
  // A library is ranked by the least seconds of its kernels, and then by its place in the list.
  std::map<std::string, std::pair<double, size_t>> rank;
  for (size_t i = 0; i < kernels.size(); ++i) {
    const double seconds =
        kernels[i].unavailable.empty() ? total.kernel(kernels[i].name).seconds : HUGE_VAL;
    double& least = rank.try_emplace(library_of(kernels[i].name), seconds, i).first->second.first;
    least = std::min(least, seconds);
  }
  std::ranges::stable_sort(kernels, {},
                           [&](const KernelInfo& kernel) { return rank[library_of(kernel.name)]; });
}

// Adds one search's report to the campaign's. A finding that has failed in that search is open, and
// one that the search has shown to be fixed is fixed, whatever it was before.
void add_kernel(KernelReport& own, KernelReport part) {
  const int64_t now =
      std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch())
          .count();
  for (FixedFinding& fixed : part.fixed) fixed.fixed_at = now;
  for (Finding& finding : part.findings) {
    finding.cases_until_found += own.cases;
    finding.failed_at = now;
  }
  std::erase_if(own.findings, [&](const Finding& earlier) { return part.has_fixed(earlier.file); });
  for (Finding& earlier : own.findings) {
    const auto again = std::ranges::find(part.findings, earlier.file, &Finding::file);
    if (again == part.findings.end()) continue;
    if (earlier.cases_until_found == 0) earlier = *again;  // Only its file was known.
    earlier.variants = again->variants;
    earlier.failed_at = now;
  }
  // Each search repeats the notes and warnings that still hold, so the old ones are dropped.
  if (part.cases > 0) own.notes = own.warnings = {};
  own.add(part);
}

}  // namespace

Campaign run_campaign(const std::vector<KernelInfo>& given, const Workdir& workdir,
                      const fs::path& corpus, SearchOptions options) {
  std::vector<KernelInfo> kernels = instrumented(given);
  const std::vector<Case> seeds = read_seeds(corpus);
  const SearchOptions asked = options;
  const Clock::time_point start = Clock::now();
  const std::vector<std::pair<std::string, std::string>> notes =
      set_aside_known(workdir, kernels, options.settings);
  Campaign campaign{resume(workdir, kernels, options)};
  Report& total = campaign.report;

  std::mutex mutex;
  std::map<std::string, KernelReport> under_way;
  Clock::time_point written;
  const auto write_unfinished = [&] {
    Report so_far = total;
    so_far.ending = Ending::unfinished;
    for (const auto& [name, kernel] : under_way) add_kernel(so_far.kernel(name), kernel);
    so_far.link_findings();
    workdir.write_report(so_far);
    written = Clock::now();
  };
  options.on_progress = [&](const KernelReport& kernel) {
    if (asked.on_progress) asked.on_progress(kernel);
    const std::lock_guard lock(mutex);
    KernelReport& own = under_way[kernel.name];
    std::vector<Finding> findings = std::move(own.findings);
    own = kernel;
    own.findings = std::move(findings);
    if (seconds_since(written) > kSecondsBetweenReports) write_unfinished();
  };
  // Only the report says which kernel a file counts against, or that a fixed finding fails again.
  // So it is written with each finding.
  options.on_finding = [&](const std::string& kernel, const Finding& finding) {
    if (asked.on_finding) asked.on_finding(kernel, finding);
    const std::lock_guard lock(mutex);
    std::vector<Finding>& findings = under_way[kernel].findings;
    findings.push_back(finding);
    if (findings.size() > tuning::kMostFindings) return;  // So many must be regression cases.
    try {
      write_unfinished();
    } catch (const Error&) {
      return;  // The next report of progress meets the same error, and ends the campaign.
    }
  };
  options.is_open = [&](const fs::path& file, const std::string& kernel) {
    const auto own = std::ranges::find(total.kernels, kernel, &KernelReport::name);
    return !own->has_fixed(file.string()) && lies_in(file, workdir.findings());
  };
  options.guide = [&](Harness& harness) {
    return std::make_unique<Fuzzer>(harness, workdir.inputs(harness.kernel().name), seeds,
                                    Random(options.seed, options.shard).next());
  };
  options.folders = {workdir.findings(), asked.shards == 1 ? std::optional(corpus) : std::nullopt,
                     workdir.pending()};

  for (Duration turn = tuning::kFirstTurn;;
       turn = std::min<Duration>(2 * turn, tuning::kLongestTurn)) {
    under_way.clear();
    write_unfinished();
    // Each search gets other random numbers, also after the campaign is resumed.
    int64_t earlier_cases = 0;
    for (const KernelReport& kernel : total.kernels) earlier_cases += kernel.cases;
    options.seed = Random(asked.seed, earlier_cases).next();
    options.stored = read_corpus(workdir.findings()).findings;
    options.stored.insert(options.stored.end(), asked.stored.begin(), asked.stored.end());
    options.records = workdir.read_pending(total);
    put_neglected_first(kernels, total);
    const Duration left =
        asked.time ? *asked.time - std::chrono::duration_cast<Duration>(Clock::now() - start)
                   : Duration::max();
    const Duration length = turn * std::max<int64_t>(std::ssize(kernels) / options.jobs, 1);
    const bool is_last = asked.cases || left < 2 * length;
    if (!asked.cases) options.time = is_last ? left : length;

    Report part = search(kernels, options);
    const bool is_interrupted = part.ending == Ending::interrupted;
    if (turn == tuning::kFirstTurn && !is_interrupted) require_cases(kernels, asked, part);
    if (turn == tuning::kFirstTurn) campaign.has_judged_all = has_judged_all(kernels, part, asked);
    // Without a budget, an interruption is how a campaign ends.
    if (!asked.time && !asked.cases && campaign.has_judged_all) part.ending = Ending::finished;
    const bool has_run =
        std::ranges::count(part.kernels, 0, &KernelReport::cases) < std::ssize(part.kernels);
    const bool fails_fast = asked.stops_at_first && part.count_faults() > 0;
    for (KernelReport& kernel : std::exchange(part.kernels, {})) {
      // The next search triages the pending failures. Any that are left in the end are added then.
      std::erase_if(kernel.findings, [&](const Finding& finding) {
        return lies_in(finding.file, workdir.pending());
      });
      add_kernel(total.kernel(kernel.name), kernel);
    }
    // A kernel that is in trouble gets another try in each search, and may fail in new words.
    if (total.errors.size() > kMostErrors) part.errors.clear();
    total.add(part);
    total.link_findings();
    if (is_last || is_interrupted || part.has_lost_data || !has_run || fails_fast) break;
  }
  for (const auto& [kernel, note] : notes) total.kernel(kernel).notes.push_back(note);
  try {
    workdir.write_report(total);
  } catch (const Error& error) {
    add_new(total.errors, {error.what()});
  }
  workdir.add_pending(total, asked.settings.replay_line);
  return campaign;
}

}  // namespace quantcheck
