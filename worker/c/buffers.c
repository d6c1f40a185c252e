#include "buffers.h"

#include <string.h>
#include <sys/mman.h>

#include "margin.h"
#include "message.h"
#include "watch.h"

enum {
  MAX_BUFFERS = 6200,
  WIDE_GUARD = 1 << 22,
  WIDELY_GUARDED = 64, /* Further buffers get one granule, to spare the address space. */
  GRANULE = 1 << 16,   /* A multiple of every page size. */
  MARGIN = 256         /* Watched bytes on each side that has no guard page. */
};

/* The mapping is kept from case to case, so that a check costs no system call. */
typedef struct {
  unsigned char* region;
  size_t capacity;
  unsigned char* data;
  size_t size;
  size_t before;
  size_t after;
  const unsigned char* contents;
  enum wire_buffer role;
  bool retired;
} Buffer;

static Buffer buffers[MAX_BUFFERS];
static size_t used;
static enum wire_placement current;
static uint32_t unguarded_roles;
static const unsigned char fills[WIRE_PLACEMENTS] = WIRE_FILLS;
static const unsigned char margin_fills[WIRE_PLACEMENTS] = WIRE_MARGIN_FILLS;

static size_t at_most(size_t value, size_t limit) { return value < limit ? value : limit; }

static size_t guard_of(const Buffer* buffer) {
  return buffer - buffers < WIDELY_GUARDED ? WIDE_GUARD : GRANULE;
}

static bool is_unguarded(enum wire_buffer role) { return (unguarded_roles >> role & 1) != 0; }

static void reserve(Buffer* buffer, size_t size) {
  if (size <= buffer->capacity) return;
  const size_t guard = guard_of(buffer);
  const size_t guards = 2 * guard;
  if (buffer->region != NULL) munmap(buffer->region - guard, buffer->capacity + guards);
  buffer->capacity = (size / GRANULE + 1) * GRANULE;
  unsigned char* mapping =
      mmap(NULL, buffer->capacity + guards, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED ||
      mprotect(mapping + guard, buffer->capacity, PROT_READ | PROT_WRITE) != 0) {
    worker_fail("no memory for a guarded buffer");
  }
  buffer->region = mapping + guard;
}

void buffers_reset(enum wire_placement placement) {
  used = 0;
  current = placement;
}

void buffers_leave_unguarded(uint32_t roles) { unguarded_roles = roles; }

void* buffers_place(enum wire_buffer role, const void* contents, size_t size, size_t alignment,
                    size_t slack) {
  if (used == MAX_BUFFERS) worker_fail("too many buffers");
  Buffer* buffer = &buffers[used++];
  /* An odd multiple of the alignment, and another one for each buffer. */
  const size_t misaligned =
      (MARGIN / alignment + 1) / 2 * 2 * alignment + (2 * (used % 8) + 1) * alignment;
  reserve(buffer, (is_unguarded(role) ? 2 * (size_t)GRANULE : misaligned) + size + slack + MARGIN);
  size_t offset = current == WIRE_MISALIGNED ? misaligned : 0;
  if (current == WIRE_AT_END) offset = (buffer->capacity - size - slack) / alignment * alignment;
  if (is_unguarded(role)) offset = GRANULE;
  buffer->data = buffer->region + offset;
  buffer->size = size;
  buffer->before = at_most(offset, MARGIN);
  buffer->after = at_most(buffer->capacity - offset - size, slack + alignment + MARGIN);
  buffer->contents = contents;
  buffer->role = role;
  buffer->retired = false;
  memset(buffer->data - buffer->before, margin_fills[current], buffer->before);
  memset(buffer->data + size, margin_fills[current], buffer->after);
  void* data = contents == NULL ? memset(buffer->data, fills[current], size)
                                : memcpy(buffer->data, contents, size);
  watch_offer(role, data, size, contents == NULL);
  return data;
}

void buffers_retire(const void* output) {
  for (Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (buffer->data != output) continue;
    memset(buffer->data, fills[current], buffer->size);
    buffer->retired = true;
    watch_offer(buffer->role, buffer->data, buffer->size, false);
  }
}

void buffers_set_open(enum wire_buffer role, bool is_open) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (buffer->role == role)
      mprotect(buffer->region, buffer->capacity, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

bool buffers_hold(enum wire_buffer role, const void* address) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (buffer->role == role && (uintptr_t)address - (uintptr_t)buffer->region < buffer->capacity)
      return true;
  }
  return false;
}

static bool report(const Buffer* buffer, enum wire_reason reason, const unsigned char* address,
                   struct wire_stop* stop) {
  stop->reason = reason;
  stop->code = (int32_t)(address - buffer->data);
  stop->buffer = buffer->role;
  stop->buffer_size = (int32_t)buffer->size;
  stop->access = WIRE_WRITE;
  return true;
}

bool buffers_find_damage(struct wire_stop* stop) {
  const unsigned char fill = margin_fills[current];
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (is_unguarded(buffer->role)) continue;
    const unsigned char* stray = find_unfilled(buffer->data + buffer->size, buffer->after, fill);
    if (stray == NULL) stray = find_unfilled(buffer->data - buffer->before, buffer->before, fill);
    if (stray == NULL && buffer->retired)
      stray = find_unfilled(buffer->data, buffer->size, fills[current]);
    if (stray != NULL) return report(buffer, WIRE_STRAY_ACCESS, stray, stop);
    if (buffer->contents == NULL || memcmp(buffer->data, buffer->contents, buffer->size) == 0)
      continue;
    size_t changed = 0;
    while (buffer->data[changed] == buffer->contents[changed]) ++changed;
    return report(buffer, WIRE_CHANGED_INPUT, buffer->data + changed, stop);
  }
  return false;
}

bool buffers_find_owner(const void* address, struct wire_stop* stop) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    /* The outer half of a guard is nearer to whatever lies beyond it, such as a large heap block.
     */
    const size_t reach = guard_of(buffer) / 2;
    if ((uintptr_t)address - ((uintptr_t)buffer->region - reach) < buffer->capacity + 2 * reach) {
      return report(buffer, WIRE_STRAY_ACCESS, address, stop);
    }
  }
  return false;
}
