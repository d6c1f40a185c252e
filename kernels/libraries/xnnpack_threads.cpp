#include "kernels/libraries/xnnpack_threads.h"

#include <pthreadpool.h>

#include <algorithm>
#include <array>
#include <thread>
#include <tuple>
#include <vector>

namespace {

size_t pool_threads = 1;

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
  std::vector<std::jthread> threads;
  for (size_t thread = 1; thread < std::min(pool_threads, count); ++thread)
    threads.emplace_back(run_share, thread);
  run_share(0);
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
