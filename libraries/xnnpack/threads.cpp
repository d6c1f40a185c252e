#include "libraries/xnnpack/threads.h"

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
    auto* made = new Helpers;  // This is never freed, because its threads outlive main().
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

// Deals the tiles of a grid out to the threads in turn. The last axes have the sizes in `tiles`,
// and the others go one by one. A task gets its thread if it takes one, then where its tile starts,
// and then the tile's length on each tiled axis.
template <class... Arguments, size_t kRank, size_t kTiled = 0>
void run_grid(void (*task)(void*, Arguments...), void* context, std::array<size_t, kRank> ranges,
              std::array<size_t, kTiled> tiles = {}) {
  std::array<size_t, kRank> steps{};
  steps.fill(1);
  std::ranges::copy(tiles, steps.end() - kTiled);
  const auto tiles_on = [&](size_t axis) { return (ranges[axis] + steps[axis] - 1) / steps[axis]; };
  size_t count = 1;
  for (size_t axis = 0; axis < kRank; ++axis) count *= tiles_on(axis);
  run_on_threads(std::min(pool_threads, count), [&](size_t thread) {
    constexpr size_t kFirst = sizeof...(Arguments) - kRank - kTiled;
    std::array<size_t, sizeof...(Arguments)> values{thread};
    for (size_t tile = thread; tile < count; tile += pool_threads) {
      for (size_t axis = kRank, rest = tile; axis-- > 0; rest /= tiles_on(axis)) {
        const size_t start = values[kFirst + axis] = rest % tiles_on(axis) * steps[axis];
        if (axis + kTiled >= kRank)
          values[kFirst + axis + kTiled] = std::min(steps[axis], ranges[axis] - start);
      }
      std::apply([&](auto... value) { task(context, value...); }, values);
    }
  });
}

// TaskOf<N>::Type is the type of a task that has N arguments after its context.
template <size_t kCount, class... Arguments>
struct TaskOf : TaskOf<kCount - 1, size_t, Arguments...> {};
template <class... Arguments>
struct TaskOf<0, Arguments...> {
  using Type = void (*)(void*, Arguments...);
};

}  // namespace

void quantcheck::kernels::set_pool_threads(int threads) { pool_threads = threads; }

size_t pthreadpool_get_threads_count(pthreadpool_t) { return pool_threads; }

// LOOP defines pthreadpool_parallelize_NAME, whose task has COUNT arguments. An older pthreadpool
// lacks some of these loops, and then nothing calls them. A `dynamic` loop is allowed to join
// tiles, but these never do.
#define SIZES_1 size_t a
#define SIZES_2 SIZES_1, size_t b
#define SIZES_3 SIZES_2, size_t c
#define SIZES_4 SIZES_3, size_t d
#define SIZES_5 SIZES_4, size_t e
#define SIZES_6 SIZES_5, size_t f
#define SIZES_7 SIZES_6, size_t g
#define SIZES_8 SIZES_7, size_t h
#define LOOP(name, count, sizes, ...)                                                      \
  extern "C" void pthreadpool_parallelize_##name(pthreadpool_t, TaskOf<count>::Type task,  \
                                                 void* context, SIZES_##sizes, uint32_t) { \
    run_grid(task, context, __VA_ARGS__);                                                  \
  }

using std::array;
LOOP(1d, 1, 1, array{a})
LOOP(1d_with_thread, 2, 1, array{a})
LOOP(1d_tile_1d, 2, 2, array{a}, array{b})
LOOP(2d, 2, 2, array{a, b})
LOOP(2d_with_thread, 3, 2, array{a, b})
LOOP(2d_tile_1d, 3, 3, array{a, b}, array{c})
LOOP(2d_tile_1d_dynamic, 3, 3, array{a, b}, array{c})
LOOP(2d_tile_2d, 4, 4, array{a, b}, array{c, d})
LOOP(2d_tile_2d_dynamic, 4, 4, array{a, b}, array{c, d})
LOOP(3d, 3, 3, array{a, b, c})
LOOP(3d_tile_1d, 4, 4, array{a, b, c}, array{d})
LOOP(3d_tile_1d_dynamic, 4, 4, array{a, b, c}, array{d})
LOOP(3d_tile_2d, 5, 5, array{a, b, c}, array{d, e})
LOOP(3d_tile_2d_dynamic, 5, 5, array{a, b, c}, array{d, e})
LOOP(4d, 4, 4, array{a, b, c, d})
LOOP(4d_tile_2d, 6, 6, array{a, b, c, d}, array{e, f})
LOOP(4d_tile_2d_dynamic, 6, 6, array{a, b, c, d}, array{e, f})
LOOP(5d, 5, 5, array{a, b, c, d, e})
LOOP(5d_tile_2d, 7, 7, array{a, b, c, d, e}, array{f, g})
LOOP(6d_tile_2d, 8, 8, array{a, b, c, d, e, f}, array{g, h})
