/* The buffers of system.h, as mappings. Each is kept from case to case, so that a check costs no
 * system call. */
#include <sys/mman.h>
#include <unistd.h>

#include "system.h"

enum {
  WIDE_GUARD = 1 << 22,
  WIDELY_GUARDED = 64, /* Further buffers get one granule, to spare the address space. */
  GRANULE = 1 << 16    /* A multiple of every page size and alignment. */
};

void system_reserve_buffer(Region* region, size_t index, size_t size, size_t alignment) {
  (void)alignment;
  if (size <= region->capacity) return;
  const size_t guard = index < WIDELY_GUARDED ? WIDE_GUARD : GRANULE;
  if (region->start != NULL) munmap(region->start - guard, region->capacity + 2 * guard);
  const size_t capacity = round_up(size + 1, GRANULE);
  unsigned char* mapping =
      mmap(NULL, capacity + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED || mprotect(mapping + guard, capacity, PROT_READ | PROT_WRITE) != 0)
    worker_fail("no memory for a guarded buffer");
  /* The outer half of a guard is nearer to whatever lies beyond it, such as a large heap block. */
  *region = (Region){mapping + guard, capacity, guard / 2};
}

/* Not the whole region: a large case may have left thousands of pages in it. */
void system_set_open(void* data, size_t size, bool is_open) {
  const size_t lead = (uintptr_t)data % (size_t)getpagesize();
  mprotect((char*)data - lead, lead + size, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

struct wire_room system_room(void) { return (struct wire_room){0}; }
