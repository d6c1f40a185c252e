#include "worker/catalog.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "corpus/store.h"
#include "oracle/conditions/condition.h"
#include "worker/firmware.h"
#include "worker/spawn.h"

namespace quantcheck {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlanted = "planted/";
constexpr std::string_view kTflite = "tflite";
constexpr std::string_view kOnnxRuntime = "onnxruntime";

// Returns true if the glob could match some name with this prefix.
bool may_match(std::string_view glob, std::string_view prefix) {
  const std::string_view literal = glob.substr(0, glob.find_first_of("*?["));
  // The planted kernels are wrong on purpose, so only a pattern that names them selects them.
  if (prefix == kPlanted) return literal.starts_with("planted");
  return literal.starts_with(prefix) ||
         (literal.size() < glob.size() && prefix.starts_with(literal));
}

Launch launch_of(fs::path plugin, const std::string& runner) {
  return {runtime_directory() / "quantcheck-worker", std::move(plugin), false, runner};
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path python_worker() { return runtime_directory() / "python/quantcheck_worker.py"; }

// Returns the interpreter of QUANTCHECK_PYTHON, unless it lacks the bundled plugin's library. The
// user may have set the variable for another plugin. An interpreter that does not run is returned,
// so that the user hears of it.
std::string users_python_for(std::string_view plugin, const std::string& runner) {
  constexpr int kPackageIsAbsent = 3;  // quantcheck_worker.py has this number too.
  std::string python = variable("QUANTCHECK_PYTHON");
  if (python.empty()) return python;
  const std::string command = fmt::format("{} {} {} {} --look", runner, shell_quote(python),
                                          shell_quote(python_worker().string()), plugin);
  int status = 0;
  waitpid(spawn({"/bin/sh", "-c", "exec </dev/null >/dev/null 2>&1; " + command}), &status, 0);
  return WIFEXITED(status) && WEXITSTATUS(status) == kPackageIsAbsent ? "" : python;
}

// Returns the user's interpreter, or else the one that was installed with TFLite, if there is one.
std::string python_for_tflite(const std::string& runner) {
  std::string users = users_python_for(kTflite, runner);
  const std::vector<std::string> location = library_location("tflite/");
  return users.empty() && !location.empty() && fs::exists(location[0]) ? location[0] : users;
}

std::vector<KernelInfo> list_python_kernels(const fs::path& plugin, std::string python,
                                            const std::string& runner) {
  if (python.empty()) python = variable("QUANTCHECK_PYTHON");
  if (python.empty()) python = "python3";
  try {
    return list_plugin_kernels(
        {python_worker(), plugin, false, fmt::format("{} {}", runner, shell_quote(python))});
  } catch (const LostConnection&) {
    throw Error(fmt::format("{}: cannot run {}; set QUANTCHECK_PYTHON to a Python with NumPy",
                            plugin.string(), python));
  }
}

// The list is empty if the library is not installed.
std::vector<KernelInfo> list_bundled_kernels(std::string_view name, const std::string& runner) {
  std::string python;
  if (name == kTflite) python = python_for_tflite(runner);
  if (name == kOnnxRuntime) python = users_python_for(name, runner);
  if (!python.empty()) return list_python_kernels(name, python, runner);
  const std::string provider = lower_case(variable("QUANTCHECK_ORT_PROVIDER"));
  if (name == kOnnxRuntime && !provider.empty() && provider != "cpu" &&
      provider != "cpuexecutionprovider")
    throw Error(
        "--provider: set QUANTCHECK_PYTHON to a Python whose onnxruntime has that provider");
  const fs::path plugin = runtime_directory() / fmt::format("{}.so", name);
  if (!fs::exists(plugin)) return {};
  return list_plugin_kernels(launch_of(plugin, runner));
}

bool has_kernel(const std::vector<KernelInfo>& kernels, const std::string& name) {
  return std::ranges::find(kernels, name, &KernelInfo::name) != kernels.end();
}

}  // namespace

fs::path runtime_directory() {
  // The program is beside lib/ in a build, and one level down for tests and in an installation.
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  for (const fs::path& root : {folder, folder.parent_path()}) {
    if (fs::exists(root / "lib/quantcheck/quantcheck-worker")) return root / "lib/quantcheck";
  }
  throw Error(fmt::format("no lib/quantcheck/quantcheck-worker in or above {}", folder.string()));
}

bool is_tflite_delegate(const fs::path& library) {
  if (!fs::is_regular_file(library)) return false;
  const std::string bytes = read_file(library);
  return bytes.find("tflite_plugin_create_delegate") != std::string::npos &&
         bytes.find("qc_get_kernel") == std::string::npos;
}

fs::path installed_corpus() {
  return runtime_directory().parent_path().parent_path() / "share/quantcheck/cases";
}

std::string source_of_library(const KernelInfo& kernel) {
  const std::string python = variable("QUANTCHECK_PYTHON");
  if (python.empty()) return "which came with quantcheck";
  return kernel.launch.runner.ends_with(shell_quote(python))
             ? "from " + python
             : "which came with quantcheck, since QUANTCHECK_PYTHON has none";
}

const std::vector<BundledPlugin>& bundled_plugins() {
  static const std::vector<BundledPlugin> plugins = [] {
    std::vector<BundledPlugin> all;
    for (const auto& entry : nlohmann::json::parse(read_file(runtime_directory() / "plugins.json")))
      all.push_back({entry.at("name"), entry.at("prefix"), entry.at("if_missing")});
    return all;
  }();
  return plugins;
}

bool is_of_a_library(std::string_view kernel) {
  return std::ranges::any_of(bundled_plugins(), [&](const BundledPlugin& plugin) {
    return plugin.adapts_a_library() &&
           kernel.starts_with(plugin.prefix.substr(0, plugin.prefix.find('/') + 1));
  });
}

std::vector<std::string> library_location(std::string_view kernel) {
  std::vector<std::string> lines;
  for (const BundledPlugin& plugin : bundled_plugins()) {
    if (!kernel.starts_with(plugin.prefix)) continue;
    std::ifstream file(runtime_directory() / (plugin.name + ".location"));
    for (std::string line; std::getline(file, line);) lines.push_back(line);
  }
  return lines;
}

Catalog::Catalog(const std::vector<fs::path>& plugins, std::string runner,
                 const std::string& worker)
    : runner_(std::move(runner)), worker_(worker) {
  if (!worker_.empty() && plugins.empty())
    throw Error("--worker needs a --plugin that is built for the same target");
  std::set<fs::path> seen;
  for (const fs::path& plugin : plugins) {
    if (!seen.insert(fs::absolute(plugin).lexically_normal()).second) continue;
    for (KernelInfo& kernel : list_kernels_in(plugin)) {
      if (has_kernel(plugin_kernels_, kernel.name)) {
        throw Error(fmt::format("{}: two kernels are named {}", plugin.string(), kernel.name));
      }
      plugin_kernels_.push_back(std::move(kernel));
    }
  }
}

std::vector<KernelInfo> Catalog::list_kernels_in(const fs::path& plugin) const {
  // dlopen() would search the library path for a bare name.
  if (!worker_.empty()) return list_plugin_kernels({worker_, "." / plugin, false, runner_});
  if (!fs::exists(plugin)) throw Error(fmt::format("{}: no such plugin file", plugin.string()));
  const fs::path file = fs::absolute(plugin).lexically_normal();
  if (lower_case(file.extension().string()) == ".py") return list_python_kernels(file, "", runner_);
  if (is_firmware(file)) return list_firmware_kernels(file, runner_);
  try {
    return list_plugin_kernels(launch_of(file, runner_));
  } catch (const Error&) {
    if (!is_tflite_delegate(file)) throw;
  }
  return list_python_kernels(file, python_for_tflite(runner_), runner_);
}

void Catalog::compare_with(const std::string& against) {
  // A file on another target cannot be looked for, so it is recognised by its extension.
  const auto is_plugin = [&](const fs::path& path) {
    std::error_code code;
    return worker_.empty() ? fs::is_regular_file(path, code) : path.extension() == ".so";
  };
  const size_t colon = against.find(':');
  const bool has_both = !is_plugin(against) && is_plugin(against.substr(0, colon));
  has_named_baseline_ = !is_plugin(against);
  std::vector<KernelInfo> found =
      has_named_baseline_ && !has_both
          ? matching(against)
          : list_kernels_in(has_both ? against.substr(0, colon) : against);
  const std::string name = has_both ? against.substr(colon + 1) : against;
  std::erase_if(found, [&](const KernelInfo& kernel) {
    return has_named_baseline_ && kernel.name != name && !kernel.name.ends_with('*');
  });
  if (found.empty() && has_both)
    throw Error(
        fmt::format("--against: {} has no kernel named '{}'", against.substr(0, colon), name));
  if (found.empty())
    throw Error(fmt::format(
        "--against: '{}' is not a plugin file, a kernel's name or PLUGIN:KERNEL; `quantcheck list` "
        "shows the names",
        against));
  against_ = against;
  baselines_ = std::move(found);
}

// Reports call the baseline by the words that the user gave.
KernelInfo Catalog::with_baseline(KernelInfo kernel) const {
  if (baselines_.empty()) return kernel;
  const auto found = has_named_baseline_
                         ? baselines_.begin()
                         : std::ranges::find(baselines_, kernel.name, &KernelInfo::name);
  KernelInfo baseline = found != baselines_.end() ? *found : KernelInfo{};
  if (found == baselines_.end()) baseline.unavailable = "it has no kernel named " + kernel.name;
  baseline.name = one_line(against_);
  kernel.baseline = std::make_shared<const KernelInfo>(std::move(baseline));
  return kernel;
}

const std::vector<KernelInfo>& Catalog::load(const BundledPlugin& library) {
  const auto [entry, is_new] = loaded_.try_emplace(library.name);
  if (!is_new) return entry->second;
  KernelInfo missing;
  missing.name = fmt::format("{}*", library.prefix);
  missing.unavailable = fmt::format("not built: {}", library.if_missing);
  try {
    entry->second = list_bundled_kernels(library.name, runner_);
    // The library is now known to load, so the supervisor may load it once and not again after
    // every crash.
    for (KernelInfo& kernel : entry->second) kernel.launch.preload = true;
    if (!entry->second.empty()) return entry->second;
  } catch (const LostConnection&) {
    throw;
  } catch (const Error& error) {
    missing.unavailable = error.what();
  }
  return entry->second = {missing};
}

std::vector<KernelInfo> Catalog::matching(const std::string& glob) {
  std::vector<KernelInfo> found;
  for (const KernelInfo& kernel : plugin_kernels_) {
    if (matches_glob(glob, kernel.name)) found.push_back(with_baseline(kernel));
  }
  for (const BundledPlugin& library : bundled_plugins()) {
    if (!worker_.empty() || !may_match(glob, library.prefix)) continue;
    for (const KernelInfo& kernel : load(library)) {
      // The kernel names of a missing library are unknown, so any pattern under its prefix may mean
      // one of them.
      const bool stands_in = kernel.name.ends_with('*') && matches_glob(kernel.name, glob);
      if ((stands_in || matches_glob(glob, kernel.name)) && !has_kernel(found, kernel.name))
        found.push_back(with_baseline(kernel));
    }
  }
  return found;
}

std::vector<KernelInfo> Catalog::select(const std::vector<std::string>& globs) {
  if (globs.empty() && plugin_kernels_.empty()) return matching("*");
  std::vector<KernelInfo> selected;
  if (globs.empty()) {
    for (const KernelInfo& kernel : plugin_kernels_) selected.push_back(with_baseline(kernel));
  }
  for (const std::string& glob : globs) {
    std::vector<KernelInfo> found = matching(glob);
    if (found.empty()) {
      throw Error(fmt::format("no kernel's name matches '{}'; `quantcheck list` shows them", glob));
    }
    for (KernelInfo& kernel : found) {
      if (!has_kernel(selected, kernel.name)) selected.push_back(std::move(kernel));
    }
  }
  return selected;
}

}  // namespace quantcheck
