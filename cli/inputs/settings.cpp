// Turns the options and the corpus into the settings of a run.
#include "cli/inputs/inputs.h"
#include "cli/outputs/outputs.h"
#include "fuzz/workdir.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

// Returns a warning if the corpus folder is missing and that looks like a mistake: a folder with a
// similar name exists, or the command saves nothing. Otherwise a missing folder is a new corpus.
std::optional<std::string> doubt_corpus(const Arguments& arguments) {
  std::error_code code;
  if (arguments.corpus == kDefaultCorpus || fs::exists(arguments.corpus, code)) return std::nullopt;
  const std::string missing = fmt::format("--corpus: there is no folder {}, so no finding is known",
                                          arguments.corpus.string());
  fs::path first = fs::absolute(arguments.corpus / "x").lexically_normal().parent_path();
  while (!fs::exists(first.parent_path(), code) && first.has_relative_path())
    first = first.parent_path();
  for (const fs::directory_entry& entry : fs::directory_iterator(first.parent_path(), code)) {
    const std::string name = entry.path().filename();
    if (name.size() > 3 && is_near_miss(first.filename().string(), name) &&
        entry.is_directory(code))
      return fmt::format("{}; there is a folder {}", missing,
                         entry.path().lexically_proximate(fs::current_path()).string());
  }
  const bool saves = arguments.command != "replay" && arguments.command != "probe";
  return saves ? std::nullopt : std::optional(missing);
}

}  // namespace

ReplayLine replay_line_of(const Arguments& arguments) {
  ReplayLine line{arguments.program};
  const auto add = [&](std::initializer_list<std::string> words) {
    line.options.insert(line.options.end(), words);
  };
  for (const fs::path& plugin : arguments.plugins) add({"--plugin", plugin.string()});
  if (!arguments.runner.empty()) add({"--runner", arguments.runner});
  if (!arguments.worker.empty()) add({"--worker", arguments.worker});
  if (!arguments.provider.empty()) add({"--provider", arguments.provider});
  if (!arguments.optimization.empty()) add({"--optimization", arguments.optimization});
  // `bench` compares only times with the baseline, so its findings replay without one.
  if (!arguments.against.empty() && arguments.command != "bench")
    add({"--against", arguments.against});
  if (arguments.timeout) add({"--timeout", fmt::format("{}ms", arguments.timeout->count())});
  if (arguments.recorded) {
    add({"--recorded"});
    if (arguments.rounding) add({"--rounding", std::string(name_of(*arguments.rounding))});
    if (arguments.accuracy) add({"--accuracy", *arguments.accuracy});
  }
  // The finding was not known in this run, but it may be known in the default corpus, which a
  // replay reads.
  if (arguments.no_known || (arguments.corpus != kDefaultCorpus && !arguments.recorded))
    add({"--no-known"});
  return line;
}

SearchOptions options_of(const Arguments& arguments, Report& report) {
  SearchOptions options{
      .seed = arguments.seed,
      .cases = arguments.cases,
      .time = arguments.time,
      .jobs = arguments.jobs,
      .shard = arguments.shard.first,
      .shards = arguments.shard.second,
      .settings = {.timeout = arguments.timeout, .replay_line = replay_line_of(arguments)},
      .folders = {.own = arguments.corpus, .pending = arguments.corpus / "pending"},
      .origin = arguments.origin,
      .stops_at_first = arguments.fail_fast};
  if (arguments.where) options.settings.where = Condition::parse(*arguments.where);
  if (arguments.recorded) return options;
  if (Workdir::is_one(arguments.corpus))
    throw Error(fmt::format("--corpus: {} is a workdir", arguments.corpus.string()));
  if (const auto doubt = doubt_corpus(arguments)) report.warnings.push_back(*doubt);
  Corpus corpus = read_corpus(arguments.corpus);
  for (const std::string& error : corpus.errors) complain(report, error);
  if (!arguments.no_known) {
    options.settings.known = std::move(corpus.known);
    std::erase_if(corpus.findings,
                  [](const SavedCase& saved) { return saved.file.finding->known.has_value(); });
  }
  for (SavedCase& saved : corpus.findings) {
    const bool is_record =
        saved.path.parent_path() == options.folders.pending && !saved.file.finding->known;
    (is_record ? options.records : options.stored).push_back(std::move(saved));
  }
  return options;
}

}  // namespace quantcheck
