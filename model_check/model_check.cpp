#include "model_check/model_check.h"

#include "libraries/reproducers.h"
#include "model_check/node_findings.h"

namespace quantcheck {
namespace {

// ONNX Runtime's optimizer turns a matmul with 4-bit or 8-bit weights into a MatMulNBits that
// quantizes its input. TFLite's back ends differ in how they quantize the input of a hybrid layer.
Allowances allowances_of(Format format) {
  using enum Quantizer;
  if (format == Format::onnx) return {.quantizers = {block_symmetric}};
  return {{tflite_accuracy("reference"), tflite_accuracy("optimized")},
          {row_symmetric, row_asymmetric}};
}

Allowances allowances_of(const ModelRuntime& runtime, Format format) {
  Allowances allowances = allowances_of(format);
  if (format == Format::onnx) return allowances;
  allowances.accuracies.clear();
  for (const KernelInfo& kernel : runtime.kernels) {
    allowances.accuracies.push_back(kernel.contract.accuracy);
    add_new(allowances.quantizers, kernel.contract.formats.quantizers);
  }
  return allowances;
}

void count_runs(const NodeJudge& judge, Clock::time_point start, KernelReport& report) {
  report.cases = static_cast<int64_t>(judge.runs);
  for (const Property property : {Property::close_to_oracle, Property::completes})
    report.properties[std::string(name_of(property))] = report.cases;
  report.ran_whole_model = true;
  report.seconds = seconds_since(start);
}

}  // namespace

std::vector<ModelRuntime> runtimes_among(std::span<const KernelInfo> selected,
                                         std::span<const KernelInfo> library, Format format) {
  std::vector<ModelRuntime> runtimes;
  for (const KernelInfo& kernel : selected) {
    if (!runs_whole_models(kernel, format)) continue;
    if (format == Format::onnx)
      return {{std::string(kWholeOnnxRuntime), {library.begin(), library.end()}}};
    ModelRuntime& runtime = runtimes.emplace_back(ModelRuntime{kernel.name, {kernel}});
    // A delegate leaves some operators to TFLite's optimized kernels.
    const auto rest = std::ranges::find(library, "tflite/optimized", &KernelInfo::name);
    if (rest != library.end() && kernel.name != rest->name && kernel.name != "tflite/reference")
      runtime.kernels.push_back(*rest);
  }
  return runtimes;
}

Report check_original(const ModelCheck& check, const ModelRuntime& runtime) {
  const Clock::time_point start = Clock::now();
  const KernelInfo& first = runtime.kernels.front();
  const Allowances allowances = allowances_of(runtime, format_of(check.plan.model));
  const OriginalRun run =
      run_original(check.plan, check.file, check.inputs, first, allowances, check.options.settings);
  Report report{.kernels = {{.name = runtime.name, .version = first.version, .isa = first.isa}}};
  KernelReport& kernel = report.kernels.front();
  // TFLite's list of reference kernels is shorter than the one that it runs models with.
  if (runtime.name == "tflite/reference" && run.failure &&
      run.failure->detail.starts_with("Didn't find op for builtin")) {
    kernel.reason =
        "it lacks one of the model's operators, which is no bug: " + run.failure->detail;
    kernel.notes = {kernel.reason};
    return report;
  }
  kernel.nodes = run.judge.nodes;
  kernel.warnings = run.warnings;
  NodeFindings findings(check, report);
  findings.add_wrong_steps(run.judge, runtime);
  if (run.failure) findings.add_failed_run(run, runtime);
  count_runs(run.judge, start, kernel);
  return report;
}

Report check_recording(const ModelCheck& check, Recording& recording,
                       const std::optional<Accuracy>& accuracy) {
  const Clock::time_point start = Clock::now();
  Allowances allowances = allowances_of(format_of(check.plan.model));
  if (accuracy) allowances.accuracies = {*accuracy};
  NodeJudge judge(check.plan, allowances);
  judge.judge(check.inputs.front().arrays, recording);
  Report report{.kernels = {{.name = "recorded"}}};
  report.kernels.front().nodes = judge.nodes;
  NodeFindings findings(check, report);
  for (const auto& [number, wrong] : judge.wrong)
    findings.add_recorded(wrong, allowances.accuracies.front());
  count_runs(judge, start, report.kernels.front());
  return report;
}

}  // namespace quantcheck
