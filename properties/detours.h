// A crash's condition can be far too wide, and hide every other fault on its path. So no more of a
// path's cases are stepped around than have run.
#pragma once

#include "properties/tally.h"

namespace quantcheck {

class Detours {
 public:
  void count(const std::string& path) { ++by_path_[path]; }

  bool has_had_enough(const std::string& path, const Tally& tally) const {
    constexpr int64_t kHeadStart = 10;
    return count_of(by_path_, path) >= count_of(tally.paths, path) + kHeadStart;
  }

 private:
  static int64_t count_of(const Counts& counts, const std::string& path) {
    const auto entry = counts.find(path);
    return entry == counts.end() ? 0 : entry->second;
  }

  Counts by_path_;
};

}  // namespace quantcheck
