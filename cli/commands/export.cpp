// `export` writes a case as a file that needs no quantcheck.
#include "cli/commands/commands.h"
#include "libraries/reproducers.h"
#include "model_check/model_check.h"
#include "models/writing.h"
#include "oracle/formats/formats.h"
#include "oracle/formats/quantizer.h"

namespace quantcheck {
namespace {

std::string kernel_of(const CaseFile& file) { return file.finding ? file.finding->kernel : ""; }

// Returns the Python runtime that can run a kernel, or an empty name. PyTorch's fbgemm engine runs
// FBGEMM's own kernels.
std::string runtime_for(const std::string& kernel) {
  const std::string library = kernel.substr(0, kernel.find('/'));
  if (library == "fbgemm") return "torch";
  const bool is_runtime = library == "torch" || library == "onnxruntime" || library == "tflite";
  return is_runtime && !kernel.starts_with("tflite/delegate/") ? library : "";
}

bool has_script(const CaseFile& file) {
  const std::string runtime = runtime_for(kernel_of(file));
  return runtime == "torch" ? is_static_8_bit(file.test) : !runtime.empty();
}

Export export_script(const Arguments& arguments, const CaseFile& file) {
  const std::string kernel = kernel_of(file);
  const std::string own = runtime_for(kernel);
  std::string runtime = arguments.runtime.value_or(own);
  if (runtime == "pytorch") runtime = "torch";
  if (runtime.empty() && !kernel.empty())
    throw Error(fmt::format("the finding is on {}, which no script runs; export it as {}", kernel,
                            has_program(kernel) ? ".cpp" : ".c, .npz or .md"));
  if (runtime.empty() && info_of(file.test.quantizer).scope == QuantizerInfo::Scope::row)
    runtime = "tflite";
  if (runtime.empty()) runtime = file.test.earlier_calls.empty() ? "onnxruntime" : "torch";
  if (runtime != "torch" && runtime != "onnxruntime" && runtime != "tflite")
    throw Error(fmt::format("--runtime: '{}' is not one of torch, onnxruntime, tflite", runtime));
  // A script for another library gets only the bare case, so that it cannot be mistaken for a
  // reproducer of the finding.
  const CaseFile shown = kernel.empty() || runtime == own ? file : CaseFile{file.test};
  Export script = runtime == "torch"    ? export_torch_script(shown)
                  : runtime == "tflite" ? export_tflite_script(shown)
                                        : export_onnxruntime_script(shown);
  if (!kernel.empty() && runtime != own)
    script.notes.push_back(fmt::format(
        "this runs the case on {}, and is no reproducer of the finding on {}", runtime, kernel));
  return script;
}

// An exported program runs one case and compares it only with the oracle. So this looks for a case
// whose output is itself wrong here: the file's own, one of its equivalent runs, or a variant.
CaseFile case_for_program(const CaseFile& file) {
  const FailedRun run = failed_run_of(file);
  if (file.variants.empty() && run != FailedRun::comparison && run != FailedRun::equivalent)
    return file;
  std::vector<CaseFile> candidates(4, file);
  candidates[1].test.layout = Layout::nhwc;
  candidates[2].test.threads = 1;
  candidates[3].test.earlier_calls.clear();
  candidates.insert(candidates.end(), file.variants.begin(), file.variants.end());
  Catalog catalog;
  const Settings settings;
  for (CaseFile& one : candidates) {
    const std::vector<KernelInfo> kernels = catalog.matching(kernel_of(one));
    if (!has_program(kernel_of(one)) || kernels.empty() || !kernels[0].unavailable.empty())
      continue;
    Harness harness(kernels[0], settings);
    const std::optional<Trial> trial = Trial::of(harness.worker(), one.test);
    const std::optional<Failure> failure =
        trial ? harness.run(*trial).verdict.failure : std::nullopt;
    if (!failure || failure->equivalent || failure->run == FailedRun::comparison) continue;
    one.finding->known = file.finding->known;
    one.finding->site = failure->site;
    one.finding->symptom = failure->symptom;
    one.finding->run = failure->run;
    one.note = failure->detail;
    return one;
  }
  return file;
}

Export export_bug_report(const Arguments& arguments, const CaseFile& file) {
  const std::string kernel = kernel_of(file);
  if (kernel.empty()) throw Error("a bug report is of a finding, and this file has none");
  if (has_program(kernel)) {
    const CaseFile shown = case_for_program(file);
    return export_bug_report(
        shown, {"repro.cpp",
                "Its first comment says how to build it. It exits with 1 if it shows the bug.",
                export_program(shown, {"repro.cpp"})});
  }
  if (has_script(file))
    return export_bug_report(file, {"repro.py", "It exits with 1 if an output is wrong.",
                                    export_script(arguments, file)});
  return export_bug_report(file, {"case.json",
                                  "Run it with `quantcheck replay case.json --plugin PLUGIN`.",
                                  {format_case(file)}});
}

Export export_as(const Arguments& arguments, const CaseFile& file) {
  const std::string extension = lower_case(arguments.out.extension().string());
  if (arguments.accuracy && extension != ".c" && extension != ".npz")
    throw Error("--accuracy is only for a .c or .npz file");
  if (extension == ".py") return export_script(arguments, file);
  if (arguments.runtime) throw Error("--runtime is only for a .py file");
  if (extension == ".onnx") return export_onnx(file.test, kernel_of(file));
  if (extension == ".tflite") return export_tflite(file.test);
  if (extension == ".npz") return export_npz(file.test, accuracy_of(arguments));
  if (extension == ".c") return export_c(file, accuracy_of(arguments));
  if (extension == ".md") return export_bug_report(arguments, file);
  if (extension != ".cpp" && extension != ".cc")
    throw Error(
        fmt::format("--out: '{}' does not end in .cpp, .md, .py, .onnx, .tflite, .npz or .c",
                    arguments.out.string()));
  const std::string kernel = kernel_of(file);
  if (!has_program(kernel))
    throw Error(fmt::format("a .cpp runs oneDNN, XNNPACK, FBGEMM, gemmlowp or ONNX Runtime, and {}",
                            kernel.empty()
                                ? "this file names no kernel; give one with --kernel"
                                : fmt::format("the finding is on {}; export it as {}", kernel,
                                              has_script(file) ? ".py" : ".c, .npz or .md")));
  const CaseFile shown = case_for_program(file);
  return export_program(shown, {arguments.out.filename(), library_location(kernel_of(shown))});
}

void move_to_kernel(const Arguments& arguments, CaseFile& file) {
  const KernelInfo kernel = only_kernel(arguments);
  const std::optional<std::string> path = Worker(kernel, std::nullopt).select(file.test);
  if (!path) throw Error(kernel.name + " does not take this case");
  if (!names_kernel(file, kernel.name) &&
      !(file.finding && file.finding->known && known_finding_in({{}, file})->concerns(kernel.name)))
    file = {.test = file.test, .finding = FindingRecord{}};
  FindingRecord& finding = *file.finding;
  std::tie(finding.kernel, finding.version, finding.isa, finding.path) =
      std::tie(kernel.name, kernel.version, kernel.isa, *path);
}

// A node that `check --model` has cut out is a model already.
int copy_saved_model(const Arguments& arguments) {
  const std::filesystem::path& model = arguments.files.front();
  if (!is_saved_model(arguments.out))
    throw Error(model.string() + ": this is a model and no case, so --out must end in .onnx");
  const std::pair<std::filesystem::path, std::string> copies[] = {
      {arguments.out, read_file(model)},
      {inputs_of_saved_model(arguments.out), read_file(inputs_of_saved_model(model))}};
  for (const auto& copy : copies)
    require_replaceable(arguments, copy.first,
                        [&](std::string_view old) { return old == copy.second; });
  for (const auto& [path, bytes] : copies) {
    write_file(path, bytes);
    print(fmt::format("Wrote {}\n", path.string()));
  }
  return kPassed;
}

}  // namespace

int export_command(const Arguments& arguments) {
  if (is_saved_model(arguments.files.front())) return copy_saved_model(arguments);
  CaseFile file = read_case(arguments.files.front());
  if (!arguments.kernels.empty()) move_to_kernel(arguments, file);
  const Export exported = export_as(arguments, file);
  require_replaceable(arguments, arguments.out, is_export);
  write_file(arguments.out, exported.bytes);
  for (const std::string& note : exported.notes) print(fmt::format("note: {}\n", note));
  print(fmt::format("Wrote {}\n", arguments.out.string()));
  return kPassed;
}

}  // namespace quantcheck
