/* What the shared part of a worker needs of the system below it: Linux, or a bare Cortex-M.
 *
 * answer.c, buffers.c, message.c, plugin.c, problem.c, registers.c, runs.c, steps.c and timing.c
 * are shared. They also call heap.h, overlap.h, printed.h, stack.h, survival.h, trace.h and
 * watch.h, which each system has in its way. */
#ifndef QUANTCHECK_SYSTEM_H
#define QUANTCHECK_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>

#include "wire.h"

#ifdef __linux__
enum { MOST_CALLS = 1025, MOST_KERNELS = 4096, MOST_FRAMES = 80, MOST_SAMPLES = WIRE_MOST_SAMPLES };
enum { UNGUARDED_ROOM = 1 << 16 };
#else
enum { MOST_CALLS = 17, MOST_KERNELS = 64, MOST_FRAMES = 1, MOST_SAMPLES = 64 };
enum { UNGUARDED_ROOM = 128 };
#endif
enum { MOST_TENSORS = 2 * MOST_CALLS + 2 };

/* Ends the process over a fault of the worker's own, which is never a finding. */
_Noreturn void worker_fail(const char* what);

/* Blocks until it has some bytes, and asks for no more than `least` unless they are there. Both
 * give 0 once the other end has gone. */
size_t system_read(int channel, void* bytes, size_t least, size_t most);
size_t system_write(int channel, const void* bytes, size_t size);

/* Memory outside the kernel's heap. */
typedef struct {
  unsigned char* start;
  size_t capacity;
  size_t reach; /* A touch this far outside it is put down to it. */
  /* Where the worker writes a buffer's region. It differs from `start` if that is read-only. */
  unsigned char* writable;
} Region;

static inline bool is_within_reach(const Region* region, const void* address) {
  return (uintptr_t)address - ((uintptr_t)region->start - region->reach) <
         region->capacity + 2 * region->reach;
}

static inline size_t at_most(size_t value, size_t limit) { return value < limit ? value : limit; }
static inline size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

/* Keeps the contents. */
void system_grow_message(Region* region, size_t size);
/* For buffer number `index` of a run, between two guards. Both of its ends are aligned. A system
 * that cannot make it read-only leaves it writable. */
Region system_reserve_buffer(size_t index, size_t size, size_t alignment, bool is_read_only);
void system_set_open(void* data, size_t size, bool is_open);
struct wire_room system_room(void);

/* NULL, or else why the plugin cannot be used. */
const char* system_load_plugin(void);

int64_t system_now_ns(void);
/* The kernel's code is about to run. It is stopped at the deadline. */
void system_begin_step(int64_t deadline_ms);
void system_allow_for(size_t problem_bytes);
int64_t system_peak_megabytes(void);
void system_empty_caches(void);
/* The kernel has failed. This notes in its stop if the system is out of memory or threads. */
void system_look_for_shortage(void);

#endif
