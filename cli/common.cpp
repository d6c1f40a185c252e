#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/commands.h"
#include "corpus/store.h"
#include "fuzz/workdir.h"

namespace quantcheck {

Style style_of(const Arguments& arguments) {
  Style style;
  style.colour = isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
  style.verbose = arguments.verbose;
  style.program = arguments.program;
  const auto add = [&](std::initializer_list<std::string> words) {
    style.replay_options.insert(style.replay_options.end(), words);
  };
  for (const std::filesystem::path& plugin : arguments.plugins) add({"--plugin", plugin.string()});
  if (!arguments.runner.empty()) add({"--runner", arguments.runner});
  if (!arguments.worker.empty()) add({"--worker", arguments.worker});
  if (arguments.timeout) add({"--timeout", fmt::format("{}ms", arguments.timeout->count())});
  if (arguments.recorded) add({"--recorded"});
  if (arguments.rounding) add({"--rounding", *arguments.rounding});
  // The finding was not known in this run's corpus, but it may be in the default one.
  if (arguments.no_known || (arguments.corpus != kDefaultCorpus && !arguments.recorded))
    add({"--no-known"});
  return style;
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
}

void complain(RunReport& report, std::string error) {
  if (std::ranges::count(report.errors, error) > 0) return;
  fmt::print(stderr, "quantcheck: {}\n", error);
  report.errors.push_back(std::move(error));
}

std::vector<KnownFinding> load_known(const Arguments& arguments, RunReport& report) {
  KnownCorpus corpus = read_known_findings(arguments.corpus);
  for (std::string& error : corpus.errors) complain(report, std::move(error));
  if (arguments.no_known) corpus.findings.clear();
  return std::move(corpus.findings);
}

Catalog catalog_of(const Arguments& arguments) {
  return Catalog(arguments.plugins, arguments.runner, arguments.worker);
}

std::optional<Suite> suite_of(const Arguments& arguments, bool only_layers) {
  if (!arguments.model.empty()) return suite_of_model(arguments, only_layers);
  if (arguments.suite) return find_suite(*arguments.suite);
  return std::nullopt;
}

void for_each_case(const Arguments& arguments, RunReport& report,
                   const std::function<void(const SavedCase&)>& visit) {
  for (const std::filesystem::path& given : arguments.files) {
    std::vector<std::filesystem::path> paths;
    if (Workdir::is_one(given)) {
      const Workdir workdir(given, Workdir::Access::read);
      if (std::filesystem::exists(workdir.findings())) paths = find_case_files(workdir.findings());
      std::ranges::move(workdir.pending_cases(), std::back_inserter(paths));
      if (paths.empty()) print(given.string() + ": this campaign has no findings\n");
    } else {
      paths = find_case_files(given);
      if (paths.empty()) complain(report, given.string() + ": has no .json case files");
    }
    for (const std::filesystem::path& path : paths) {
      try {
        visit({path, read_case(path)});
      } catch (const Error& error) {
        complain(report, error.what());
      }
    }
  }
}

void print_run(const RunSummary& run, const Style& style) {
  for (const KernelSummary& kernel : run.kernels) print(outcome_text(kernel, style));
  print(totals_text(run));
  for (const std::string& error : run.errors) fmt::print(stderr, "quantcheck: {}\n", error);
}

int exit_status(const RunSummary& run) {
  const auto any = [&](Status status) {
    return std::ranges::count(run.kernels, status, &KernelSummary::status) > 0;
  };
  if (!run.errors.empty()) return kBadInput;
  if (any(Status::failed)) return kFailed;
  return any(Status::passed) ? kPassed : kSkipped;
}

int finish(const Arguments& arguments, const RunSummary& run) {
  int status = exit_status(run);
  // A long run's result must not hang on its first report file.
  for (const auto& [path, format] : {std::pair{&arguments.json, &json_report},
                                     {&arguments.junit, &junit_report},
                                     {&arguments.html, &html_report}}) {
    try {
      if (!path->empty()) write_file(*path, format(run));
    } catch (const Error& error) {
      fmt::print(stderr, "quantcheck: {}\n", error.what());
      status = kBadInput;
    }
  }
  return status;
}

}  // namespace quantcheck
