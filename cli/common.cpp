#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/commands.h"
#include "corpus/store.h"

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

int finish(const Arguments& arguments, const RunReport& report) {
  const Style style = style_of(arguments);
  if (!arguments.json.empty()) write_file(arguments.json, json_report(report, style));
  if (!arguments.junit.empty()) write_file(arguments.junit, junit_report(report, style));
  const auto any = [&](Status status) {
    return std::ranges::count(report.kernels, status, &KernelOutcome::status) > 0;
  };
  if (!report.errors.empty()) return kBadInput;
  if (any(Status::failed)) return kFailed;
  return any(Status::passed) ? kPassed : kSkipped;
}

}  // namespace quantcheck
