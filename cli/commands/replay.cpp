// The commands replay and shrink, which run saved cases.
#include "properties/replay/replay.h"
#include "cli/commands/commands.h"
#include "model_check/model_check.h"
#include "properties/check/printed.h"
#include "properties/triage/triage.h"
#include "reports/index.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

using State = Replay::State;

// Returns the nodes that `check --model` has cut out, and leaves what has cases in `given`.
std::vector<fs::path> take_saved_models(std::vector<fs::path>& given) {
  std::vector<fs::path> models;
  std::erase_if(given, [&](const fs::path& path) {
    const size_t before = models.size();
    std::error_code code;
    if (!fs::is_directory(path, code)) {
      if (is_saved_model(path)) models.push_back(path);
      return is_saved_model(path);
    }
    for (const fs::path& folder : {path, saved_models_in(path)}) {
      for (const fs::directory_entry& entry : fs::directory_iterator(folder, code)) {
        if (is_saved_model(entry) && fs::exists(inputs_of_saved_model(entry)))
          models.push_back(entry);
      }
    }
    return models.size() > before && find_case_files(path).empty();
  });
  std::ranges::sort(models);
  return models;
}

class Replayer {
 public:
  explicit Replayer(const Arguments& arguments)
      : arguments_(arguments),
        catalog_(catalog_of(arguments)),
        report_{.command = arguments.command, .origin = arguments.origin} {
    if (!arguments.kernels.empty()) catalog_.select(arguments.kernels);
    settings_ = options_of(arguments, report_).settings;
  }

  int replay_all() {
    Arguments of_cases = arguments_;
    const std::vector<fs::path> models = take_saved_models(of_cases.files);
    for_each_case(of_cases, report_, [&](const SavedCase& saved) {
      if (!arguments_.recorded) return replay_file(saved);
      Harness& harness = harness_for({{"recorded"}});
      const Replay replayed = replay_recorded(harness, saved, accuracy_of(arguments_));
      show(saved, harness, replayed, 0);
      if (replayed.state == State::failed)
        print(finding_text(harness.report().findings.back(), style_));
    });
    for (const fs::path& model : models) replay_model(model);
    gather();
    // An index of one line would only repeat what has just been printed.
    if (index_of(report_).size() > 1) print(index_text(report_, style_));
    print(totals_text(report_));
    return finish(arguments_, report_);
  }

  int shrink(const SavedCase& saved) {
    require_achievable(saved);
    for (const KernelInfo& kernel : kernels_for(arguments_, catalog_, saved)) {
      const bool has_failed = shrink_on(harness_for(kernel), saved);
      // The kernels that a finding names share one bug, so shrinking on one of them is enough. Any
      // other kernel may have a bug of its own.
      if (has_failed && (!arguments_.out.empty() || names_kernel(saved.file, kernel.name))) break;
    }
    gather();
    const int status = finish(arguments_, report_);
    if (status == kPassed || status == kSkipped)
      print("Nothing to shrink: the case fails on no kernel.\n");
    return status;
  }

 private:
  Harness& harness_for(const KernelInfo& kernel) {
    const auto found = std::ranges::find(harnesses_, kernel.name,
                                         [](const Harness& one) { return one.kernel().name; });
    return found != harnesses_.end() ? *found : harnesses_.emplace_back(kernel, settings_);
  }

  void gather() {
    for (Harness& harness : harnesses_) {
      KernelReport& own = report_.kernels.emplace_back(harness.conclude(true));
      if (own.cases == 0 && skipped_.contains(own.name)) own.reason = skipped_[own.name];
    }
    report_.add(of_models_);
    report_.link_findings();
    require_comparison(arguments_.against, has_compared_outputs(report_), report_);
  }

  void replay_model(const fs::path& model) try {
    Arguments checking = arguments_;
    checking.model = model;
    checking.inputs = {inputs_of_saved_model(model).string()};
    print(fmt::format("{}:\n", model.string()));
    of_models_.add(check_model(checking));
  } catch (const Error& error) {
    complain(report_, error.what());
  }

  void replay_file(const SavedCase& saved) {
    require_achievable(saved);
    const std::vector<const CaseFile*> cases = cases_in(saved.file);
    std::vector<std::shared_ptr<const Solved>> solved(cases.size());
    const std::optional<KnownFinding> known =
        arguments_.no_known ? std::nullopt : known_finding_in(saved);
    const std::vector<KernelInfo> kernels = kernels_for(arguments_, catalog_, saved);
    bool is_taken = false;
    for (const KernelInfo& kernel : kernels) {
      Harness& harness = harness_for(kernel);
      const KnownFinding* own = known ? harness.known().add(*known) : nullptr;
      std::vector<Replay> replays;
      for (size_t i = 0; i < cases.size(); ++i)
        replays.push_back(replay(harness, saved, *cases[i], solved[i], own));
      const size_t worst = std::ranges::min_element(replays, {}, &Replay::state) - replays.begin();
      if (replays[worst].state == State::declined && kernels.size() > 1 && !arguments_.verbose)
        continue;
      is_taken = true;
      show(saved, harness, replays[worst], worst);
      if (replays[worst].state != State::failed) continue;
      // A diagnosis is slow, so only the first of a finding's kernels gets one.
      const Result& failed = *replays[worst].result;
      const bool is_first =
          diagnosed_.insert(saved.path).second || !names_kernel(saved.file, kernel.name);
      Finding finding =
          is_first ? finding_of(examine(harness, failed, *cases[worst]))
                   : finding_of(failed.trial.test(), *failed.verdict.failure, failed.trial.path());
      for (size_t i = worst + 1; i < replays.size(); ++i) {
        if (replays[i].state == State::failed)
          finding.variants.push_back(fmt::format("variant {} fails too: {}", i,
                                                 replays[i].result->verdict.failure->detail));
      }
      add_finding(harness, std::move(finding), saved.path);
    }
    if (!is_taken)
      print(fmt::format("{} {}: no kernel takes it\n",
                        status_label("SKIP", Status::skipped, style_), saved.path.string()));
  }

  bool shrink_on(Harness& harness, const SavedCase& saved) {
    const std::vector<const CaseFile*> cases = cases_in(saved.file);
    for (size_t i = 0; i < cases.size(); ++i) {
      std::shared_ptr<const Solved> solved;
      const Replay replayed = replay(harness, saved, *cases[i], solved);
      if (replayed.state != State::declined) show(saved, harness, replayed, i);
      if (replayed.state != State::failed) continue;
      const Fault fault = shrink_and_examine(harness, *replayed.result);
      fs::path path;
      try {
        path = save_shrunk(saved, i, file_of(fault, harness.kernel()));
      } catch (const Error& error) {
        complain(report_, error.what());
      }
      add_finding(harness, finding_of(fault), path);
      return true;
    }
    return false;
  }

  fs::path save_shrunk(const SavedCase& saved, size_t shrunk_case, CaseFile file) const {
    if (arguments_.out.empty()) return save_case(arguments_.corpus, file);
    std::error_code code;
    // A finding that is shrunk in place keeps its kernels, its variants and its acceptance.
    if (fs::equivalent(saved.path, arguments_.out, code) && saved.file.finding) {
      const FindingRecord& was = *saved.file.finding;
      file.finding->known = was.known;
      file.finding->kernels = was.kernels;
      if (!was.kernel.empty()) add_new(file.finding->kernels, {was.kernel});
      std::erase(file.finding->kernels, file.finding->kernel);
      file.variants = saved.file.variants;
      if (shrunk_case > 0) {
        CaseFile& demoted = file.variants[shrunk_case - 1] = saved.file;
        demoted.variants.clear();
        demoted.finding->known.reset();
      }
    }
    write_file(arguments_.out, format_case(file));
    return arguments_.out;
  }

  void add_finding(Harness& harness, Finding finding, const fs::path& file) {
    finding.file = file.string();
    finding.cases_until_found = harness.report().cases;
    finding.replay = settings_.replay_line.of(finding.file, harness.kernel().name);
    print(finding_text(harness.report().findings.emplace_back(std::move(finding)), style_));
  }

  void show(const SavedCase& saved, const Harness& harness, const Replay& replayed,
            size_t variant) {
    constexpr std::pair<std::string_view, Status> kLabels[] = {
        {"FAIL", Status::failed},  {"ERROR", Status::failed}, {"KNOWN", Status::skipped},
        {"FIXED", Status::passed}, {"PASS", Status::passed},  {"SKIP", Status::skipped},
        {"SKIP", Status::skipped}};
    const auto& [word, status] = kLabels[static_cast<size_t>(replayed.state)];
    const std::string& kernel = harness.kernel().name;
    const std::string name =
        saved.path.string() + (variant > 0 ? fmt::format(", variant {},", variant) : "");
    print(fmt::format("{} {} on {}{}{}\n", status_label(word, status, style_), name, kernel,
                      replayed.text.empty() ? "" : ": ", replayed.text));
    if (arguments_.verbose && replayed.result) {
      for (const std::string& line : split_lines(replayed.result->verdict.printed))
        print(fmt::format("    | {}\n", line));
    }
    if (status != Status::passed && !replayed.text.empty()) skipped_[kernel] = replayed.text;
    if (replayed.state == State::refused)
      complain(report_,
               fmt::format("{} no longer runs its own case {}; if that is meant, delete the file",
                           kernel, saved.path.string()));
  }

  const Arguments& arguments_;
  const Style style_ = style_of(arguments_);
  Catalog catalog_;
  Report report_;
  Report of_models_;
  Settings settings_;
  std::deque<Harness> harnesses_;
  // This holds the latest reason for skipping each kernel.
  std::map<std::string, std::string> skipped_;
  std::set<fs::path> diagnosed_;
};

}  // namespace

int replay_files_command(const Arguments& arguments) {
  return arguments.debug ? debug_command(arguments) : Replayer(arguments).replay_all();
}

int shrink_command(const Arguments& arguments) {
  const SavedCase saved{arguments.files.front(), read_case(arguments.files.front())};
  if (!arguments.out.empty()) {
    // A known finding may be shrunk in place, provided that it has no edits that would be lost.
    require_replaceable(arguments, arguments.out, [&](std::string_view contents) {
      const bool is_itself = fs::equivalent(saved.path, arguments.out);
      if (is_itself && saved.file.finding && saved.file.finding->known)
        return contents == format_case(saved.file);
      return is_as_written(arguments.out) && (is_itself || read_case(arguments.out).finding);
    });
  }
  Arguments own = arguments;
  own.no_known = true;  // The user wants the case shrunk even if it is known.
  return Replayer(own).shrink(saved);
}

}  // namespace quantcheck
