#include "fuzz/campaign.h"

#include <algorithm>
#include <mutex>

#include "corpus/store.h"
#include "fuzz/fuzzer.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

// A long campaign is one search after another, which bounds its memory and gives every kernel a
// turn early. This is what each kernel gets of the first search, and of any at most.
constexpr Duration kFirstTurn = std::chrono::minutes(1);
constexpr Duration kLongestTurn = std::chrono::minutes(10);
constexpr double kSecondsBetweenReports = 2;

// The built-in kernels are fuzzed in their build with coverage and sanitizers.
std::vector<KernelInfo> instrumented(std::vector<KernelInfo> kernels) {
  const fs::path twin = runtime_directory() / "builtin-fuzz.so";
  std::optional<Catalog> twins;
  for (KernelInfo& kernel : kernels) {
    if (kernel.launch.plugin != runtime_directory() / "builtin.so" || !fs::exists(twin) ||
        !kernel.launch.runner.empty())
      continue;
    if (!twins) twins.emplace(std::vector{twin});
    kernel = twins->select({kernel.name}).front();
  }
  return kernels;
}

bool is_known_by_now(const CaseFile& file, std::span<const KernelInfo> kernels,
                     const Settings& settings) {
  return std::ranges::all_of(cases_in(file), [&](const CaseFile* one) {
    const FindingRecord record = one->finding.value_or(FindingRecord{});
    const auto kernel = std::ranges::find(kernels, record.kernel, &KernelInfo::name);
    const Reference reference = reference_of(one->test);
    return kernel != kernels.end() &&
           std::ranges::any_of(settings.known, [&](const KnownFinding& known) {
             return known.concerns(kernel->name) &&
                    known.where.holds({*kernel, one->test, record.path, &reference}) &&
                    known.excuses(from_name<Kind>(record.kind).value_or(Kind::mismatch),
                                  record.site) &&
                    !Harness(*kernel, settings).is_mended(known);
           });
  });
}

// The workdir's earlier runs, less what they said of themselves and what has become known.
Report resume(const Workdir& workdir, std::span<const KernelInfo> kernels,
              const SearchOptions& options) {
  std::vector<std::pair<std::string, fs::path>> aside;
  for (const SavedCase& saved : read_corpus(workdir.findings()).findings) {
    if (is_known_by_now(saved.file, kernels, options.settings))
      aside.emplace_back(saved.file.finding->kernel,
                         workdir.set_aside(saved.path, saved.path.filename()));
  }
  const Report earlier = workdir.read_report(options.settings.replay_line);
  Report report{.command = "fuzz",
                .seed = options.seed,
                .kernels = earlier.kernels,
                .errors = earlier.errors,
                .shard_count = options.shards,
                .origin = options.origin};
  if (options.shards > 1) report.shards = {options.shard};
  for (const KernelInfo& kernel : kernels) {
    KernelReport& own = report.kernel(kernel.name);
    own.notes = own.warnings = {};
    own.known = {};
    own.reason = own.cases > 0 ? "" : "the campaign ended before its turn";
  }
  for (const auto& [kernel, path] : aside)
    report.kernel(kernel).notes.push_back("now a known finding: " + path.string());
  return report;
}

bool has_judged_all(std::span<const KernelInfo> kernels, Report run, bool is_narrowed) {
  require_cases(kernels, is_narrowed, run);
  return run.errors.empty() &&
         std::ranges::count(run.kernels, "interrupted", &KernelReport::reason) == 0;
}

void add_search(Report& total, Report part) {
  for (KernelReport& kernel : part.kernels) {
    KernelReport& own = total.kernel(kernel.name);
    for (Finding& finding : kernel.findings) finding.cases_until_found += own.cases;
    for (Finding& earlier : own.findings) {
      const auto again = std::ranges::find(kernel.findings, earlier.file, &Finding::file);
      if (again == kernel.findings.end()) {
        if (earlier.reproducible && std::ranges::count(kernel.passed_files, earlier.file) > 0)
          add_new(own.notes, {"no longer fails; delete it to clear the finding: " + earlier.file});
      } else if (earlier.cases_until_found == 0) {
        earlier = *again;  // It was known from its file alone.
      } else {
        earlier.variants = again->variants;
      }
    }
    std::erase_if(own.warnings, [](const std::string& warning) {
      return warning.starts_with("this pass says little");
    });
  }
  total.add(part);
  total.link_findings();
}

}  // namespace

Campaign run_campaign(const std::vector<KernelInfo>& given, const Workdir& workdir,
                      const fs::path& corpus, SearchOptions options) {
  const std::vector<KernelInfo> kernels = instrumented(given);
  const std::vector<Case> seeds = read_seeds(corpus);
  const SearchOptions asked = options;
  const Clock::time_point start = Clock::now();
  Campaign campaign{resume(workdir, kernels, options)};
  Report& total = campaign.report;
  options.left_over = workdir.read_pending(total);

  std::mutex mutex;
  std::map<std::string, KernelReport> under_way;
  Clock::time_point written;
  const auto write_unfinished = [&] {
    Report so_far = total;
    so_far.ending = Ending::unfinished;
    for (const auto& [name, kernel] : under_way) so_far.kernel(name).add(kernel);
    workdir.write_report(so_far);
    written = Clock::now();
  };
  options.on_progress = [&](const KernelReport& kernel) {
    if (asked.on_progress) asked.on_progress(kernel);
    const std::lock_guard lock(mutex);
    under_way[kernel.name] = kernel;
    if (seconds_since(written) > kSecondsBetweenReports) write_unfinished();
  };
  options.guide = [&](Harness& harness) {
    const std::string& name = harness.kernel().name;
    return std::make_unique<Fuzzer>(harness.kernel(), workdir.inputs(name), seeds,
                                    Random(options.seed, options.shard).next());
  };
  options.folders = {workdir.findings(), asked.shards == 1 ? std::optional(corpus) : std::nullopt};

  for (Duration turn = kFirstTurn;; turn = std::min(2 * turn, kLongestTurn)) {
    under_way.clear();
    write_unfinished();
    // Another stream for each search and each resumption.
    int64_t earlier_cases = 0;
    for (const KernelReport& kernel : total.kernels) earlier_cases += kernel.cases;
    options.seed = Random(asked.seed, earlier_cases).next();
    options.stored = read_corpus(workdir.findings()).findings;
    options.stored.insert(options.stored.end(), asked.stored.begin(), asked.stored.end());
    const Duration left =
        asked.time ? *asked.time - std::chrono::duration_cast<Duration>(Clock::now() - start)
                   : Duration::max();
    const Duration length = turn * std::max<int64_t>(std::ssize(kernels) / options.jobs, 1);
    const bool is_last = asked.cases || left < 2 * length;
    if (!asked.cases) options.time = is_last ? left : length;

    Report part = search(kernels, options);
    const bool is_interrupted = part.ending == Ending::interrupted;
    if (turn == kFirstTurn && !is_interrupted)
      require_cases(kernels, asked.settings.where.has_value(), part);
    if (turn == kFirstTurn)
      campaign.has_judged_all = has_judged_all(kernels, part, asked.settings.where.has_value());
    if (!is_interrupted && part.errors.empty())
      workdir.retire_pending(std::exchange(options.left_over, {}), part);
    // Without a budget, an interruption is how a campaign ends.
    if (!asked.time && !asked.cases && campaign.has_judged_all) part.ending = Ending::finished;
    add_search(total, part);
    const bool has_run =
        std::ranges::count(part.kernels, 0, &KernelReport::cases) < std::ssize(part.kernels);
    if (is_last || is_interrupted || !part.errors.empty() || !has_run) break;
  }
  try {
    workdir.write_report(total);
  } catch (const Error& error) {
    add_new(total.errors, {error.what()});
  }
  return campaign;
}

}  // namespace quantcheck
