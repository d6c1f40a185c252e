/* The buffers of system.h are memory mappings here. Each is kept from case to case, so that a check
 * costs no system call. A read-only buffer is mapped twice for the same reason: the worker fills it
 * through a writable view, and the kernel gets a read-only view. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "system.h"

enum {
  WIDE_GUARD = 1 << 22,
  /* Buffers after this many get guards of only one granule, to spare the address space. */
  WIDELY_GUARDED = 64,
  /* A granule is a multiple of every page size and alignment. */
  GRANULE = 1 << 16,
  CACHE_LINE = 64,
  LEAST_SWEEP = 1 << 27,
  LARGEST_SWEEP = 1 << 29
};

typedef struct {
  Region regions[3 * MOST_TENSORS];
  size_t used;
} Pool;

/* Returns false if the system provides no file in memory, as under `ulimit -f`. */
static bool map_read_only(Region* region) {
  const int file = memfd_create("buffer", MFD_CLOEXEC);
  const bool has_file = file >= 0 && ftruncate(file, (off_t)region->capacity) == 0;
  if (has_file) {
    region->writable = mmap(NULL, region->capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (region->writable == MAP_FAILED || mmap(region->start, region->capacity, PROT_READ,
                                               MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
      worker_fail("no memory for a guarded buffer");
  }
  if (file >= 0) close(file);
  return has_file;
}

static void remap(Region* region, size_t size, size_t guard, bool is_read_only) {
  if (region->writable != region->start) munmap(region->writable, region->capacity);
  if (region->start != NULL) munmap(region->start - guard, region->capacity + 2 * guard);
  const size_t capacity = round_up(size + 1, GRANULE);
  unsigned char* mapping =
      mmap(NULL, capacity + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) worker_fail("no memory for a guarded buffer");
  /* A buffer is blamed only for the inner half of its guards. The outer half is nearer to whatever
   * lies beyond, such as a large heap block. */
  *region = (Region){mapping + guard, capacity, guard / 2, mapping + guard};
  if (is_read_only && map_read_only(region)) return;
  if (mprotect(region->start, capacity, PROT_READ | PROT_WRITE) != 0)
    worker_fail("no memory for a guarded buffer");
}

Region system_reserve_buffer(size_t index, size_t size, size_t alignment, bool is_read_only) {
  static Pool writable;
  static Pool read_only;
  (void)alignment;
  if (index == 0) writable.used = read_only.used = 0;
  Pool* pool = is_read_only ? &read_only : &writable;
  const size_t guard = pool->used < WIDELY_GUARDED ? WIDE_GUARD : GRANULE;
  Region* region = &pool->regions[pool->used++];
  if (size > region->capacity) remap(region, size, guard, is_read_only);
  return *region;
}

/* This changes only the pages of the data, since an earlier large case may have left thousands more
 * in the region. */
void system_set_open(void* data, size_t size, bool is_open) {
  const size_t lead = (uintptr_t)data % (size_t)getpagesize();
  mprotect((char*)data - lead, lead + size, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

struct wire_room system_room(void) { return (struct wire_room){0}; }

/* Reads four times as much memory as the last cache holds. Twice as much is not enough, since
 * caches keep lines that were used often. */
void system_empty_caches(void) {
  static unsigned char* sweep;
  static size_t size = LEAST_SWEEP;
  if (sweep == NULL) {
#ifdef _SC_LEVEL3_CACHE_SIZE
    const long cache = sysconf(_SC_LEVEL3_CACHE_SIZE);
    if (cache > LEAST_SWEEP / 4) size = at_most(4 * (size_t)cache, LARGEST_SWEEP);
#endif
    sweep = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sweep == MAP_FAILED) worker_fail("no memory to empty the caches with");
    /* The sweep has to be written once, since Linux backs all unwritten pages with one page. */
    memset(sweep, 1, size);
  }
  for (size_t at = 0; at < size; at += CACHE_LINE) (void)((volatile unsigned char*)sweep)[at];
}
