// known: accepts a finding, lists those that are accepted, and takes back those that pass.
#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "corpus/store.h"
#include "oracle/describe.h"
#include "properties/replay.h"
#include "properties/triage/triage.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

void rewrite(const Arguments& arguments, const SavedCase& saved) {
  if (!arguments.force && has_remarks(read_file(saved.path)))
    throw Error(fmt::format(
        "{}: has comments or keys of its own, which would be lost; edit it, or give --force",
        saved.path.string()));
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
      : arguments_(arguments), saved_(std::move(saved)) {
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
    FindingRecord& record = *saved_.file.finding;
    // A finding that is known already keeps what is not given anew.
    const bool has_terms = record.known.has_value();
    Known& terms = has_terms ? *record.known : record.known.emplace();
    terms.reason = *arguments_.reason;
    if (arguments_.where || !has_terms)
      terms.where = arguments_.where ? *arguments_.where : propose();
    add_new(terms.excuses, arguments_.excuses);
    const KnownFinding known =
        known_finding_in({saved_.path, parse_case(format_case(saved_.file), "--excuse")}).value();
    require_cover(known);
    show("where", terms.where);
    show_test(terms.where);
    show_search(known);
    rewrite(arguments_, saved_);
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
    for (const KernelInfo& kernel : kernels_for(arguments_, catalog, saved_)) {
      if (!kernel.unavailable.empty()) continue;
      Harness& harness = harnesses_.emplace_back(kernel, unexcusing_);
      for (const CaseFile* file : cases_in(saved_.file)) {
        const std::optional<Trial> trial = Trial::of(harness.worker(), file->test);
        if (!trial) continue;
        Result result = harness.run_saved(*trial, setup_of(*file));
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

  // One part for each failure that the parts so far leave out.
  std::string propose() {
    Lines parts;
    for (const Shown& one : shown_) {
      const auto holds = [&](const std::string& text) {
        return !text.empty() && one.result.trial.any_call_meets(Condition::parse(text));
      };
      if (std::ranges::any_of(parts, holds)) continue;
      std::string condition = one.file.finding ? one.file.finding->condition : "";
      if ((condition == "true" || !holds(condition)) && one.result.verdict.failure) {
        const auto learnt = examine(one.harness, one.result, one.file).diagnosis.condition;
        condition = learnt ? learnt->text : "";
      }
      if (condition == "true" || !holds(condition))
        throw Error(fmt::format("{}: no condition could be learnt on {}; give one with --where",
                                saved_.path.string(), one.harness.kernel().name));
      parts.push_back(pinned(condition, one.harness.kernel()));
    }
    return parts.size() == 1 ? parts.front() : "(" + joined(parts, ") or (") + ")";
  }

  void require_cover(const KnownFinding& known) const {
    for (const Shown& one : shown_) {
      const std::string& kernel = one.harness.kernel().name;
      if (!one.result.trial.any_call_meets(known.where))
        throw Error(fmt::format("--where: leaves out a case of the file that fails on {}: {}",
                                kernel, describe(one.file.test)));
      std::vector<Failure> failures = one.result.verdict.behind;
      if (one.result.verdict.failure) failures.push_back(*one.result.verdict.failure);
      for (const Failure& failure : failures) {
        if (known.excuses(failure.kind, failure.site)) continue;
        const auto buffer = std::ranges::find_if(kBufferNames, [&](std::string_view name) {
          return failure.kind == Kind::out_of_bounds && failure.site.ends_with(name);
        });
        print_error(fmt::format(
            "warning: the file still fails on {}: {}; if that is the same fault, add --excuse {}",
            kernel, failure.detail,
            shell_quote(buffer != std::end(kBufferNames) ? *buffer : name_of(failure.kind))));
      }
    }
  }

  void show_test(const std::string& where) const {
    const Shown& first = shown_.front();
    if (!first.result.verdict.failure) return;
    const TestedCondition tested = try_condition(first.harness, first.result, first.file, where);
    show("tested", tested.inside > 0 ? tested.outcome() : "no fresh case inside it could be run");
  }

  // It saves nothing. A failure that it still finds lies outside the condition, or is another.
  void show_search(const KnownFinding& known) {
    options_.settings.known.insert(options_.settings.known.begin(), known);
    options_.stored.clear();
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
  SavedCase saved_;
  Report problems_{"known"};
  SearchOptions options_;
  Settings unexcusing_;
  std::deque<Harness> harnesses_;
  std::vector<Shown> shown_;
};

// Nothing if every kernel that it concerns has passed its cases.
std::optional<std::string> reason_to_keep(const Arguments& arguments, Catalog& catalog,
                                          const KnownFinding& known) {
  if (!known.record().reproducible) return "its failure is too rare for a pass to mean much";
  Lines globs{known.record().kernel};
  add_new(globs, known.record().kernels);
  add_new(globs, known.record().known->kernels);
  const Settings settings{.timeout = arguments.timeout};
  bool has_passed = false;
  for (const std::string& glob : globs) {
    const std::vector<KernelInfo> kernels = catalog.matching(glob);
    if (kernels.empty()) return fmt::format("no kernel is named {}; give its --plugin", glob);
    for (const KernelInfo& kernel : kernels) {
      if (!kernel.unavailable.empty()) return kernel.name + " cannot run here";
      Harness harness(kernel, settings);
      for (const CaseFile* file : cases_in(known.file)) {
        std::shared_ptr<const Solved> solved;
        const Replay::State state = replay(harness, known, *file, solved).state;
        if (state == Replay::State::failed) return "it fails on " + kernel.name;
        has_passed |= state == Replay::State::passed && names_kernel(known.file, kernel.name);
      }
    }
  }
  return has_passed ? std::nullopt : std::optional("its kernel does not run it");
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
  for (KnownFinding& known : known_findings(arguments, problems)) try {
      const std::string path = printable(known.path.string());
      if (const auto reason = reason_to_keep(arguments, catalog, known)) {
        print(fmt::format("KNOWN {}: {}\n", path, printable(*reason)));
        continue;
      }
      known.file.finding->known.reset();
      rewrite(arguments, known);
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
