// `check --model` runs a model on its own runtime, and its layers on any kernel.
#include "cli/commands/commands.h"
#include "cli/outputs/live_output.h"
#include "model_check/given_arrays.h"
#include "model_check/model_check.h"
#include "models/reading.h"
#include "models/worst_case.h"
#include "reports/text.h"

namespace quantcheck {
namespace {

class ModelCommand {
 public:
  explicit ModelCommand(const Arguments& arguments) : arguments_(arguments) {
    read_model_and_inputs();
    if (!model_.sizes_note.empty()) fmt::print(stderr, "note: {}\n", model_.sizes_note);
  }

  Report run() {
    const ModelPlan plan = plan_of(model_);
    ModelCheck check{plan, arguments_.model, {}, options_for_nodes()};
    if (has_input_) check.inputs = {{given_, "the given input"}};
    if (arguments_.tensors.empty()) {
      run_kernels(check);
    } else {
      judge_recording(check);
    }
    if (options_.settings.is_interrupted()) report_.ending = Ending::interrupted;
    report_.link_findings();
    if (arguments_.command == "check") output_.show_end(report_);
    return report_;
  }

 private:
  // The inputs settle the sizes that the model leaves open.
  void read_model_and_inputs() {
    Shapes shapes = parse_shapes(arguments_.shapes);
    model_ = read_model(arguments_.model, shapes);
    if (!has_input_) return;
    require(format_of(model_) != Format::none, "{}: a GGUF file has no graph, and so no inputs",
            arguments_.model.string());
    given_ = read_inputs(model_.flow, arguments_.inputs);
    if (!arguments_.tensors.empty()) {
      const ArrayReaders recorded = find_recorded_tensors(model_.flow, arguments_.tensors).tensors;
      for (const std::string& name : model_.flow.inputs) {
        if (!recorded.contains(name)) continue;
        const auto array = std::make_shared<Array>(recorded.at(name)());
        require(*given_.try_emplace(name, array).first->second == *array,
                "--input and --recorded have different values for {}", safe_text(name));
      }
    }
    require_all_inputs(model_.flow, given_);
    const auto is_open = [&](const std::string& name) {
      return !is_known(model_.flow.tensor(name).stated_shape);
    };
    if (std::ranges::none_of(model_.flow.inputs, is_open)) return;
    for (const auto& [name, array] : given_) {
      if (is_open(name)) shapes[name] = array->shape;
    }
    model_ = {};
    model_ = read_model(arguments_.model, shapes);
  }

  // The limits on the search of the layers do not apply to a wrong node.
  SearchOptions options_for_nodes() const {
    SearchOptions options{.seed = options_.seed,
                          .jobs = options_.jobs,
                          .settings = options_.settings,
                          .stored = options_.stored,
                          .folders = options_.folders,
                          .on_trouble = options_.on_trouble};
    options.settings.where.reset();
    return options;
  }

  void judge_recording(const ModelCheck& check) {
    auto [tensors, strangers] = find_recorded_tensors(model_.flow, arguments_.tensors);
    NamedRecording recording(std::move(tensors));
    const bool is_declared = arguments_.rounding || arguments_.accuracy;
    report_.add(check_recording(
        check, recording, is_declared ? std::optional(accuracy_of(arguments_)) : std::nullopt));
    KernelReport& device = report_.kernels.front();
    if (!strangers.empty())
      device.warnings.push_back(
          "these are not used, since the model computes no such tensor from its input: " +
          joined(strangers, ", ", 5));
    if (device.count_nodes(NodeStatus::unchecked) == device.nodes.size()) {
      device.reason = "no node has both its inputs and its output among the recorded tensors";
      complain(report_, arguments_.tensors.string() + ": " + device.reason);
    }
    output_.show_outcome(device);
  }

  void run_kernels(ModelCheck& check) {
    const Format format = format_of(model_);
    const std::string own = format == Format::onnx ? "onnxruntime/*" : "tflite/*";
    Arguments selecting = arguments_;
    const bool names_whole = std::erase(selecting.kernels, kWholeOnnxRuntime) > 0;
    const bool names_none = arguments_.kernels.empty() && arguments_.plugins.empty();
    require(!names_whole || format == Format::onnx, "--kernel: {} runs only ONNX models",
            kWholeOnnxRuntime);
    if (names_whole) selecting.kernels.emplace_back("onnxruntime/*");
    if (names_none && has_input_) selecting.kernels = {own};
    Catalog catalog = catalog_of(selecting);
    std::vector<KernelInfo> kernels = selected_kernels(selecting, catalog);
    const auto is_own = [&](const KernelInfo& kernel) { return runs_whole_models(kernel, format); };
    if (std::ranges::any_of(kernels, is_own)) {
      run_originals(check, runtimes_among(kernels, catalog.matching(own), format));
    } else if (format != Format::none && (names_none || names_whole)) {
      const std::vector<KernelInfo> absent = catalog.matching(own);
      const std::string why = "the model's own runtime cannot run it" +
                              (absent.empty() ? "" : ": " + absent[0].unavailable);
      if (has_input_ || names_whole) throw Error(why);
      report_.warnings.push_back(why);
    }

    // The user has asked about one input, so a runtime gets others only on request.
    const bool searches = !(has_input_ || names_whole) || arguments_.cases || arguments_.time;
    if (!report_.kernels.empty() && (!searches || model_.layers().empty()))
      std::erase_if(kernels, is_own);
    if (options_.settings.is_interrupted() ||
        (arguments_.fail_fast && report_.count_faults() > 0) ||
        (!report_.kernels.empty() && model_.layers().empty()))
      kernels.clear();
    for (const KernelReport& whole : report_.kernels) {
      if (std::ranges::count(kernels, whole.name, &KernelInfo::name) == 0)
        output_.show_outcome(whole);
    }
    if (!kernels.empty()) search_layers(check.plan, kernels);
  }

  void run_originals(ModelCheck& check, const std::vector<ModelRuntime>& runtimes) {
    try {
      if (!has_input_) check.inputs = draw_model_inputs(check.plan, arguments_.seed);
    } catch (const Error& error) {
      report_.warnings.push_back(
          fmt::format("the model itself was not run: {}; give --input", error.what()));
      return;
    }
    for (const ModelRuntime& runtime : runtimes) try {
        report_.add(check_original(check, runtime));
        add_new(report_.kernel(runtime.name).notes, {describe_runtime(runtime.kernels.front())});
        report_.link_findings();
      } catch (const Interrupted&) {
        return;
      } catch (const Error& error) {
        report_.kernel(runtime.name).reason = error.what();
        complain(report_, fmt::format("{}: {}", runtime.name, error.what()));
      }
  }

  static std::string describe_runtime(const KernelInfo& kernel) {
    const bool is_onnx = kernel.contract.runs_models == Format::onnx;
    return fmt::format("the runtime is {} {}, {}", is_onnx ? "ONNX Runtime" : "TFLite",
                       kernel.version, source_of_library(kernel));
  }

  void note_saturation(std::span<const KernelInfo> kernels) const {
    const auto gets_repairs = [&](const KernelInfo& kernel) {
      return kernel.contract.saturation != Saturation::none &&
             kernel.contract.runs_models != format_of(model_);
    };
    if (std::ranges::none_of(kernels, gets_repairs)) return;
    const auto saturating = std::ranges::count_if(model_.layers(), [](const ModelNode* op) {
      return prove_saturation(op->layer->test).has_value();
    });
    if (saturating == 0) return;
    fmt::print(
        stderr,
        "note: {} of {} layers can saturate vpmaddubsw. A kernel that declares that runs them "
        "only with repaired weights; see `quantcheck audit --kernel`.\n",
        saturating, model_.layers().size());
  }

  void search_layers(const ModelPlan& plan, const std::vector<KernelInfo>& kernels) {
    LayerInputs real;
    if (has_input_) real = ideal_layer_inputs(plan, given_);
    if (has_input_ && real.size() < model_.layers().size())
      fmt::print(stderr,
                 "note: the given input reaches {} of {} layers; the others get drawn ones\n",
                 real.size(), model_.layers().size());
    note_saturation(kernels);
    options_.suite = suite_of_model(arguments_, model_, false, std::move(real));
    options_.nodes = plan.nodes;
    options_.on_done = [&](const KernelReport& kernel) {
      const auto whole = std::ranges::find(report_.kernels, kernel.name, &KernelReport::name);
      KernelReport both = whole != report_.kernels.end() ? *whole : kernel;
      if (whole != report_.kernels.end()) both.add(kernel);
      output_.show_outcome(both);
    };
    const Report layers = search(kernels, options_);
    report_.add(layers);
    if (report_.ending == Ending::finished && layers.errors.empty())
      require_cases(kernels, options_, report_);
  }

  const Arguments& arguments_;
  const bool has_input_ = !arguments_.inputs.empty() || !arguments_.tensors.empty();
  Report report_{
      .command = arguments_.command, .seed = arguments_.seed, .origin = arguments_.origin};
  SearchOptions options_ = options_of(arguments_, report_);
  LiveOutput output_{options_, style_of(arguments_)};
  QuantizedModel model_;
  Arrays given_;
};

}  // namespace

Report check_model(const Arguments& arguments) { return ModelCommand(arguments).run(); }

int check_model_command(const Arguments& arguments) {
  const Report run = check_model(arguments);
  const int status = finish(arguments, run);
  if (status != kPassed || !arguments.strict) return status;
  // The kernels that run only layers are an addition, if any has run the model itself.
  const bool has_whole = std::ranges::any_of(run.kernels, &KernelReport::ran_whole_model);
  for (const KernelReport& kernel : run.kernels) {
    if (!kernel.is_partial() || kernel.ran_whole_model != has_whole) continue;
    print_error(fmt::format("--strict: {} has nodes that were not checked", kernel.name));
    return kFailed;
  }
  return status;
}

}  // namespace quantcheck
