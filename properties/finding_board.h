// Where the kernels of one plugin tell each other what they have found. They are often one code
// for several instruction sets, so a fault of one is the likeliest fault of the next.
#pragma once

#include <mutex>
#include <vector>

#include "properties/finding.h"

namespace quantcheck {

// Safe on any number of threads.
class FindingBoard {
 public:
  void post(const KernelInfo& kernel, const Finding& finding) {
    const std::lock_guard lock(mutex_);
    posts_.push_back({kernel.launch.plugin, kernel.name, finding});
  }

  // What the plugin's other kernels have posted since `seen`, which moves on.
  std::vector<Finding> news_for(const KernelInfo& kernel, size_t& seen) const {
    const std::lock_guard lock(mutex_);
    std::vector<Finding> news;
    for (; seen < posts_.size(); ++seen) {
      const Post& post = posts_[seen];
      if (post.plugin == kernel.launch.plugin && post.kernel != kernel.name)
        news.push_back(post.finding);
    }
    return news;
  }

 private:
  struct Post {
    std::filesystem::path plugin;
    std::string kernel;
    Finding finding;
  };

  mutable std::mutex mutex_;
  std::vector<Post> posts_;
};

}  // namespace quantcheck
