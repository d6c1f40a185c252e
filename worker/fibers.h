// Tasks that take turns on one thread, so that their questions to a worker travel in one message.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace quantcheck {

// Calls `task(i)` for each i below `count`, several at a time. Whenever all those under way have
// yielded, it calls `between`. Returns the seconds of each task, with its share of `between`. After
// an exception no further task starts, and the first is rethrown once the others have ended.
std::vector<double> run_as_fibers(size_t count, const std::function<void(size_t)>& task,
                                  const std::function<void()>& between);

bool is_in_fiber();
// Returns after the next `between`. Not for a catch block, whose state belongs to the thread.
void yield_fiber();

}  // namespace quantcheck
