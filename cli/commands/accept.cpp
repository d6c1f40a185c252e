// `known --reason` accepts a finding. It runs the file's cases, settles on a condition, moves the
// failures outside that condition to files of their own, and shows how much the condition excludes.
#include "cli/commands/commands.h"
#include "corpus/finding_files.h"
#include "oracle/describe.h"
#include "properties/replay/replay.h"
#include "properties/replay/retest.h"
#include "properties/triage/triage.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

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
  }

  int run() {
    find_failures();
    // A finding that is already known keeps each term that the options do not replace.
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
      show("kernels", joined(kernels_named_in(known.record()), ", "));
    show_test(terms.where);
    show_search(known);
    rewrite_finding(arguments_, saved_, original_, split_off);
    print(fmt::format("Marked {} as known.\n", one_line(saved_.path.string())));
    if (!lies_in(saved_.path, arguments_.corpus))
      print(
          fmt::format("A search reads known findings from --corpus, here {}; put the file there.\n",
                      one_line(arguments_.corpus.string())));
    return problems_.errors.empty() ? kPassed : kBadInput;
  }

 private:
  struct Shown {
    Harness& harness;
    const CaseFile& file;
    // The result is a pass if the finding is flaky and did not fail this time.
    Result result;
  };

  static void show(std::string_view label, const std::string& text) {
    print(fmt::format("{:<10}{}\n", label, one_line(text)));
  }

  void find_failures() {
    Catalog catalog = catalog_of(arguments_);
    bool has_run = false;
    std::vector<KernelInfo> kernels = kernels_for(arguments_, catalog, saved_);
    // The file's other kernels also run. --kernel does not accept their failures, so those must be
    // split off.
    for (const KernelInfo& kernel : kernels) chosen_.insert(kernel.name);
    for (const std::string& name : kernels_named_in(*original_.finding)) {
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
                              has_run ? "passes, so there is no bug to accept"
                                      : "cannot run here, so no condition can be tested"));
  }

  // Proposes a condition, with one alternative for each kernel whose failure the earlier
  // alternatives leave out. An earlier release may have stored other bugs as further cases of a
  // kernel, so the condition does not grow to cover those.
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

  // Returns the case as a separate finding of the kernel on which it has just failed.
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
    // The first failure inside the condition becomes the file's main case.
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

  // Runs a short search, which saves nothing, with the finding accepted. Any failure that it still
  // finds lies outside the condition or is another bug.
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
  const Settings unexcusing_{.timeout = arguments_.timeout};
  std::deque<Harness> harnesses_;
  std::vector<Shown> shown_;
  // The finding is to be accepted on these kernels.
  std::set<std::string> chosen_;
};

}  // namespace

int accept_finding(const Arguments& arguments, SavedCase saved) {
  return Acceptance(arguments, std::move(saved)).run();
}

}  // namespace quantcheck
