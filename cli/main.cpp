#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sched.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>

#include "cli/commands.h"
#include "cli/outputs.h"
#include "oracle/operators/layer/sums.h"

namespace quantcheck {
namespace {

constexpr int64_t kMostCases = int64_t{1} << 40;
constexpr int64_t kMostJobs = 512;

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? std::max(CPU_COUNT(&cores), 1) : 1;
}

// Takes kernel.h's spelling too: QC_ROUND_FIXED_DOUBLE.
std::string parse_rounding(const std::string& text) {
  std::string name = lower_case(text);
  std::ranges::replace(name, '_', '-');
  if (name.starts_with("qc-round-")) name.erase(0, std::string_view("qc-round-").size());
  if (from_name<Rounding>(name)) return name;
  throw Error(
      fmt::format("--rounding: '{}' is not one of {}", text, list_names(names_of(Rounding{}))));
}

class Command {
 public:
  Command(CLI::App& app, Arguments& arguments, const std::string& name, const std::string& purpose,
          const std::string& examples)
      : command_(app.add_subcommand(name, purpose)), a_(arguments) {
    command_->footer("Examples:\n" + examples);
  }

  CLI::App* get() const { return command_; }

  Command& value(const std::string& name, const std::string& type, const std::string& help,
                 const std::function<void(Arguments&, const std::string&)>& store,
                 bool required = false) {
    Arguments* arguments = &a_;
    command_
        ->add_option_function<std::string>(
            name, [=](const std::string& text) { store(*arguments, text); }, help)
        ->type_name(type)
        ->required(required);
    return *this;
  }

  Command& flag(const std::string& name, bool Arguments::* member, const std::string& help) {
    command_->add_flag(name, a_.*member, help);
    return *this;
  }

  Command& paths(const std::string& name, const std::string& help, bool many, bool required) {
    command_->add_option(name, a_.files, help)
        ->required(required)
        ->expected(1, many ? -1 : 1)
        ->allow_extra_args(many)
        ->type_name("");
    return *this;
  }

  Command& files(bool many, bool required = true) {
    return paths(many ? "FILE|DIR" : "FILE",
                 many ? "Case files, or folders of them" : "A case file", many, required);
  }

  Command& path(const std::string& name, std::filesystem::path Arguments::* member,
                const std::string& type, const std::string& help, bool required = false) {
    return value(
        name, type, help,
        [=](Arguments& a, const std::string& text) {
          if (text.empty()) throw Error(name + ": needs a path");
          a.*member = text;
        },
        required);
  }

  Command& kernels() {
    command_->add_option("--kernel", a_.kernels, "Kernels by name; repeatable, and * matches / too")
        ->allow_extra_args(false)
        ->type_name("GLOB");
    command_->add_option("--plugin", a_.plugins, "Load kernels; without --kernel, only these run")
        ->allow_extra_args(false)
        ->type_name("LIB.so");
    return value("--runner", "COMMAND",
                 "Start each worker through this command, such as an emulator",
                 [](Arguments& a, const std::string& text) { a.runner = text; })
        .value("--worker", "PATH",
               "With --runner: the worker built for that target, as the target finds it",
               [](Arguments& a, const std::string& text) { a.worker = text; });
  }

  Command& with_corpus() {
    return kernels()
        .value("--timeout", "T", "For one kernel call; by default 30s, and more for a large case",
               [](Arguments& a, const std::string& text) {
                 a.timeout = parse_duration("--timeout", text);
               })
        .path("--corpus", &Arguments::corpus, "DIR",
              "The folder of case files; corpus/cases by default");
  }

  Command& running() {
    return with_corpus()
        .flag("--no-known", &Arguments::no_known, "Treat known findings as new")
        .json();
  }

  Command& json() {
    return value("--json", "FILE", "Write the result as JSON",
                 [](Arguments& a, const std::string& text) { a.json = text; })
        .forced();
  }

  Command& forced() {
    return flag("--force", &Arguments::force, "Replace files that quantcheck did not write");
  }

  Command& formats() {
    return path("--junit", &Arguments::junit, "FILE", "Write the result as JUnit XML")
        .path("--html", &Arguments::html, "FILE", "Write the result as one HTML page")
        .flag("-v,--verbose", &Arguments::verbose,
              "Show every list in full; for replay, what the kernel prints too");
  }

  Command& reporting() { return formats().jobs(); }

  Command& jobs() {
    return value("--jobs", "N", "Cores to use; all by default",
                 [](Arguments& a, const std::string& text) {
                   a.jobs = static_cast<int>(parse_count("--jobs", text, kMostJobs));
                 });
  }

  Command& timed(const std::string& help) {
    return value("--time", "T", help, [](Arguments& a, const std::string& text) {
      a.time = parse_duration("--time", text);
    });
  }

  Command& sharded() {
    return value("--shard", "I/N", "Take one of N disjoint shares of the cases",
                 [](Arguments& a, const std::string& text) { parse_shard(text, a); });
  }

  Command& seeded(const std::string& cases_help) {
    return value("--cases", "N", cases_help,
                 [](Arguments& a, const std::string& text) {
                   a.cases = parse_count("--cases", text, kMostCases);
                 })
        .value("--seed", "S", "The same seed gives the same cases; 1 by default",
               [](Arguments& a, const std::string& text) { a.seed = parse_seed(text); });
  }

  Command& model(const std::string& name, const std::string& help) {
    path(name, &Arguments::model, "FILE", help, name == "MODEL");
    command_->add_option("--shape", a_.shapes, "Sizes that the model leaves open; repeatable")
        ->allow_extra_args(false)
        ->type_name("NAME=1x3x224x224")
        ->needs(name);
    return *this;
  }

  // With a model, --shape has its other meaning.
  Command& layers() {
    command_->get_option("--shape")
        ->description(
            "An FC as 1x4096x4096 or a conv as 1x56x56x64:128x3x3x64:2; with --model, its open "
            "sizes; repeatable")
        ->type_name("SIZES")
        ->remove_needs(command_->get_option("--model"));
    return *this;
  }

  Command& against(const std::string& help = "Outputs must equal, bit for bit, those of") {
    return value("--against", "OLD.so|KERNEL", help + " another build, a kernel, or OLD.so:KERNEL",
                 [](Arguments& a, const std::string& text) {
                   if (text.empty()) throw Error("--against: needs a plugin or a kernel");
                   a.against = text;
                 });
  }

  Command& failing_fast() {
    return flag("--fail-fast", &Arguments::fail_fast, "Stop at the first finding");
  }

  Command& suite() {
    return value("--suite", "NAME", "A fixed set of cases: " + list_names(suite_names()),
                 [](Arguments& a, const std::string& text) { a.suite = text; });
  }

  Command& where() {
    return value("--where", "CONDITION", "Only cases that meet it",
                 [](Arguments& a, const std::string& text) { a.where = text; });
  }

 private:
  CLI::App* command_;
  Arguments& a_;
};

// For the first word that was not understood.
void suggest(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  for (const std::string& given : app.remaining(true)) {
    const std::string word = given.substr(0, given.find('='));
    Lines names;
    if (chosen.empty() && !word.starts_with('-')) {
      for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
    } else if (word.starts_with('-')) {
      for (const CLI::Option* option : (chosen.empty() ? &app : chosen.front())->get_options()) {
        for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
      }
    }
    if (names.empty()) continue;
    const std::vector<std::string_view> views(names.begin(), names.end());
    const auto longer = std::ranges::find_if(
        views, [&](std::string_view name) { return word.size() > 2 && name.starts_with(word); });
    const std::string_view nearest = longer != views.end() ? *longer : nearest_name(views, word);
    if (longer != views.end() || is_near_miss(word, nearest))
      return print_error(fmt::format("there is no {}; did you mean {}?", word, nearest));
  }
}

Origin origin_of_run(std::span<char*> words) {
  Origin origin{fmt::format("{:%FT%T}Z", fmt::gmtime(std::time(nullptr))), "", QUANTCHECK_VERSION};
  for (const char* word : words)
    origin.command_line += (origin.command_line.empty() ? "" : " ") + shell_quote(word);
  return origin;
}

// The reports say so too. A bad option may have kept the others from being read.
int give_up(const CLI::App& app, Arguments arguments, const std::string& error) try {
  for (const CLI::App* command : app.get_subcommands()) {
    for (const auto& [name, path] : {std::pair{"--json", &arguments.json},
                                     {"--junit", &arguments.junit},
                                     {"--html", &arguments.html}}) {
      const CLI::Option* option = command->get_option_no_throw(name);
      if (option != nullptr && !option->results().empty()) *path = option->results().back();
    }
    for (const CLI::Option* given :
         command->get_options([](const CLI::Option* option) { return option->get_positional(); }))
      arguments.files.insert(arguments.files.end(), given->results().begin(),
                             given->results().end());
    withdraw_reports(arguments, {.command = command->get_name(), .errors = {error}});
  }
  return kBadInput;
} catch (const Error& refusal) {
  print_error(refusal.what());
  return kBadInput;
}

int run(int argc, char** argv) {
  Arguments arguments;
  keep_freed_memory();
  std::signal(SIGPIPE, SIG_IGN);
  arguments.program = argv[0];
  arguments.origin = origin_of_run({argv, argv + argc});
  arguments.jobs = usable_cores();
  CLI::App app("A test oracle and search harness for quantized conv, FC and concat kernels.",
               "quantcheck");
  app.set_version_flag("--version", "quantcheck " QUANTCHECK_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 passed, 1 a kernel failed, 2 bad usage, a bad file or work not done, 77 "
      "nothing could run.");
  int status = kBadInput;
  const auto add = [&](const std::string& name, int (*action)(const Arguments&),
                       const std::string& purpose, const std::string& examples) {
    Command command(app, arguments, name, purpose, examples);
    command.get()->callback([&, action, name] {
      arguments.command = name;
      withdraw_reports(arguments, {.command = name, .ending = Ending::unfinished});
      set_oracle_threads(arguments.jobs);
      status = action(arguments);
    });
    return command;
  };
  const auto out = [](Arguments& a, const std::string& text) { a.out = text; };

  add("check", check_command, "Search for faults, and save one shrunk case for each",
      "  quantcheck check --plugin ./libmine.so --time 1m\n"
      "  quantcheck check --plugin ./new.so --against ./old.so --fail-fast\n"
      "  quantcheck check --kernel 'xnnpack/*' --where 'op == conv and groups > 1'")
      .running()
      .seeded("Cases per kernel; 1000 by default")
      .timed("Search time for all kernels together: 30s, 10m, 8h")
      .sharded()
      .suite()
      .model("--model", "Test the layers of an ONNX or TFLite model, and their neighbours")
      .layers()
      .where()
      .against()
      .failing_fast()
      .reporting();
  add("fuzz", fuzz_command, "Run or resume a libFuzzer campaign",
      "  quantcheck fuzz --plugin ./libmine.so --time 8h --workdir night\n"
      "  quantcheck fuzz --kernel 'onednn/*' --time 1h --shard 3/16 --workdir shard-3")
      .path("--workdir", &Arguments::workdir, "DIR",
            "Holds the campaign's inputs, findings and report", true)
      .running()
      .seeded("New cases per kernel")
      .timed("For all kernels together; without this or --cases, until Ctrl-C")
      .sharded()
      .where()
      .against()
      .failing_fast()
      .reporting();
  CLI::App* replay =
      add("replay", replay_files_command, "Run saved cases",
          "  quantcheck replay corpus/cases\n"
          "  gdb --args quantcheck replay case.json --plugin ./libmine.so --debug\n"
          "  quantcheck replay dump.json --recorded --rounding fixed-double")
          .files(true)
          .running()
          .against()
          .flag("--recorded", &Arguments::recorded,
                "Judge the file's output.data instead of a kernel")
          .value("--rounding", "MODEL", "With --recorded: " + list_names(names_of(Rounding{})),
                 [](Arguments& a, const std::string& text) { a.rounding = parse_rounding(text); })
          .flag("--debug", &Arguments::debug,
                "Run the kernel in this process, with no timeout, for a debugger or Valgrind")
          .reporting()
          .get();
  replay->get_option("--rounding")->needs("--recorded");
  replay->get_option("--debug")->excludes("--recorded");
  replay->get_option("--against")->excludes("--recorded");
  CLI::App* known =
      add("known", known_command, "Accept a finding, or list or prune those that are accepted",
          "  quantcheck known case.json --plugin ./libmine.so --reason 'The tail drops the bias.'\n"
          "  quantcheck known\n"
          "  quantcheck known --prune --plugin ./libmine.so")
          .files(true, false)
          .value("--reason", "TEXT", "Accept the file's finding, for this reason",
                 [](Arguments& a, const std::string& text) {
                   if (text.empty()) throw Error("--reason: needs some text");
                   a.reason = text;
                 })
          .value("--where", "CONDITION", "Where the fault lies; by default one is proposed",
                 [](Arguments& a, const std::string& text) { a.where = text; })
          .flag("--prune", &Arguments::prune, "Take back the known findings that are fixed")
          .with_corpus()
          .against()
          .seeded("For the search that measures the share excluded; 1000 by default")
          .jobs()
          .flag("--force", &Arguments::force, "Rewrite a file even if it has comments")
          .get();
  known
      ->add_option("--excuse", arguments.excuses,
                   "Another kind of failure, or buffer, that is the same fault; or models")
      ->allow_extra_args(false)
      ->type_name("WHAT")
      ->needs("--reason");
  known->get_option("--where")->needs("--reason");
  known->get_option("--prune")->excludes("--reason");
  add("shrink", shrink_command, "Minimise and diagnose a failing case",
      "  quantcheck shrink layer.json --plugin ./libmine.so --out small.json")
      .files(false)
      .running()
      .against()
      .value("--out", "FILE", "Where to write it; by default a new file in the corpus", out)
      .reporting();
  add("generate", generate_command, "Write cases",
      "  quantcheck generate --out cases --cases 50 --saturation adjacent")
      .value("--out", "DIR", "The folder to write to", out, true)
      .seeded("How many; 100 by default, or a whole suite")
      .value("--saturation", "MODE",
             "Pairs to keep within int16: none, adjacent or any; or provoke",
             [](Arguments& a, const std::string& text) {
               a.saturation = lower_case(text);
               if (from_name<Saturation>(text) || a.saturation == "provoke") return;
               throw Error(fmt::format(
                   "--saturation: '{}' is not one of none, adjacent, any, provoke", text));
             })
      .suite()
      .where()
      .kernels()
      .forced();
  add("oracle", oracle_command, "Print a case's right answer as JSON",
      "  quantcheck oracle case.json")
      .files(false);
  add("import", import_command, "Write one case for each quantized layer of a model",
      "  quantcheck import model.tflite --out layers")
      .model("MODEL", "An ONNX or TFLite file")
      .value("--out", "DIR", "The folder to write to", out, true)
      .value("--seed", "S", "For the inputs; 1 by default",
             [](Arguments& a, const std::string& text) { a.seed = parse_seed(text); })
      .json();
  add("export", export_command, "Write a case as a file that needs no quantcheck",
      "  quantcheck export finding.json --out repro.cpp\n"
      "  quantcheck export finding.json --out report.md\n"
      "  quantcheck export case.json --out case.onnx")
      .files(false)
      .value("--out", "FILE", "Ends in .cpp, .md, .py, .onnx, .tflite, .npz or .c", out, true)
      .value("--kernel", "NAME",
             "For .cpp, .md and .py: a library's kernel; by default the finding's own",
             [](Arguments& a, const std::string& text) { a.kernels = {text}; })
      .value("--runtime", "NAME",
             "For .py: torch, onnxruntime or tflite; by default the finding's own",
             [](Arguments& a, const std::string& text) { a.runtime = lower_case(text); })
      .forced();
  add("audit", audit_command, "Check a model's quantization parameters",
      "  quantcheck audit model.onnx --out proofs")
      .model("MODEL", "An ONNX or TFLite file")
      .value("--out", "DIR", "Write a case for each layer that can saturate vpmaddubsw", out)
      .flag("-v,--verbose", &Arguments::verbose, "Show every layer and every note")
      .json();
  add("list", list_command, "Show the kernels, and why any is unavailable",
      "  quantcheck list --kernel 'onednn/*'")
      .kernels()
      .json();
  add("probe", probe_command, "Measure a kernel's rounding, saturation and over-read",
      "  quantcheck probe --plugin ./libmine.so")
      .running()
      .seeded("Cases per kernel; 2000 by default")
      .where()
      .jobs();
  add("bench", bench_command, "Time kernels side by side, on cases that they get right",
      "  quantcheck bench --plugin ./new.so --against ./old.so --shape 1x4096x4096 --cold\n"
      "  quantcheck bench --suite llm --kernel 'ggml/*' --where 'weight_type == u4'\n"
      "  quantcheck bench layers --kernel 'xnnpack/*' --kernel 'onednn/*'")
      .files(true, false)
      .suite()
      .model("--model", "Time the layers of an ONNX or TFLite model")
      .layers()
      .where()
      .against("Show the speed-up over")
      .flag("--cold", &Arguments::cold,
            "Empty the caches before each call, so that the weights come from memory")
      .running()
      .seeded("At most this many cases")
      .timed("For each kernel on each case; 30ms by default");
  const std::string runs = "Workdirs of fuzz, or reports written by --json";
  add("merge", report_command, "Combine shards, with one finding for each fault",
      "  quantcheck merge shard-* --out all --html all.html\n  quantcheck merge a.json b.json "
      "--json all.json")
      .paths("DIR|FILE", runs, true, true)
      .path("--out,--workdir", &Arguments::out, "DIR",
            "A workdir to put the findings and inputs in")
      .json()
      .formats();
  add("report", report_command, "Show a stored result again, or in another format",
      "  quantcheck report night --html night.html")
      .paths("DIR|FILE", runs, true, true)
      .json()
      .formats();
  add("init", init_command, "Write a working plugin and its CMake file",
      "  quantcheck init my-kernel-tests\n  quantcheck init --target cortex-m55 my-firmware-tests")
      .value("--target", "CPU",
             "cortex-m55, cortex-m7 or cortex-m4, under qemu; by default this machine",
             [](Arguments& a, const std::string& text) { a.target = lower_case(text); })
      .paths("DIR", "Where to; the working directory by default", false, false);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (app.exit(error) == 0) return kPassed;
    suggest(app);
    return give_up(app, arguments, error.what());
  } catch (const std::exception& error) {
    const std::string what =
        dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
    print_error(what);
    return give_up(app, arguments, what);
  }
  if (app.get_subcommands().empty()) fmt::print(stderr, "{}", app.help());
  if (const auto failure = print_failure()) throw Error(*failure);
  return status;
}

}  // namespace
}  // namespace quantcheck

int main(int argc, char** argv) {
  try {
    return quantcheck::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "quantcheck: %s\n", error.what());
  }
  return quantcheck::kBadInput;
}
