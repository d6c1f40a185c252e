#include "worker/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "corpus/store.h"
#include "oracle/condition.h"
#include "worker/firmware.h"

namespace quantcheck {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPlanted = "planted/";
constexpr std::string_view kTflite = "tflite";

// Whether some name with this prefix could match.
bool may_match(std::string_view glob, std::string_view prefix) {
  const std::string_view literal = glob.substr(0, glob.find_first_of("*?["));
  // The planted faults are wrong on purpose, so only a pattern that names them takes them.
  if (prefix == kPlanted) return literal.starts_with("planted");
  return literal.starts_with(prefix) ||
         (literal.size() < glob.size() && prefix.starts_with(literal));
}

Launch launch_of(fs::path plugin, const std::string& runner) {
  return {runtime_directory() / "quantcheck-worker", std::move(plugin), false, runner};
}

// The user's choice, or for TFLite the one that was installed with it; empty if there is neither.
std::string chosen_python(bool for_tflite) {
  const char* chosen = std::getenv("QUANTCHECK_PYTHON");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  const std::vector<std::string> location = library_location("tflite/");
  return for_tflite && !location.empty() && fs::exists(location[0]) ? location[0] : "";
}

std::vector<KernelInfo> list_python_kernels(const fs::path& plugin, bool for_tflite,
                                            const std::string& runner) {
  std::string python = chosen_python(for_tflite);
  if (python.empty()) python = "python3";
  try {
    return list_plugin_kernels({runtime_directory() / "python/quantcheck_worker.py", plugin, false,
                                fmt::format("{} {}", runner, shell_quote(python))});
  } catch (const LostConnection&) {
    throw Error(fmt::format("{}: cannot run {}; set QUANTCHECK_PYTHON to a Python with NumPy",
                            plugin.string(), python));
  }
}

// Judged by the names in the file, since a plugin is never loaded into this process.
bool is_tflite_delegate(const fs::path& library) {
  if (!fs::is_regular_file(library)) return false;
  const std::string bytes = read_file(library);
  return bytes.find("tflite_plugin_create_delegate") != std::string::npos &&
         bytes.find("qc_get_kernel") == std::string::npos;
}

std::vector<KernelInfo> list_user_kernels(const fs::path& plugin, const std::string& runner) {
  if (lower_case(plugin.extension().string()) == ".py")
    return list_python_kernels(plugin, false, runner);
  if (is_firmware(plugin)) return list_firmware_kernels(plugin, runner);
  try {
    return list_plugin_kernels(launch_of(plugin, runner));
  } catch (const Error&) {
    if (!is_tflite_delegate(plugin)) throw;
  }
  return list_python_kernels(plugin, true, runner);
}

// Nothing if the library is not installed.
std::vector<KernelInfo> list_bundled_kernels(std::string_view name, const std::string& runner) {
  if (name == kTflite) {
    if (chosen_python(true).empty()) return {};
    return list_python_kernels(name, true, runner);
  }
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
    : runner_(std::move(runner)), is_remote_(!worker.empty()) {
  if (is_remote_ && plugins.empty())
    throw Error("--worker needs a --plugin that is built for the same target");
  std::vector<fs::path> seen;
  for (const fs::path& plugin : plugins) {
    // dlopen() would search the library path for a bare name.
    const fs::path path = is_remote_ ? "." / plugin : fs::absolute(plugin).lexically_normal();
    if (std::ranges::count(seen, path) > 0) continue;
    seen.push_back(path);
    if (!is_remote_ && !fs::exists(path))
      throw Error(fmt::format("{}: no such plugin file", plugin.string()));
    for (KernelInfo& kernel : is_remote_ ? list_plugin_kernels({worker, path, false, runner_})
                                         : list_user_kernels(path, runner_)) {
      if (has_kernel(plugin_kernels_, kernel.name)) {
        throw Error(fmt::format("{}: two kernels are named {}", plugin.string(), kernel.name));
      }
      plugin_kernels_.push_back(std::move(kernel));
    }
  }
}

const std::vector<KernelInfo>& Catalog::load(const BundledPlugin& library) {
  const auto [entry, is_new] = loaded_.try_emplace(library.name);
  if (!is_new) return entry->second;
  KernelInfo missing;
  missing.name = fmt::format("{}*", library.prefix);
  missing.unavailable = fmt::format("not built: {}", library.if_missing);
  try {
    entry->second = list_bundled_kernels(library.name, runner_);
    // It is now known to load, and loading it once saves that time after every crash.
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
    if (matches_glob(glob, kernel.name)) found.push_back(kernel);
  }
  for (const BundledPlugin& library : bundled_plugins()) {
    if (is_remote_ || !may_match(glob, library.prefix)) continue;
    for (const KernelInfo& kernel : load(library)) {
      // The names in a missing library are not known, so any pattern under its prefix may mean one.
      const bool stands_in = kernel.name.ends_with('*') && matches_glob(kernel.name, glob);
      if ((stands_in || matches_glob(glob, kernel.name)) && !has_kernel(found, kernel.name))
        found.push_back(kernel);
    }
  }
  return found;
}

std::vector<KernelInfo> Catalog::select(const std::vector<std::string>& globs) {
  if (globs.empty()) return plugin_kernels_.empty() ? matching("*") : plugin_kernels_;
  std::vector<KernelInfo> selected;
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
