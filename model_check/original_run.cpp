// The model runs twice. The first run is of the file as it is, and shows whether it loads and runs.
// The second also gives the tensors between the nodes, and must use the same kernels:
//
//   - A TFLite model gets those tensors as further outputs, which leaves the delegates' partitions
//     as they are.
//   - In an ONNX model, further outputs would keep the optimizer from fusing. So the runtime saves
//     its optimized graph, and that graph gets the outputs and runs with the optimizer off.
//   - An execution provider that compiles the graph cannot save it. The model itself then gets its
//     tensors as outputs.
//
// Both runs must give the same outputs. If they do not, a pass in the second says nothing about the
// first, and is withdrawn.
#include "model_check/original_run.h"

#include "corpus/store.h"
#include "model_check/optimized_recording.h"
#include "model_check/runtime_process.h"
#include "models/onnx/dataflow.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

using TensorFiles = std::map<std::string, fs::path>;

TensorFiles files_in(const fs::path& folder, const Lines& names) {
  TensorFiles files;
  for (size_t i = 0; i < names.size(); ++i) {
    const fs::path path = folder / fmt::format("{}.npy", i);
    if (fs::exists(path)) files[names[i]] = path;
  }
  return files;
}

std::unique_ptr<Recording> named_recording(const TensorFiles& files) {
  ArrayReaders readers;
  for (const auto& [name, path] : files) readers[name] = [file = path] { return read_npy(file); };
  return std::make_unique<NamedRecording>(std::move(readers));
}

class OriginalRunner {
 public:
  OriginalRunner(const ModelPlan& plan, const fs::path& file, const KernelInfo& runtime,
                 const Settings& settings, OriginalRun& result)
      : plan_(plan), file_(file), process_(runtime, settings, folder_ / "log"), result_(result) {}

  // Returns how many of the inputs have run.
  size_t run_as_it_is(std::span<const ModelInputs> inputs) {
    result_.failure = process_.load(file_);
    result_.has_loaded = !result_.failure;
    size_t done = 0;
    for (; done < inputs.size() && !result_.failure; done += result_.failure ? 0 : 1) {
      for (size_t i = 0; i < flow_.inputs.size(); ++i) {
        write_file_quickly(inputs_of(done) / fmt::format("{}.npy", i),
                           format_npy(*inputs[done].arrays.at(flow_.inputs[i])));
      }
      result_.failure = process_.run(inputs_of(done), outputs_of(done));
    }
    if (result_.failure) result_.printed = process_.printed();
    return done;
  }

  void judge(std::span<const ModelInputs> inputs) {
    std::optional<Failure> trouble =
        format_of(plan_.model) == Format::onnx ? load_optimized() : load_tflite();
    bool has_same_outputs = true;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const fs::path tensors = folder_ / "tensors";
      if (!trouble) trouble = process_.run(inputs_of(i), tensors);
      if (i + 1 == inputs.size()) process_.stop();  // The oracle can have the runtime's memory.
      const TensorFiles outputs = files_in(outputs_of(i), flow_.outputs);
      const TensorFiles files = trouble ? outputs : files_in(tensors, exposed_);
      for (const auto& [name, path] : outputs)
        has_same_outputs &= files.contains(name) && read_npy(files.at(name)) == read_npy(path);
      const std::unique_ptr<Recording> recording =
          optimized_ && !trouble ? optimized_recording(flow_, *optimized_, files)
                                 : named_recording(files);
      result_.judge.judge(inputs[i].arrays, *recording);
      fs::remove_all(tensors);
    }
    if (trouble)
      result_.warnings.push_back("only the model's outputs could be read: " + trouble->detail);
    if (!has_same_outputs) withdraw_passes();
  }

 private:
  fs::path inputs_of(size_t run) const { return folder_ / fmt::format("inputs-{}", run); }
  fs::path outputs_of(size_t run) const { return folder_ / fmt::format("outputs-{}", run); }

  // Lists the graph's outputs and then the further tensors in `exposed_`, and returns the latter.
  Lines expose(const Lines& outputs, Lines tensors) {
    std::erase_if(tensors,
                  [&](const std::string& name) { return std::ranges::count(outputs, name) > 0; });
    exposed_ = outputs;
    exposed_.insert(exposed_.end(), tensors.begin(), tensors.end());
    return tensors;
  }

  Lines outputs_of_steps() const {
    Lines names;
    for (const ModelStep& step : plan_.steps) {
      if (!step.node->is_notation)
        names.insert(names.end(), step.outputs.begin(), step.outputs.end());
    }
    return names;
  }

  std::optional<Failure> load_tflite() {
    expose(flow_.outputs, outputs_of_steps());
    std::vector<int32_t> numbers;
    for (const std::string& name : exposed_)
      numbers.push_back(flow_.tensor(name).number.value_or(0));
    const fs::path model = folder_ / "exposed.tflite";
    write_file_quickly(model, with_tflite_outputs(read_file(file_), numbers));
    return process_.load(model);
  }

  std::optional<Failure> load_optimized() {
    const fs::path model = folder_ / "exposed.onnx";
    if (process_.load(file_, model)) {
      write_file_quickly(model, read_file(file_) + onnx_file::further_outputs(
                                                       expose(flow_.outputs, outputs_of_steps())));
      return process_.load(model);
    }
    const std::string bytes = read_file(model);
    const Dataflow& graph =
        optimized_.emplace(onnx_file::wiring_of(onnx_file::parse(bytes, model)));
    write_file_quickly(
        model, bytes + onnx_file::further_outputs(expose(graph.outputs, tensors_to_read(graph))));
    return process_.load_without_optimizing(model);
  }

  void withdraw_passes() {
    const std::string reason = "the model gives other outputs when its tensors are read";
    result_.warnings.push_back(reason +
                               ", so either it does not repeat itself, or other kernels ran");
    for (NodeResult& node : result_.judge.nodes) {
      if (node.status != NodeStatus::passed) continue;
      node.status = NodeStatus::unchecked;
      node.detail = reason;
    }
  }

  const ModelPlan& plan_;
  const Dataflow& flow_ = plan_.model.flow;
  const fs::path& file_;
  TemporaryFolder folder_;
  RuntimeProcess process_;
  OriginalRun& result_;
  Lines exposed_;
  std::optional<Dataflow> optimized_;
};

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "quantcheck-XXXXXX";
  require(mkdtemp(name.data()) != nullptr, "cannot make {}: {}", name, std::strerror(errno));
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

OriginalRun run_original(const ModelPlan& plan, const fs::path& file,
                         std::span<const ModelInputs> inputs, const KernelInfo& runtime,
                         const Allowances& allowances, const Settings& settings) {
  OriginalRun result{NodeJudge(plan, allowances)};
  OriginalRunner runner(plan, file, runtime, settings, result);
  if (const size_t done = runner.run_as_it_is(inputs); done > 0) runner.judge(inputs.first(done));
  return result;
}

}  // namespace quantcheck
