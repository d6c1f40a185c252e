// The catalog knows which kernels there are, and why any of them cannot run.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "worker/worker.h"

namespace quantcheck {

// Returns the folder that holds the running program's worker and bundled plugins.
std::filesystem::path runtime_directory();
// Returns the folder with the libraries' known bugs that comes with quantcheck.
std::filesystem::path installed_corpus();
// This judges by the symbol names in the file, since a plugin is never loaded into this process.
bool is_tflite_delegate(const std::filesystem::path& library);
// Tells the user where the library of a kernel of TFLite or ONNX Runtime comes from.
std::string source_of_library(const KernelInfo& kernel);

// A bundled plugin comes with quantcheck. It is listed whether or not this build has it.
struct BundledPlugin {
  std::string name;
  std::string prefix;      // The names of its kernels start with this.
  std::string if_missing;  // This says why it was not built, or how to get it.

  bool adapts_a_library() const { return name != "builtin" && name != "planted"; }
};
const std::vector<BundledPlugin>& bundled_plugins();

// Returns true if the name starts like the names of some library's kernels. The kernel need not
// exist, since that depends on the library's version and on the architecture.
bool is_of_a_library(std::string_view kernel);

// Returns where the build found a bundled kernel's library: the compiler flags that find it, or the
// interpreter for a library in Python. The list is empty if the library was not found, or needs no
// flag.
std::vector<std::string> library_location(std::string_view kernel);

class Catalog {
 public:
  // Loads the plugins now, and a bundled library only once a pattern could match it. If `worker` is
  // given, its path and the plugins' paths are on another target, and no bundled library is
  // offered.
  explicit Catalog(const std::vector<std::filesystem::path>& plugins = {}, std::string runner = {},
                   const std::string& worker = {});

  // With no pattern, this selects the plugins' kernels if there are any, and otherwise all kernels
  // but the planted ones. Throws Error for a pattern that matches no name.
  std::vector<KernelInfo> select(const std::vector<std::string>& globs);

  std::vector<KernelInfo> matching(const std::string& glob);

  // From now on, each kernel comes with its baseline. `against` is either a plugin, whose kernels
  // are paired by name, or a kernel of this catalog, or PLUGIN:KERNEL. Throws Error if it is none
  // of those.
  void compare_with(const std::string& against);

 private:
  std::vector<KernelInfo> list_kernels_in(const std::filesystem::path& plugin) const;
  KernelInfo with_baseline(KernelInfo kernel) const;
  const std::vector<KernelInfo>& load(const BundledPlugin& library);

  std::string runner_;
  std::string worker_;  // This is set only for a worker on another target.
  std::vector<KernelInfo> plugin_kernels_;
  std::map<std::string_view, std::vector<KernelInfo>> loaded_;
  std::string against_;
  std::vector<KernelInfo> baselines_;
  bool has_named_baseline_ = false;
};

}  // namespace quantcheck
