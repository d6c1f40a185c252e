/* The functions that the shared part of a worker needs from the system below it.
 *
 * The source files in this folder are shared. linux/ and cortex_m/ each implement this header, and
 * also heap.h, origins.h, overlap.h, printed.h, stack.h, survival.h, trace.h and watch.h. An
 * installation has the files of linux/ in this same folder. */
#pragma once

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

/* Ends the process because the worker itself has failed. That is never a finding. */
_Noreturn void worker_fail(const char* what);

/* system_read() blocks until it has some bytes. It may return up to `most`, but never waits for
 * more than `least`. Both functions return 0 once the other end has gone. */
size_t system_read(int channel, void* bytes, size_t least, size_t most);
size_t system_write(int channel, const void* bytes, size_t size);

/* A Region is memory outside the kernel's heap. */
typedef struct {
  unsigned char* start;
  size_t capacity;
  /* An access up to this far outside the region is blamed on the region. */
  size_t reach;
  /* The worker fills a buffer through this address. It differs from `start` if the region is
   * read-only. */
  unsigned char* writable;
} Region;

static inline bool is_within_reach(const Region* region, const void* address) {
  return (uintptr_t)address - ((uintptr_t)region->start - region->reach) <
         region->capacity + 2 * region->reach;
}

static inline size_t at_most(size_t value, size_t limit) { return value < limit ? value : limit; }
static inline size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

/* Grows the region to at least `size` bytes, and keeps its contents. */
void system_grow_message(Region* region, size_t size);
/* Returns a region between two guards for buffer number `index` of a run. Both ends of the region
 * are aligned. A system that cannot make it read-only leaves it writable. */
Region system_reserve_buffer(size_t index, size_t size, size_t alignment, bool is_read_only);
void system_set_open(void* data, size_t size, bool is_open);
struct wire_room system_room(void);

/* Returns NULL on success, and otherwise the reason why the plugin cannot be used. */
const char* system_load_plugin(void);

int64_t system_now_ns(void);
/* Announces that the kernel's code is about to run. The system stops the kernel at the deadline. */
void system_begin_step(int64_t deadline_ms);
void system_allow_for(size_t problem_bytes);
int64_t system_peak_megabytes(void);
void system_empty_caches(void);
/* This is called after the kernel has failed. If the system is out of memory or threads, it notes
 * that in the stop. */
void system_look_for_shortage(void);
