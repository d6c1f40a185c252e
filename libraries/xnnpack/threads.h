// XNNPACK's thread pool spins while it waits, which with more threads than cores costs many
// milliseconds a case. This plugin comes first in its own symbol scope, so it supplies the loops
// that XNNPACK's operators call, on plain threads. XNNPACK still chooses the partitions.
#pragma once

#include <pthreadpool.h>

namespace quantcheck::kernels {

// XNNPACK gets this pool. The loops never look at it.
inline constexpr pthreadpool_t kPool = nullptr;  // NOLINT(misc-misplaced-const)

// Sets the number of threads that the pool stands for.
void set_pool_threads(int threads);

}  // namespace quantcheck::kernels
