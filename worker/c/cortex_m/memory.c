/* The regions of system.h. The request, the reply and the buffers get a sixth of the memory each,
 * which is what quantcheck is told that a case may take. The kernel's heap gets the other half. */
#include "core.h"

/* A buffer's two guards, what rounding adds, its margins, and its share of a message. */
enum { BYTES_PER_BUFFER = 3 * QC_GUARD_BYTES + 2 * UNGUARDED_ROOM + 768 };
/* Of a message, what belongs to no buffer: texts, and what the kernel printed. */
enum { BYTES_PER_MESSAGE = 6144 };

static unsigned char* start;
static size_t share;
static size_t messages;
static size_t buffer_bytes;

void memory_start(Region memory) {
  start = memory.start;
  share = memory.capacity / 6 / QC_GUARD_BYTES * QC_GUARD_BYTES;
  heap_start((Region){start + 3 * share, memory.capacity - 3 * share, 0});
}

struct wire_room system_room(void) {
  return (struct wire_room){(int32_t)(share - BYTES_PER_MESSAGE), MOST_TENSORS, BYTES_PER_BUFFER};
}

void system_grow_message(Region* region, size_t size) {
  if (size > share) worker_fail("a message is larger than the memory for it");
  *region = (Region){start + messages++ * share, share, 0};
}

void system_reserve_buffer(Region* region, size_t index, size_t size, size_t alignment) {
  if (index == 0) {
    guards_open();
    buffer_bytes = 0;
  }
  const size_t step = alignment > QC_GUARD_BYTES ? alignment : QC_GUARD_BYTES;
  const uintptr_t first = (uintptr_t)start + 2 * share;
  const uintptr_t address = round_up(first + buffer_bytes + QC_GUARD_BYTES, step);
  *region = (Region){(unsigned char*)address, round_up(size, step), QC_GUARD_BYTES};
  buffer_bytes = address + region->capacity + QC_GUARD_BYTES - first;
  if (buffer_bytes > share) worker_fail("no memory for a guarded buffer");
}
