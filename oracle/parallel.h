// Runs the iterations of a loop on several threads.
#pragma once

#include <atomic>
#include <future>
#include <vector>

namespace quantcheck {

// Calls `work(lane, index)` for every index below `count`, on up to `lanes` threads. An exception
// stops the remaining work and is rethrown.
template <class Work>
void parallel_for(size_t count, size_t lanes, const Work& work) {
  std::atomic<size_t> next = 0;
  const auto run_lane = [&](size_t lane) {
    try {
      for (size_t index = next++; index < count; index = next++) work(lane, index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (size_t lane = 1; lane < lanes && lane < count; ++lane) {
    others.push_back(std::async(std::launch::async, run_lane, lane));
  }
  run_lane(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace quantcheck
