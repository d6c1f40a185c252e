// Finds the cases that a command is given: files, a suite, shapes or a model.
#include "cli/inputs/inputs.h"
#include "cli/outputs/outputs.h"
#include "fuzz/workdir.h"
#include "models/inputs.h"
#include "properties/measure/layer_suite.h"

namespace quantcheck {

namespace fs = std::filesystem;

std::string skipped_lines(const QuantizedModel& model) {
  std::string text;
  for (const ModelNode& op : model.operators) {
    if (!op.skipped.empty())
      text += fmt::format("skipped {} ({}): {}\n", op.name, op.type, op.skipped);
  }
  return text;
}

QuantizedModel read_sized_model(const Arguments& arguments) {
  QuantizedModel model = read_model(arguments.model, parse_shapes(arguments.shapes));
  if (!model.sizes_note.empty()) fmt::print(stderr, "note: {}\n", model.sizes_note);
  return model;
}

void require_layers(const Arguments& arguments, const QuantizedModel& model) {
  if (!model.layers().empty()) return;
  fmt::print(stderr, "{}", skipped_lines(model));
  throw Error(fmt::format("{}: it has no quantized operator that a case can hold",
                          arguments.model.string()));
}

Suite suite_of_model(const Arguments& arguments, const QuantizedModel& model, bool only_layers,
                     LayerInputs real) {
  require_layers(arguments, model);
  for (const ModelNode* op : model.layers()) {
    for (const std::string& assumption : op->layer->assumptions)
      fmt::print(stderr, "note: layer {}: {}\n", op->name, assumption);
  }
  if (only_layers) fmt::print(stderr, "{}", skipped_lines(model));
  return model_suite(model, arguments.model.filename().string(), only_layers, std::move(real));
}

std::optional<Suite> suite_of(const Arguments& arguments, std::span<const KernelInfo> kernels,
                              const Settings& settings) {
  if (!arguments.model.empty()) return suite_of_model(arguments, read_sized_model(arguments), true);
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

}  // namespace quantcheck
