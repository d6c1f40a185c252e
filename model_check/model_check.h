// Checks a whole model: it answers "which operator is wrong, on this runtime and this input?".
//
//   plan.h                divides the model into steps that the oracle can judge.
//   given_arrays.h        reads the user's inputs, and drawn_inputs.h draws some if there are none.
//   original_run.h        runs the file on its own runtime, and reads the tensors between the
//   nodes. node_judge.h          judges each node on the inputs that it really got. node_findings.h
//   turns each wrong node into a finding.
#pragma once

#include "model_check/drawn_inputs.h"
#include "model_check/runtime_process.h"
#include "properties/search/search.h"

namespace quantcheck {

// A report has this name for ONNX Runtime as a whole, whose kernels each take only some operators.
inline constexpr std::string_view kWholeOnnxRuntime = "onnxruntime/model";

// A finding that no case can hold is saved in this folder of the corpus.
inline std::filesystem::path saved_models_in(const std::filesystem::path& corpus) {
  return corpus / "models";
}
// A node that was cut out of its model is saved as an ONNX file, with its inputs beside it.
inline bool is_saved_model(const std::filesystem::path& file) {
  return file.extension() == ".onnx";
}
inline std::filesystem::path inputs_of_saved_model(std::filesystem::path file) {
  return file.replace_extension(".npz");
}

struct ModelCheck {
  const ModelPlan& plan;
  std::filesystem::path file;
  std::vector<ModelInputs> inputs;
  SearchOptions options;  // The search of a wrong node uses these.
};

struct ModelRuntime {
  std::string name;
  // The first of these kernels says how to start the runtime. A wrong node is shrunk on the first
  // that shows its failure.
  std::vector<KernelInfo> kernels;
};

// Returns the runtimes that the selected kernels stand for. `library` has all of their relatives.
std::vector<ModelRuntime> runtimes_among(std::span<const KernelInfo> selected,
                                         std::span<const KernelInfo> library, Format format);

// Both return a report with one kernel, and save its findings.
Report check_original(const ModelCheck& check, const ModelRuntime& runtime);
// Without an accuracy, a device may do what the format's own runtime does.
Report check_recording(const ModelCheck& check, Recording& recording,
                       const std::optional<Accuracy>& accuracy);

}  // namespace quantcheck
