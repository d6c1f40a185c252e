/* Divides the memory into the regions of system.h. The request, the reply and the buffers get one
 * share each, and quantcheck is told that a case may take one share. The kernel's heap gets three
 * shares. Whatever is left widens the guards of the first buffers, so that a far overrun is not
 * blamed on a neighbour. */
#include "core.h"

/* This covers a buffer's two guards, its rounding, its margins and its part of a message. */
enum { BYTES_PER_BUFFER = 3 * QC_GUARD_BYTES + 2 * UNGUARDED_ROOM + 768 };
/* This covers the parts of a message that belong to no buffer: texts, and what the kernel
 * printed. */
enum { BYTES_PER_MESSAGE = 6144 };
enum { LARGEST_SHARE = 1 << 20, WIDELY_GUARDED = 16 };

static unsigned char* start;
static size_t share;
static size_t messages;
static uintptr_t buffers_end;
static uintptr_t next_buffer;
static size_t wide_guard = QC_GUARD_BYTES;

void memory_start(Region memory) {
  start = memory.start;
  share = at_most(memory.capacity / 6, LARGEST_SHARE) / QC_GUARD_BYTES * QC_GUARD_BYTES;
  const size_t spare = memory.capacity - 6 * share;
  /* Each buffer takes two guards, and up to one more by rounding. The first buffer may also have to
   * be aligned. */
  while (2 * wide_guard * (3 * WIDELY_GUARDED + 1) <= spare) wide_guard *= 2;
  buffers_end = (uintptr_t)start + 3 * share + spare;
  heap_start((Region){.start = (unsigned char*)buffers_end, .capacity = 3 * share});
}

struct wire_room system_room(void) {
  return (struct wire_room){(int32_t)(share - BYTES_PER_MESSAGE), MOST_TENSORS, BYTES_PER_BUFFER};
}

void system_grow_message(Region* region, size_t size) {
  if (size > share) worker_fail("a message is larger than the memory for it");
  *region = (Region){.start = start + messages++ * share, .capacity = share};
}

/* The MPU's few regions all serve as guards, so no buffer is read-only. */
Region system_reserve_buffer(size_t index, size_t size, size_t alignment, bool is_read_only) {
  (void)is_read_only;
  if (index == 0) {
    guards_open();
    next_buffer = (uintptr_t)start + 2 * share;
  }
  const size_t guard = index < WIDELY_GUARDED ? wide_guard : QC_GUARD_BYTES;
  const size_t step = alignment > guard ? alignment : guard;
  const uintptr_t address = round_up(next_buffer + guard, step);
  next_buffer = address + round_up(size, step) + guard;
  if (next_buffer > buffers_end) worker_fail("no memory for a guarded buffer");
  return (Region){(unsigned char*)address, round_up(size, step), guard, (unsigned char*)address};
}
