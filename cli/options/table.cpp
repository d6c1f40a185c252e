#include "cli/options/table.h"

#include <charconv>
#include <cmath>

#include "cli/commands/commands.h"

namespace quantcheck {
namespace {

using A = Arguments;

template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

Duration parse_duration(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {{"ms", 1},    {"s", 1e3},    {"m", 6e4},
                                                            {"h", 3.6e6}, {"d", 8.64e7}, {"", 1e3}};
  for (const auto& [suffix, milliseconds] : kUnits) {
    if (!text.ends_with(suffix)) continue;
    const double count =
        parse_number<double>(text.substr(0, text.size() - suffix.size())).value_or(0);
    const double value = count * milliseconds;
    if (value >= 1 && value < 1e12) return Duration(std::llround(value));
  }
  throw Error(fmt::format("'{}' is not a time such as 500ms, 30s, 10m or 8h", text));
}

template <int64_t kMost>
int64_t parse_count(std::string_view text) {
  const int64_t value = parse_number<int64_t>(text).value_or(0);
  if (value >= 1 && value <= kMost) return value;
  throw Error(fmt::format("'{}' is not a whole number from 1 to {}", text, kMost));
}

uint64_t parse_seed(std::string_view text) {
  if (const auto seed = parse_number<uint64_t>(text)) return *seed;
  throw Error(fmt::format("'{}' is not a whole number from 0 to 2^64 - 1", text));
}

// Job arrays count from 0 or from 1, so N/N means the same as 0/N.
std::pair<int64_t, int64_t> parse_shard(std::string_view text) {
  const size_t slash = text.find('/');
  const int64_t index = parse_number<int32_t>(text.substr(0, slash)).value_or(-1);
  const int64_t count = parse_number<int32_t>(text.substr(slash + 1)).value_or(0);
  if (slash == std::string_view::npos || count < 1 || index < 0 || index > count)
    throw Error(fmt::format("'{}' is not I/N with I from 0 to N - 1, or from 1 to N", text));
  return {index % count, count};
}

// This also accepts the names in kernel.h, such as QC_ROUND_FIXED_DOUBLE.
std::string parse_accuracy(std::string_view clauses) {
  return Accuracy(Rounding::unspecified, clauses).text();
}

Rounding parse_rounding(std::string_view text) {
  std::string name = lower_case(text);
  std::ranges::replace(name, '_', '-');
  if (name.starts_with("qc-round-")) name.erase(0, std::string_view("qc-round-").size());
  if (const auto rounding = from_name<Rounding>(name)) return *rounding;
  throw Error(fmt::format("'{}' is not one of {}", text, list_names(names_of(Rounding{}))));
}

std::string parse_saturation(std::string_view text) {
  if (from_name<Saturation>(text) || lower_case(text) == "provoke") return lower_case(text);
  throw Error(fmt::format("'{}' is not one of none, adjacent, any, provoke", text));
}

std::string parse_optimization(std::string_view text) {
  constexpr std::string_view kLevels[] = {"none", "basic", "extended", "all"};
  if (const std::optional<size_t> level = find_name(kLevels, text))
    return std::string(kLevels[*level]);
  throw Error(fmt::format("'{}' is not one of {}", text, list_names(kLevels)));
}

void add_delegate(Arguments& arguments, const std::string& path) {
  if (!is_tflite_delegate(path))
    throw Error(path + " is not a library that exports tflite_plugin_create_delegate");
  arguments.plugins.emplace_back(path);
}

auto not_empty(std::string_view what) {
  return [what](const std::string& text) {
    if (text.empty()) throw Error(fmt::format("needs {}", what));
    return text;
  };
}

template <class Field, class Parse = std::identity>
StoreValue into(Field Arguments::* field, Parse parse = {}) {
  return [=](Arguments& arguments, const std::string& text) { arguments.*field = parse(text); };
}

// The rest of this namespace is the options that several commands share.

const auto kPath = not_empty("a path");

const OptionGroup kKernels{
    {"--kernel", "GLOB", "Kernels by name; repeatable, and * matches / too", &A::kernels},
    {"--plugin", "LIB.so", "Load kernels; without --kernel, only these run", &A::plugins},
    {"--delegate", "LIB.so", "Load an external delegate of TFLite, as --plugin would",
     add_delegate},
    {"--provider", "NAME", "ONNX Runtime's execution provider, such as CUDA; CPU by default",
     into(&A::provider, not_empty("a name"))},
    {"--optimization", "LEVEL", "ONNX Runtime's level: none, basic, extended or all, the default",
     into(&A::optimization, parse_optimization)},
    {"--runner", "COMMAND", "Start each worker through this command, such as an emulator",
     into(&A::runner)},
    {"--worker", "PATH", "With --runner: the path on that target of a worker built for it",
     into(&A::worker)}};
const OptionGroup kTimeoutAndCorpus{
    {"--timeout", "T", "Limit for one kernel call; by default 30s, and more for a large case",
     into(&A::timeout, parse_duration)},
    {"--corpus", "DIR", "The folder of case files; corpus/cases by default",
     into(&A::corpus, kPath)}};
const Option kForce{"--force", "", "Replace files that quantcheck did not write", &A::force};
const OptionGroup kJson{{"--json", "FILE", "Write the result as JSON", into(&A::json)}, kForce};
const OptionGroup kRunning = [] {
  OptionGroup all = kKernels;
  all.insert(all.end(), kTimeoutAndCorpus.begin(), kTimeoutAndCorpus.end());
  all.push_back({"--no-known", "", "Treat known findings as new", &A::no_known});
  all.insert(all.end(), kJson.begin(), kJson.end());
  return all;
}();
const OptionGroup kFormats{
    {"--junit", "FILE", "Write the result as JUnit XML", into(&A::junit, kPath)},
    {"--html", "FILE", "Write the result as one HTML page", into(&A::html, kPath)},
    {"-v,--verbose", "", "Show every list in full; for replay, also what the kernel prints",
     &A::verbose}};

const Option kJobs{"--jobs", "N", "Cores to use; all by default", into(&A::jobs, parse_count<512>)};
const Option kSeed{"--seed", "S", "The same seed gives the same cases; 1 by default",
                   into(&A::seed, parse_seed)};
const Option kShard{"--shard", "I/N", "Take one of N disjoint shares of the cases",
                    into(&A::shard, parse_shard)};
const Option kWhere{"--where", "CONDITION", "Use only cases that meet this condition",
                    into(&A::where)};
const Option kFailFast{"--fail-fast", "", "Stop at the first finding", &A::fail_fast};
const Option kOneCase{"FILE", "", "A case file", &A::files, true};
const Option kRuns{"DIR|FILE", "", "Workdirs of fuzz, or reports written by --json", &A::files,
                   true};
const OptionGroup kRecordedAccuracy{
    {"--rounding", "MODEL", "With --recorded: " + list_names(names_of(Rounding{})),
     into(&A::rounding, parse_rounding), false, "--recorded"},
    {"--accuracy", "CLAUSES", "With --recorded: the accuracy that the kernel declares",
     into(&A::accuracy, parse_accuracy), false, "--recorded"}};
const Option kOutFolder{"--out", "DIR", "The folder to write to", into(&A::out), true};
const OptionGroup kModelFile{
    {"MODEL", "FILE", "An ONNX, TFLite or GGUF file", into(&A::model, kPath), true},
    {"--shape", "NAME=1x3x224x224", "Sizes that the model leaves open; repeatable", &A::shapes}};

Option case_files(bool is_required) {
  return {"FILE|DIR", "", "Case files, or folders of them", &A::files, is_required};
}

Option case_count(const char* help) {
  return {"--cases", "N", help, into(&A::cases, parse_count<int64_t{1} << 40>)};
}

Option duration(const char* help) { return {"--time", "T", help, into(&A::time, parse_duration)}; }

Option against(const std::string& help = "Outputs must equal, bit for bit, those of") {
  return {"--against", "OLD.so|KERNEL", help + " another build, a kernel, or OLD.so:KERNEL",
          into(&A::against, not_empty("a plugin or a kernel"))};
}

Option suite() {
  return {"--suite", "NAME", "A fixed set of cases: " + list_names(suite_names()), into(&A::suite)};
}

OptionGroup fixed_cases(const char* help_for_model) {
  return {suite(),
          {.name = "--model",
           .value_name = "FILE",
           .help = help_for_model,
           .target = into(&A::model, kPath),
           .excludes = "--suite"},
          {"--shape", "SIZES",
           "An FC as 1x4096x4096 or a conv as 1x56x56x64:128x3x3x64:2; with --model, the sizes "
           "that it leaves open; repeatable",
           &A::shapes}};
}

}  // namespace

std::vector<Command> all_commands() {
  return {
      {"check",
       check_command,
       "Search for bugs, and save one shrunk case for each",
       {"--plugin ./libmine.so --time 1m", "--plugin ./new.so --against ./old.so --fail-fast",
        "--kernel 'xnnpack/*' --where 'op == conv and groups > 1'",
        "--model model.onnx --input image.npy"},
       {kRunning,
        {case_count("Cases per kernel; 1000 by default"), kSeed,
         duration("Search time for all kernels together: 30s, 10m, 8h"), kShard},
        fixed_cases(
            "Run an ONNX or TFLite model on its runtime, and its or a GGUF's layers on any kernel"),
        {{"--input", "[NAME=]FILE", "The model's input as .npy or .npz; repeatable", &A::inputs,
          false, "--model"},
         {"--recorded", "DIR",
          "Judge a device's tensors, in a folder of .npy files, instead of a kernel",
          into(&A::tensors, kPath), false, "--model", "--kernel"},
         {"--strict", "", "Fail if some node of the model was not checked", &A::strict, false,
          "--model"}},
        kRecordedAccuracy,
        {kWhere, against(), kFailFast, kJobs},
        kFormats}},
      {"fuzz",
       fuzz_command,
       "Run or resume a libFuzzer campaign",
       {"--plugin ./libmine.so --time 8h --workdir night",
        "--kernel 'onednn/*' --time 1h --shard 3/16 --workdir shard-3"},
       {{{"--workdir", "DIR", "The folder for the campaign's inputs, findings and report",
          into(&A::workdir, kPath), true}},
        kRunning,
        {case_count("New cases per kernel"), kSeed,
         duration("Time for all kernels together; without this or --cases, until Ctrl-C"), kShard,
         kWhere, against(), kFailFast, kJobs},
        kFormats}},
      {"replay",
       replay_files_command,
       "Run saved cases",
       {"corpus/cases", "case.json --plugin ./libmine.so --debug",
        "dump.json --recorded --rounding fixed-double"},
       {{case_files(true)},
        kRunning,
        {against(),
         {.name = "--recorded",
          .help = "Judge the file's output.data instead of a kernel",
          .target = &A::recorded,
          .excludes = "--against"}},
        kRecordedAccuracy,
        {{.name = "--debug",
          .help = "Run the kernel in this process, with no timeout, for `gdb --args` or Valgrind",
          .target = &A::debug,
          .excludes = "--recorded"},
         kJobs},
        kFormats}},
      {"known",
       known_command,
       "Accept a finding, or list or prune those that are accepted",
       {"case.json --plugin ./libmine.so --reason 'The tail drops the bias.'", "",
        "--prune --plugin ./libmine.so"},
       {{case_files(false),
         {"--reason", "TEXT", "Accept the file's finding, for this reason",
          into(&A::reason, not_empty("some text"))},
         {"--where", "CONDITION", "The cases that have the bug; by default a condition is proposed",
          into(&A::where), false, "--reason"},
         {"--excuse", "WHAT", "Another kind of failure, or buffer, that is the same bug; or models",
          &A::excuses, false, "--reason"},
         {.name = "--prune",
          .help = "Stop accepting the known findings that are fixed",
          .target = &A::prune,
          .excludes = "--reason"}},
        kKernels,
        kTimeoutAndCorpus,
        {against(),
         case_count("Cases for measuring the share that is excluded; 1000 by default"),
         kSeed,
         kJobs,
         {"--force", "", "Rewrite a file even if it has comments", &A::force}}}},
      {"shrink",
       shrink_command,
       "Minimise and diagnose a failing case",
       {"layer.json --plugin ./libmine.so --out small.json"},
       {{kOneCase},
        kRunning,
        {against(),
         {"--out", "FILE", "Where to write the shrunk case; by default a new file in the corpus",
          into(&A::out)},
         kJobs},
        kFormats}},
      {"generate",
       generate_command,
       "Write cases",
       {"--out cases --cases 50 --saturation adjacent"},
       {{kOutFolder,
         case_count("How many cases; 100 by default, or a whole suite"),
         kSeed,
         {"--saturation", "MODE", "Pairs to keep within int16: none, adjacent or any; or provoke",
          into(&A::saturation, parse_saturation)},
         suite(),
         kWhere,
         kForce},
        kKernels}},
      {"oracle",
       oracle_command,
       "Print a case's right answer as JSON",
       {"case.json"},
       {{kOneCase}}},
      {"import",
       import_command,
       "Write one case for each quantized layer of a model",
       {"model.tflite --out layers"},
       {kModelFile, {kOutFolder, kSeed}, kJson}},
      {"export",
       export_command,
       "Write a case as a file that needs no quantcheck",
       {"finding.json --out repro.cpp", "finding.json --out report.md",
        "case.json --out case.onnx"},
       {{kOneCase,
         {"--out", "FILE", "A name that ends in .cpp, .md, .py, .onnx, .tflite, .npz or .c",
          into(&A::out), true},
         {"--kernel", "NAME",
          "For .cpp, .md and .py: a library's kernel; by default the finding's own",
          [](Arguments& a, const std::string& name) { a.kernels = {name}; }},
         {"--runtime", "NAME",
          "For .py: torch, onnxruntime or tflite; by default the finding's own",
          into(&A::runtime, lower_case)},
         {"--accuracy", "CLAUSES", "For .c and .npz: the accuracy that the kernel declares",
          into(&A::accuracy, parse_accuracy)},
         kForce}}},
      {"audit",
       audit_command,
       "Check a model's quantization parameters",
       {"model.onnx --out proofs"},
       {kModelFile,
        kKernels,
        {{"--out", "DIR", "Write a case for each layer that can saturate vpmaddubsw",
          into(&A::out)},
         {"-v,--verbose", "", "Show every layer and every note", &A::verbose}},
        kJson}},
      {"list",
       list_command,
       "Show the kernels, and why any is unavailable",
       {"--kernel 'onednn/*'"},
       {kKernels, kJson}},
      {"probe",
       probe_command,
       "Measure a kernel's rounding, accuracy, saturation and over-read",
       {"--plugin ./libmine.so"},
       {kRunning,
        {case_count("Cases for the layers, and for each further operator; 2000 by default"), kSeed,
         kWhere, kJobs}}},
      {"bench",
       bench_command,
       "Time kernels side by side, on cases that they get right",
       {"--plugin ./new.so --against ./old.so --shape 1x4096x4096 --cold",
        "--suite llm --kernel 'ggml/*' --where 'weight_type == u4'",
        "layers --kernel 'xnnpack/*' --kernel 'onednn/*'"},
       {{case_files(false)},
        fixed_cases("Time the layers of an ONNX, TFLite or GGUF model"),
        {kWhere,
         against("Show the speed-up over"),
         {"--cold", "", "Empty the caches before each call, so that the weights come from memory",
          &A::cold}},
        kRunning,
        {case_count("Time at most this many cases"), kSeed,
         duration("Time for each kernel on each case; 30ms by default")}}},
      {"merge",
       report_command,
       "Combine shards, with one finding for each bug",
       {"shard-* --out all --html all.html", "a.json b.json --json all.json"},
       {{kRuns,
         {"--out,--workdir", "DIR", "A workdir to put the findings and inputs in",
          into(&A::out, kPath)}},
        kJson,
        kFormats}},
      {"report",
       report_command,
       "Show a stored result again, or in another format",
       {"night --html night.html"},
       {{kRuns}, kJson, kFormats}},
      {"init",
       init_command,
       "Write a working plugin and its CMake file, or a pytest project",
       {"my-kernel-tests", "--target cortex-m55 my-firmware-tests", "--python my-tests"},
       {{{"--target", "CPU",
          "cortex-m55, cortex-m7 or cortex-m4, under qemu; by default this machine",
          into(&A::target, lower_case)},
         {.name = "--python",
          .help = "Write a pytest project for a kernel in Python",
          .target = &A::python,
          .excludes = "--target"},
         {"DIR", "", "The folder to write to; the working directory by default", &A::files}}}}};
}

}  // namespace quantcheck
