// Which kernels there are, and why any of them cannot run.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "worker/worker.h"

namespace quantcheck {

// Where the worker and the bundled plugins are, for the running program.
std::filesystem::path runtime_directory();

// A plugin that comes with quantcheck, whether or not this build has it.
struct BundledPlugin {
  std::string name;
  std::string prefix;      // Of its kernels' names.
  std::string if_missing;  // Why it was not built, or how to get it.

  bool adapts_a_library() const { return name != "builtin" && name != "planted"; }
};
const std::vector<BundledPlugin>& bundled_plugins();

// True if the name starts like those of a library's kernels. Which of them there are depends on the
// library's version and on the architecture.
bool is_of_a_library(std::string_view kernel);

// Where the build found a bundled kernel's library: the compiler flags that find it, or for a
// library in Python the interpreter. Empty if it was not found, or needs no flag.
std::vector<std::string> library_location(std::string_view kernel);

class Catalog {
 public:
  // Loads the plugins now, and a bundled library only once a pattern could match it.
  // With `worker`, its path and the plugins' are the target's, and no bundled library is offered.
  explicit Catalog(const std::vector<std::filesystem::path>& plugins = {}, std::string runner = {},
                   const std::string& worker = {});

  // With no pattern: the plugins' kernels if there are any, and otherwise all but the planted ones.
  // Throws Error for a pattern that matches no name.
  std::vector<KernelInfo> select(const std::vector<std::string>& globs);

  std::vector<KernelInfo> matching(const std::string& glob);

  // From now on, each kernel comes with its baseline. `against` is a plugin, whose kernels go by
  // their names; a kernel of this catalog; or PLUGIN:KERNEL. Throws Error if it is none of those.
  void compare_with(const std::string& against);

 private:
  std::vector<KernelInfo> list_kernels_in(const std::filesystem::path& plugin) const;
  KernelInfo with_baseline(KernelInfo kernel) const;
  const std::vector<KernelInfo>& load(const BundledPlugin& library);

  std::string runner_;
  std::string worker_;  // Of another target.
  std::vector<KernelInfo> plugin_kernels_;
  std::map<std::string_view, std::vector<KernelInfo>> loaded_;
  std::string against_;
  std::vector<KernelInfo> baselines_;
  bool has_named_baseline_ = false;
};

}  // namespace quantcheck
