// XNNPACK's thread pool spins while it waits, which with more threads than cores costs many
// milliseconds a case. This plugin comes first in its own symbol scope, so it supplies the loops
// that XNNPACK's operators call, on plain threads. XNNPACK still chooses the partitions.
#pragma once

namespace quantcheck::kernels {

// How many threads a null pthreadpool_t stands for.
void set_pool_threads(int threads);

}  // namespace quantcheck::kernels
