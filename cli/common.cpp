#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/commands.h"
#include "cli/console.h"
#include "cli/outputs.h"
#include "corpus/store.h"
#include "fuzz/workdir.h"
#include "properties/measure/layer_suite.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

// A folder that is not there is a new corpus, unless nothing will be saved or it looks like a slip.
std::optional<std::string> doubt_corpus(const Arguments& arguments, bool saves) {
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
  return saves ? std::nullopt : std::optional(missing);
}

}  // namespace

Style style_of(const Arguments& arguments) {
  return {isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr, arguments.verbose};
}

ReplayLine replay_line_of(const Arguments& arguments) {
  ReplayLine line{arguments.program};
  const auto add = [&](std::initializer_list<std::string> words) {
    line.options.insert(line.options.end(), words);
  };
  for (const fs::path& plugin : arguments.plugins) add({"--plugin", plugin.string()});
  if (!arguments.runner.empty()) add({"--runner", arguments.runner});
  if (!arguments.worker.empty()) add({"--worker", arguments.worker});
  // `bench` compares only the times.
  if (!arguments.against.empty() && arguments.command != "bench")
    add({"--against", arguments.against});
  if (arguments.timeout) add({"--timeout", fmt::format("{}ms", arguments.timeout->count())});
  if (arguments.recorded) add({"--recorded"});
  if (arguments.rounding) add({"--rounding", *arguments.rounding});
  // The finding was not known in this run's corpus, but it may be in the default one.
  if (arguments.no_known || (arguments.corpus != kDefaultCorpus && !arguments.recorded))
    add({"--no-known"});
  return line;
}

void complain(Report& report, const std::string& error) {
  print_error(error);
  add_new(report.errors, {error});
}

Catalog catalog_of(const Arguments& arguments) {
  Catalog catalog(arguments.plugins, arguments.runner, arguments.worker);
  if (!arguments.against.empty()) catalog.compare_with(arguments.against);
  return catalog;
}

std::vector<KernelInfo> selected_kernels(const Arguments& arguments) {
  std::vector<KernelInfo> kernels = catalog_of(arguments).select(arguments.kernels);
  const auto has_baseline = [](const KernelInfo& kernel) {
    return !kernel.baseline || kernel.baseline->unavailable.empty();
  };
  if (std::ranges::any_of(kernels, has_baseline)) return kernels;
  throw Error(fmt::format("--against: {}: {}; to choose another, give PLUGIN:KERNEL",
                          arguments.against, kernels.front().baseline->unavailable));
}

std::vector<KernelInfo> kernels_for(const Arguments& arguments, Catalog& catalog,
                                    const SavedCase& saved) {
  const std::string named = saved.file.finding ? saved.file.finding->kernel : "";
  if (!arguments.kernels.empty() || named.empty()) return catalog.select(arguments.kernels);
  Lines names{named};
  add_new(names, saved.file.finding->kernels);
  if (!arguments.plugins.empty()) {
    std::vector<KernelInfo> own = catalog.select({});
    const auto is_named = [&](const KernelInfo& kernel) {
      return names_kernel(saved.file, kernel.name);
    };
    if (std::ranges::none_of(own, is_named)) return own;
  }
  std::vector<KernelInfo> kernels;
  for (const std::string& name : names)
    std::ranges::move(catalog.matching(name), std::back_inserter(kernels));
  if (kernels.empty() && is_of_a_library(named)) {
    KernelInfo& absent = kernels.emplace_back();
    absent.name = named;
    absent.unavailable =
        "this build of the library has no such kernel; if it is a plugin's, give --plugin";
  }
  if (kernels.empty()) {
    throw Error(
        fmt::format("{}: finding.kernel: there is no kernel named '{}'; give its --plugin, or "
                    "another --kernel",
                    saved.path.string(), named));
  }
  return kernels;
}

std::optional<Suite> suite_of(const Arguments& arguments, std::span<const KernelInfo> kernels,
                              const Settings& settings, bool only_layers) {
  if (!arguments.model.empty()) return suite_of_model(arguments, only_layers);
  if (arguments.suite && !arguments.shapes.empty())
    throw Error("--shape and --suite each give the cases; choose one");
  std::vector<NamedLayer> layers;
  if (lower_case(arguments.suite.value_or("")) == kLanguageModelSuite)
    layers = language_model_layers();
  for (const std::string& shape : arguments.shapes)
    layers.push_back({"--shape " + shape, parse_layer(shape)});
  if (!layers.empty()) return suite_of_layers(layers, kernels, settings);
  if (arguments.suite) return find_suite(*arguments.suite);
  return std::nullopt;
}

SearchOptions options_of(const Arguments& arguments, Report& report) {
  SearchOptions options{
      .seed = arguments.seed,
      .cases = arguments.cases,
      .time = arguments.time,
      .jobs = arguments.jobs,
      .shard = arguments.shard,
      .shards = arguments.shards,
      .settings = {.timeout = arguments.timeout, .replay_line = replay_line_of(arguments)},
      .folders = {.own = arguments.corpus, .pending = arguments.corpus / "pending"},
      .origin = arguments.origin,
      .stops_at_first = arguments.fail_fast};
  if (arguments.where) options.settings.where = Condition::parse(*arguments.where);
  if (arguments.recorded) return options;
  if (Workdir::is_one(arguments.corpus))
    throw Error(fmt::format("--corpus: {} is a workdir", arguments.corpus.string()));
  if (const auto doubt =
          doubt_corpus(arguments, report.command != "replay" && report.command != "probe"))
    report.warnings.push_back(*doubt);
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

void for_each_case(const Arguments& arguments, Report& report,
                   const std::function<void(const SavedCase&)>& visit) {
  for (const fs::path& given : arguments.files) {
    std::vector<fs::path> paths;
    if (Workdir::is_one(given)) {
      const Workdir workdir(given, Workdir::Access::read);
      if (fs::exists(workdir.findings())) paths = find_case_files(workdir.findings());
      std::ranges::move(workdir.pending_cases(), std::back_inserter(paths));
      if (paths.empty()) print(given.string() + ": this campaign has no findings\n");
    } else {
      paths = find_case_files(given);
      // This run's own report may lie among the cases.
      std::error_code code;
      if (fs::is_directory(given, code))
        std::erase_if(paths, [&](const fs::path& path) {
          return fs::equivalent(path, arguments.json, code);
        });
      if (paths.empty()) complain(report, given.string() + ": has no .json case files");
    }
    for (const fs::path& path : paths) {
      try {
        visit({path, read_case(path)});
      } catch (const Error& error) {
        complain(report, error.what());
      }
    }
  }
}

void print_end(const Report& run, const Style& style) {
  print(skips_text(run, style) + index_text(run, style) + totals_text(run));
}

int conclude(const Report& run) {
  for (const std::string& warning : run.warnings) print_error("warning: " + warning);
  const Lines errors_and_gaps = run.errors_and_gaps();
  std::ranges::for_each(errors_and_gaps, print_error);
  const auto any = [&](Status status) {
    return std::ranges::count(run.kernels, status, &KernelReport::status) > 0;
  };
  if (!run.errors.empty()) return kBadInput;
  if (any(Status::failed)) return kFailed;
  if (run.ending == Ending::interrupted) return kInterrupted;
  if (!errors_and_gaps.empty()) return kBadInput;
  return any(Status::passed) ? kPassed : kSkipped;
}

int finish(const Arguments& arguments, const Report& run) {
  const int status = conclude(run);
  return write_reports(arguments, run) ? status : kBadInput;
}

}  // namespace quantcheck
