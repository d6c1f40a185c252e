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

// Where ./run frameworks has put its libraries; empty if it has not.
std::string frameworks_folder();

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

 private:
  struct Library;
  const std::vector<KernelInfo>& load(const Library& library);

  std::string runner_;
  bool is_remote_;
  std::vector<KernelInfo> plugin_kernels_;
  std::map<std::string_view, std::vector<KernelInfo>> loaded_;
};

}  // namespace quantcheck
