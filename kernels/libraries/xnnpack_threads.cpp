#include "kernels/libraries/xnnpack_threads.h"

#include <pthreadpool.h>
#include <semaphore.h>

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <thread>
#include <tuple>

namespace {

size_t pool_threads = 1;

// Helpers are kept, since starting one takes longer than most cases do. They sleep between jobs.
struct Helpers {
  std::function<void(size_t)> job;
  std::deque<sem_t> starts;
  sem_t ends{};
};

void wait_for(sem_t* semaphore) {
  while (sem_wait(semaphore) != 0) {
  }
}

// Calls `job(thread)` on that many threads, of which the caller is the first.
void run_on_threads(size_t count, const std::function<void(size_t)>& job) {
  if (count <= 1) return job(0);
  static Helpers& helpers = *[] {
    auto* made = new Helpers;  // Never freed: its threads outlive main().
    sem_init(&made->ends, 0, 0);
    return made;
  }();
  while (helpers.starts.size() + 1 < count) {
    sem_t* start = &helpers.starts.emplace_back();
    sem_init(start, 0, 0);
    std::thread([start, thread = helpers.starts.size()] {
      for (;;) {
        wait_for(start);
        helpers.job(thread);
        sem_post(&helpers.ends);
      }
    }).detach();
  }
  helpers.job = job;
  for (size_t i = 0; i + 1 < count; ++i) sem_post(&helpers.starts[i]);
  job(0);
  for (size_t i = 0; i + 1 < count; ++i) wait_for(&helpers.ends);
}

// Calls `visit(starts, rows, columns)` for every tile of the last two ranges.
template <size_t kRank, class Visit>
void for_each_tile(std::array<size_t, kRank> ranges, size_t tile_rows, size_t tile_columns,
                   const Visit& visit) {
  std::array<size_t, kRank> steps{};
  steps.fill(1);
  steps[kRank - 2] = tile_rows;
  steps[kRank - 1] = tile_columns;
  const auto tiles = [&](size_t axis) { return (ranges[axis] + steps[axis] - 1) / steps[axis]; };
  size_t count = 1;
  for (size_t axis = 0; axis < kRank; ++axis) count *= tiles(axis);
  const auto run_share = [&](size_t thread) {
    for (size_t tile = thread; tile < count; tile += pool_threads) {
      std::array<size_t, kRank> starts{};
      for (size_t axis = kRank, rest = tile; axis-- > 0; rest /= tiles(axis))
        starts[axis] = rest % tiles(axis) * steps[axis];
      visit(starts, std::min(tile_rows, ranges[kRank - 2] - starts[kRank - 2]),
            std::min(tile_columns, ranges[kRank - 1] - starts[kRank - 1]));
    }
  };
  run_on_threads(std::min(pool_threads, count), run_share);
}

template <class Task, size_t kRank>
void run_tiles(Task task, void* context, std::array<size_t, kRank> ranges, size_t tile_rows,
               size_t tile_columns) {
  for_each_tile(
      ranges, tile_rows, tile_columns, [&](const auto& starts, size_t rows, size_t columns) {
        std::apply([&](auto... start) { task(context, start..., rows, columns); }, starts);
      });
}

}  // namespace

void quantcheck::kernels::set_pool_threads(int threads) { pool_threads = threads; }

size_t pthreadpool_get_threads_count(pthreadpool_t) { return pool_threads; }

void pthreadpool_parallelize_2d(pthreadpool_t, pthreadpool_task_2d_t task, void* context, size_t i,
                                size_t j, uint32_t) {
  for_each_tile<2>({i, j}, 1, 1, [&](const auto& starts, size_t, size_t) {
    task(context, starts[0], starts[1]);
  });
}

void pthreadpool_parallelize_2d_tile_2d(pthreadpool_t, pthreadpool_task_2d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t rows,
                                        size_t columns, uint32_t) {
  run_tiles(task, context, std::array{i, j}, rows, columns);
}

void pthreadpool_parallelize_3d_tile_2d(pthreadpool_t, pthreadpool_task_3d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t rows,
                                        size_t columns, uint32_t) {
  run_tiles(task, context, std::array{i, j, k}, rows, columns);
}

void pthreadpool_parallelize_4d_tile_2d(pthreadpool_t, pthreadpool_task_4d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t rows, size_t columns, uint32_t) {
  run_tiles(task, context, std::array{i, j, k, l}, rows, columns);
}

void pthreadpool_parallelize_5d_tile_2d(pthreadpool_t, pthreadpool_task_5d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t m, size_t rows, size_t columns, uint32_t) {
  run_tiles(task, context, std::array{i, j, k, l, m}, rows, columns);
}

void pthreadpool_parallelize_6d_tile_2d(pthreadpool_t, pthreadpool_task_6d_tile_2d_t task,
                                        void* context, size_t i, size_t j, size_t k, size_t l,
                                        size_t m, size_t n, size_t rows, size_t columns, uint32_t) {
  run_tiles(task, context, std::array{i, j, k, l, m, n}, rows, columns);
}
