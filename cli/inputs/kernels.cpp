// Finds the kernels that a command is to run.
#include "cli/inputs/inputs.h"

namespace quantcheck {

Catalog catalog_of(const Arguments& arguments) {
  // The processes that run ONNX Runtime inherit these two settings.
  setenv("QUANTCHECK_ORT_PROVIDER", arguments.provider.c_str(), 1);
  setenv("QUANTCHECK_ORT_OPTIMIZATION", arguments.optimization.c_str(), 1);
  Catalog catalog(arguments.plugins, arguments.runner, arguments.worker);
  if (!arguments.against.empty()) catalog.compare_with(arguments.against);
  return catalog;
}

std::vector<KernelInfo> selected_kernels(const Arguments& arguments) {
  Catalog catalog = catalog_of(arguments);
  return selected_kernels(arguments, catalog);
}

std::vector<KernelInfo> selected_kernels(const Arguments& arguments, Catalog& catalog) {
  std::vector<KernelInfo> kernels = catalog.select(arguments.kernels);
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
  if (!arguments.plugins.empty()) {
    std::vector<KernelInfo> own = catalog.select({});
    const auto is_named = [&](const KernelInfo& kernel) {
      return names_kernel(saved.file, kernel.name);
    };
    if (std::ranges::none_of(own, is_named)) return own;
  }
  std::vector<KernelInfo> kernels;
  for (const std::string& name : kernels_named_in(*saved.file.finding))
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

KernelInfo only_kernel(const Arguments& arguments) {
  const std::vector<KernelInfo> kernels = selected_kernels(arguments);
  const KernelInfo& kernel = kernels.front();
  if (kernels.size() > 1)
    throw Error(fmt::format("--kernel: {} needs one kernel, such as {}, and {} match",
                            arguments.command, kernel.name, kernels.size()));
  if (!kernel.unavailable.empty()) throw Error(kernel.name + ": " + kernel.unavailable);
  return kernel;
}

Lines kernels_named_in(const FindingRecord& finding) {
  Lines names{finding.kernel};
  add_new(names, finding.kernels);
  return names;
}

}  // namespace quantcheck
