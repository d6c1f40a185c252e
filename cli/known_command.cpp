// known: accepts a finding, lists those that are accepted, and takes back those that are fixed.
#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "corpus/finding_files.h"
#include "corpus/store.h"
#include "oracle/describe.h"
#include "properties/replay/cpu.h"
#include "properties/replay/replay.h"
#include "properties/replay/retest.h"
#include "properties/triage/triage.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

// `before` is the file as it was read. A search on the same corpus may have added to it since.
void rewrite(const Arguments& arguments, const SavedCase& saved, const CaseFile& before,
             const std::vector<CaseFile>& split_off = {}) {
  const std::filesystem::path folder = std::filesystem::absolute(saved.path).parent_path();
  const FolderLock lock(lies_in(saved.path, arguments.corpus) ? arguments.corpus : folder);
  if (format_case(read_case(saved.path)) != format_case(before))
    throw Error(saved.path.string() + ": another run has just changed it; try again");
  if (!arguments.force && has_remarks(read_file(saved.path)))
    throw Error(fmt::format(
        "{}: has comments or keys of its own, which would be lost; edit it, or give --force",
        saved.path.string()));
  for (const CaseFile& file : split_off) {
    print(fmt::format("A failure that this leaves out is now a finding of its own: {}\n",
                      printable(save_case(saved.path.parent_path(), file).string())));
  }
  write_file(saved.path, format_case(saved.file));
}

std::string pinned(const std::string& condition, const KernelIdentity& kernel) {
  if (kernel.version.empty()) return condition;
  const bool has_choices = condition.find(" or ") != std::string::npos;
  return fmt::format("version == {} and {}", quote_word(kernel.version),
                     has_choices ? "(" + condition + ")" : condition);
}

class Acceptance {
 public:
  Acceptance(const Arguments& arguments, SavedCase saved)
      : arguments_(arguments), original_(saved.file), saved_(std::move(saved)) {
    options_ = options_of(arguments, problems_);
    options_.settings.where.reset();
    std::erase_if(options_.settings.known, [&](const KnownFinding& other) {
      std::error_code code;
      return std::filesystem::equivalent(other.path, saved_.path, code);
    });
    unexcusing_.timeout = arguments.timeout;
  }

  int run() {
    find_failures();
    // A finding that is known already keeps what is not given anew.
    const std::optional<Known>& earlier = original_.finding->known;
    Known terms = earlier.value_or(Known{});
    terms.reason = *arguments_.reason;
    if (arguments_.where || !earlier)
      terms.where = arguments_.where ? *arguments_.where : propose();
    add_new(terms.excuses, arguments_.excuses);
    const std::vector<CaseFile> split_off = split(Condition::parse(terms.where));
    saved_.file.finding->known = terms;
    const KnownFinding known =
        known_finding_in({saved_.path, parse_case(format_case(saved_.file), "--excuse")}).value();
    warn_of_other_failures(known);
    show("where", terms.where);
    if (!known.record().kernels.empty())
      show("kernels", known.record().kernel + ", " + joined(known.record().kernels, ", "));
    show_test(terms.where);
    show_search(known);
    rewrite(arguments_, saved_, original_, split_off);
    print(fmt::format("Marked {} as known.\n", printable(saved_.path.string())));
    if (!lies_in(saved_.path, arguments_.corpus))
      print(
          fmt::format("A search reads known findings from --corpus, here {}; put the file there.\n",
                      printable(arguments_.corpus.string())));
    return problems_.errors.empty() ? kPassed : kBadInput;
  }

 private:
  struct Shown {
    Harness& harness;
    const CaseFile& file;
    Result result;  // A pass, for a failure that never repeated.
  };

  static void show(std::string_view label, const std::string& text) {
    print(fmt::format("{:<10}{}\n", label, printable(text)));
  }

  void find_failures() {
    Catalog catalog = catalog_of(arguments_);
    bool has_run = false;
    std::vector<KernelInfo> kernels = kernels_for(arguments_, catalog, saved_);
    // The file's other kernels run too, since --kernel does not accept their failures.
    for (const KernelInfo& kernel : kernels) chosen_.insert(kernel.name);
    Lines names{original_.finding->kernel};
    add_new(names, original_.finding->kernels);
    for (const std::string& name : names) {
      if (!chosen_.contains(name))
        std::ranges::move(catalog.matching(name), std::back_inserter(kernels));
    }
    for (const KernelInfo& kernel : kernels) {
      if (!kernel.unavailable.empty()) continue;
      Harness& harness = harnesses_.emplace_back(kernel, unexcusing_);
      for (const CaseFile* file : cases_in(original_)) {
        const std::optional<Trial> trial = Trial::of(harness.worker(), file->test);
        if (!trial) continue;
        Result result = run_saved(harness, *trial, setup_of(*file));
        has_run |= result.verdict.ran();
        if (!result.verdict.failure && (!file->finding || file->finding->reproducible)) continue;
        shown_.push_back({harness, *file, std::move(result)});
        if (!names_kernel(saved_.file, kernel.name))
          saved_.file.finding->kernels.push_back(kernel.name);
      }
    }
    if (shown_.empty())
      throw Error(fmt::format("{}: {}", saved_.path.string(),
                              has_run ? "passes, so there is no fault to accept"
                                      : "cannot run here, so no condition can be tested"));
  }

  // One part for each kernel that the parts so far leave out. A kernel's further cases may be other
  // bugs, if an earlier release has put them in the file, so the condition does not grow for them.
  std::string propose() {
    Lines parts;
    std::set<const Harness*> kernels;
    for (const Shown& one : shown_) {
      if (!chosen_.contains(one.harness.kernel().name) || !kernels.insert(&one.harness).second ||
          !is_same_bug(shown_.front().file, one.file))
        continue;
      const auto holds = [&](const std::string& text) {
        return !text.empty() && one.result.trial.any_call_meets(Condition::parse(text));
      };
      if (std::ranges::any_of(parts, holds)) continue;
      std::string condition = one.file.finding ? one.file.finding->condition : "";
      if ((condition == "true" || !holds(condition)) && one.result.verdict.failure) {
        const auto learnt = examine(one.harness, one.result, one.file).diagnosis.scope;
        condition = learnt ? learnt->text() : "";
      }
      if (condition == "true" || !holds(condition))
        throw Error(fmt::format("{}: no condition could be learnt on {}; give one with --where",
                                saved_.path.string(), one.harness.kernel().name));
      parts.push_back(pinned(condition, one.harness.kernel()));
    }
    return parts.size() == 1 ? parts.front() : "(" + joined(parts, ") or (") + ")";
  }

  static bool is_same_bug(const CaseFile& first, const CaseFile& other) {
    return &first == &other || (first.finding && other.finding &&
                                are_duplicates(first, key_of(first), other, key_of(other)));
  }

  // The case as a finding of the kernel on which it has just been shown.
  CaseFile alone(const Shown& one) const {
    const KernelInfo& kernel = one.harness.kernel();
    CaseFile file = one.file;
    file.variants.clear();
    FindingRecord& record = file.finding ? *file.finding : file.finding.emplace(*original_.finding);
    record.kernels.clear();
    record.known.reset();
    record.build.clear();
    if (record.kernel == kernel.name) return file;
    record.kernel = kernel.name;
    record.version = kernel.version;
    record.isa = kernel.isa;
    record.cpu = cpu_name();
    record.path = one.result.trial.path();
    return file;
  }

  // Keeps the failures inside the condition, and returns a file for each of the others.
  std::vector<CaseFile> split(const Condition& where) {
    std::vector<Shown> inside;
    std::vector<CaseFile> others;
    std::set<const CaseFile*> left_out;
    Lines kernels_left_out;
    for (const Shown& one : shown_) {
      if (chosen_.contains(one.harness.kernel().name) && one.result.trial.any_call_meets(where)) {
        inside.push_back(one);
        continue;
      }
      left_out.insert(&one.file);
      add_new(kernels_left_out, {one.harness.kernel().name});
      const auto same = std::ranges::find(others, one.file.test, &CaseFile::test);
      same != others.end() ? join(*same, alone(one)) : others.push_back(alone(one));
    }
    if (inside.empty())
      throw Error(fmt::format("--where: leaves out every case of the file that fails, such as {}",
                              describe(shown_.front().file.test)));
    if (others.empty()) return {};
    for (const Shown& one : inside) {
      left_out.erase(&one.file);
      std::erase(kernels_left_out, one.harness.kernel().name);
    }
    // The first failure inside becomes the accepted case.
    CaseFile kept = alone(inside.front());
    for (const CaseFile* file : cases_in(original_)) {
      if (file == &inside.front().file || left_out.contains(file)) continue;
      CaseFile& variant = kept.variants.emplace_back(*file);
      variant.variants.clear();
      if (!variant.finding) continue;
      variant.finding->kernels.clear();
      variant.finding->known.reset();
    }
    Lines& kernels = kept.finding->kernels = saved_.file.finding->kernels;
    add_new(kernels, {original_.finding->kernel});
    kernels_left_out.push_back(kept.finding->kernel);
    for (const std::string& kernel : kernels_left_out) std::erase(kernels, kernel);
    saved_.file = std::move(kept);
    shown_ = std::move(inside);
    return others;
  }

  // Once an overrun is excused, the case runs on, and may fail in a way that was not seen before.
  void warn_of_other_failures(const KnownFinding& known) const {
    const Settings settings{.timeout = arguments_.timeout, .known = {known}};
    for (const Shown& one : shown_) {
      Harness harness(one.harness.kernel(), settings);
      const Verdict verdict =
          harness.run(one.result.trial, setup_of(one.file), {.insists = true}).verdict;
      std::vector<Failure> failures = verdict.behind;
      if (verdict.failure) failures.push_back(*verdict.failure);
      for (const Failure& failure : failures) {
        const std::string_view buffer =
            failure.kind == Kind::out_of_bounds ? buffer_in(failure.site) : "";
        print_error(fmt::format(
            "warning: the file still fails on {}: {}; if that is the same bug, add --excuse {}",
            harness.kernel().name, failure.detail,
            shell_quote(buffer.empty() ? name_of(failure.kind) : buffer)));
      }
    }
  }

  void show_test(const std::string& where) const {
    const Shown& first = shown_.front();
    if (!first.result.verdict.failure) return;
    const TestedCondition tested = try_condition(first.harness, first.result, first.file, where);
    show("tested",
         tested.inside.cases > 0 ? tested.outcome() : "no fresh case inside it could be run");
  }

  // It saves nothing. A failure that it still finds lies outside the condition, or is another.
  void show_search(const KnownFinding& known) {
    options_.settings.known.insert(options_.settings.known.begin(), known);
    options_.stored.clear();
    options_.records.clear();
    options_.folders = {};
    const Report run = search({shown_.front().harness.kernel()}, options_);
    if (!run.errors.empty() && run.kernels.front().cases > 0) throw Error(run.errors.front());
    const KernelReport& kernel = run.kernels.front();
    KernelReport alone = kernel;
    alone.excluded = alone.exclusions[known.path.string()];
    alone.cases += kernel.excluded - alone.excluded;
    show("excludes", fmt::format("{:.1f}% of the cases that a search of {} draws",
                                 100 * alone.excluded_share(), kernel.name));
    if (kernel.findings.empty()) show("outside", fmt::format("{} cases pass", kernel.cases));
    for (const Finding& finding : kernel.findings)
      show("outside", "this still fails: " + finding.title);
  }

  const Arguments& arguments_;
  const CaseFile original_;
  SavedCase saved_;
  Report problems_{"known"};
  SearchOptions options_;
  Settings unexcusing_;
  std::deque<Harness> harnesses_;
  std::vector<Shown> shown_;
  std::set<std::string> chosen_;  // The kernels on which the finding is to be accepted.
};

// Nothing if the finding is fixed on each kernel that has shown it, and no other that it concerns
// fails. The other known findings stay in force, so that they cannot pass for this one.
std::optional<std::string> reason_to_keep(const Settings& settings, Catalog& catalog,
                                          const KnownFinding& known) {
  Lines globs{known.record().kernel};
  add_new(globs, known.record().kernels);
  add_new(globs, known.record().known->kernels);
  bool is_fixed_somewhere = false;
  for (const std::string& glob : globs) {
    const std::vector<KernelInfo> kernels = catalog.matching(glob);
    if (kernels.empty()) return fmt::format("no kernel is named {}; give its --plugin", glob);
    for (const KernelInfo& kernel : kernels) {
      if (!kernel.unavailable.empty()) return kernel.name + " cannot run here";
      Harness harness(kernel, settings);
      std::vector<Result> failures;
      const Standing standing = retest(harness, reproducer_for(known.file, kernel.name),
                                       harness.also_know(known), {}, failures);
      const bool is_named = names_kernel(known.file, kernel.name);
      if (standing.state != Standing::State::fixed && (is_named || !failures.empty()))
        return standing.doubt;
      is_fixed_somewhere |= standing.state == Standing::State::fixed;
    }
  }
  return is_fixed_somewhere ? std::nullopt : std::optional("its kernel does not run it");
}

std::vector<KnownFinding> known_findings(const Arguments& arguments, Report& problems) {
  Arguments given = arguments;
  if (given.files.empty()) given.files = {arguments.corpus};
  std::vector<KnownFinding> all;
  if (arguments.files.empty() && arguments.corpus == kDefaultCorpus &&
      !std::filesystem::exists(arguments.corpus))
    return all;
  for_each_case(given, problems, [&](const SavedCase& saved) {
    if (auto known = known_finding_in(saved)) all.push_back(std::move(*known));
  });
  if (arguments.kernels.empty()) return all;
  const std::vector<KernelInfo> kernels = catalog_of(arguments).select(arguments.kernels);
  std::erase_if(all, [&](const KnownFinding& known) {
    return std::ranges::none_of(kernels, [&](const auto& one) { return known.concerns(one.name); });
  });
  return all;
}

int list_known(const Arguments& arguments) {
  Report problems;
  const std::vector<KnownFinding> all = known_findings(arguments, problems);
  for (const KnownFinding& known : all) {
    print(fmt::format("{} on {}\n    reason    {}\n    where     {}\n",
                      printable(known.path.string()), printable(known.record().kernel),
                      printable(known.reason()), printable(known.record().known->where)));
  }
  print(fmt::format("Known findings: {}.\n", all.size()));
  if (all.empty() && !arguments.files.empty() && problems.errors.empty())
    throw Error("no finding there is known; to accept one, give --reason");
  return problems.errors.empty() ? kPassed : kBadInput;
}

int prune_known(const Arguments& arguments) {
  Report problems;
  Catalog catalog = catalog_of(arguments);
  const Settings settings{.timeout = arguments.timeout,
                          .known = read_corpus(arguments.corpus).known};
  for (KnownFinding& known : known_findings(arguments, problems)) try {
      const std::string path = printable(known.path.string());
      if (const auto reason = reason_to_keep(settings, catalog, known)) {
        print(fmt::format("KNOWN {}: {}\n", path, printable(*reason)));
        continue;
      }
      const CaseFile before = known.file;
      known.file.finding->known.reset();
      rewrite(arguments, known, before);
      print(fmt::format("FIXED {}: no longer known; it now guards against a regression\n", path));
    } catch (const Error& error) {
      complain(problems, error.what());
    }
  return problems.errors.empty() ? kPassed : kBadInput;
}

}  // namespace

int known_command(const Arguments& arguments) {
  if (arguments.prune) return prune_known(arguments);
  if (!arguments.reason) return list_known(arguments);
  if (arguments.files.size() != 1) throw Error("--reason accepts one finding; name its file");
  const std::filesystem::path& path = arguments.files.front();
  SavedCase saved{path, read_case(path)};
  if (!saved.file.finding || saved.file.finding->kind.empty())
    throw Error(path.string() + ": is not a finding; `quantcheck shrink` makes one of it");
  require_achievable(saved);
  return Acceptance(arguments, std::move(saved)).run();
}

}  // namespace quantcheck
