// Counts the kernels of one plugin that have each path. One name is often one code, such as a
// fallback that every instruction set has, and it should not get a full share from each.
#pragma once

#include <cmath>
#include <map>
#include <mutex>
#include <set>

#include "generators/explorer.h"
#include "properties/worker.h"

namespace quantcheck {

// Safe on any number of threads.
class PathCensus {
 public:
  // Records that the kernel has these paths, and weighs them.
  PathWeights weigh(const KernelInfo& kernel, const std::set<std::string>& paths) {
    const std::lock_guard lock(mutex_);
    PathWeights weights;
    for (const std::string& path : paths) {
      std::set<std::string>& kernels = kernels_[{kernel.launch.plugin, code_of(path)}];
      kernels.insert(kernel.name);
      // Halfway between "all the same code" and "all different".
      weights[path] = 1 / std::sqrt(static_cast<double>(kernels.size()));
    }
    return weights;
  }

 private:
  // One template often serves several instruction sets, and has each one's name in its own.
  static std::string code_of(std::string path) {
    for (const char* isa : {"ssse", "sse", "avx", "neon"}) {
      for (size_t at = path.find(isa); at != std::string::npos; at = path.find(isa, at))
        path.erase(at, path.find_first_of(":+/ ", at) - at);
    }
    return path;
  }

  std::mutex mutex_;
  std::map<std::pair<std::filesystem::path, std::string>, std::set<std::string>> kernels_;
};

}  // namespace quantcheck
