#include "buffers.h"

#include <string.h>

#include "margin.h"
#include "watch.h"

enum { MOST_BUFFERS = 3 * MOST_TENSORS };
enum { MARGIN = 256 }; /* Watched bytes on each side that has no guard. */

typedef struct {
  Region region;
  unsigned char* data;
  Rows rows;
  size_t size; /* With the gaps. */
  size_t before;
  size_t after;
  const unsigned char* contents;
  enum wire_buffer role;
  bool retired;
} Buffer;

static Buffer buffers[MOST_BUFFERS];
static size_t used;
static enum wire_placement current;
static struct wire_slack allowed;
static uint32_t unguarded_roles;
static const unsigned char fills[WIRE_PLACEMENTS] = WIRE_FILLS;
static const unsigned char margin_fills[WIRE_PLACEMENTS] = WIRE_MARGIN_FILLS;

static bool is_unguarded(enum wire_buffer role) {
  return (unguarded_roles & WIRE_MAY_READ_PAST(role)) != 0;
}

void buffers_reset(enum wire_placement placement) {
  used = 0;
  current = placement;
}

void buffers_allow(const struct wire_slack* slack, uint32_t unguarded) {
  allowed = *slack;
  unguarded_roles = unguarded;
}

/* The gaps are margins too, so an input's hold other junk in each placement. */
static void fill(const Buffer* buffer) {
  const Rows rows = buffer->rows;
  if (rows.stride > rows.size) memset(buffer->data, margin_fills[current], buffer->size);
  for (size_t row = 0; row < rows.count; ++row) {
    unsigned char* target = buffer->data + row * rows.stride;
    if (buffer->contents == NULL) {
      memset(target, fills[current], rows.size);
    } else {
      memcpy(target, buffer->contents + row * rows.size, rows.size);
    }
  }
}

void* buffers_place(enum wire_buffer role, const void* contents, Rows rows, size_t alignment) {
  if (used == MOST_BUFFERS) worker_fail("too many buffers");
  Buffer* buffer = &buffers[used++];
  const size_t size = (rows.count - 1) * rows.stride + rows.size;
  const size_t slack = (size_t)allowed.after[role];
  const size_t room = is_unguarded(role) ? UNGUARDED_ROOM : 0;
  /* An even multiple of the alignment, and then an odd one that differs from buffer to buffer. */
  const size_t lead = round_up((size_t)allowed.before[role] + room, 2 * alignment);
  const size_t misaligned =
      lead + (MARGIN / alignment + 1) / 2 * 2 * alignment + (2 * (used % 8) + 1) * alignment;
  system_reserve_buffer(&buffer->region, used - 1, misaligned + size + slack + room + MARGIN,
                        alignment);
  const size_t capacity = buffer->region.capacity;
  size_t offset = current == WIRE_MISALIGNED ? misaligned : lead;
  if (current == WIRE_AT_START && room == 0) offset = round_up(allowed.before[role], alignment);
  if (current == WIRE_AT_END && room == 0)
    offset = (capacity - size - slack) / alignment * alignment;
  buffer->data = buffer->region.start + offset;
  buffer->rows = rows;
  buffer->size = size;
  buffer->before = at_most(offset, (size_t)allowed.before[role] + MARGIN);
  buffer->after = at_most(capacity - offset - size, slack + alignment + MARGIN);
  buffer->contents = contents;
  buffer->role = role;
  buffer->retired = false;
  fill_margin(buffer->data - buffer->before, buffer->before, margin_fills[current]);
  fill_margin(buffer->data + size, buffer->after, margin_fills[current]);
  fill(buffer);
  watch_offer(role, buffer->data, size, contents == NULL);
  return buffer->data;
}

const Region* buffers_region_of(const void* data) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (buffer->data == data && !is_unguarded(buffer->role)) return &buffer->region;
  }
  return NULL;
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
    if (buffer->role == role) system_set_open(buffer->data, buffer->size, is_open);
  }
}

bool buffers_hold(enum wire_buffer role, const void* address) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (buffer->role == role &&
        (uintptr_t)address - (uintptr_t)buffer->region.start < buffer->region.capacity)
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

static bool find_damage_in_rows(const Buffer* buffer, struct wire_stop* stop) {
  const Rows rows = buffer->rows;
  for (size_t row = 0; row < rows.count; ++row) {
    const unsigned char* data = buffer->data + row * rows.stride;
    const size_t gap = row + 1 < rows.count ? rows.stride - rows.size : 0;
    const unsigned char* stray = find_unfilled(data + rows.size, gap, margin_fills[current]);
    if (stray != NULL) return report(buffer, WIRE_CHANGED_GAP, stray, stop);
    if (buffer->contents == NULL) continue;
    stray = find_changed(data, buffer->contents + row * rows.size, rows.size);
    if (stray != NULL) return report(buffer, WIRE_CHANGED_INPUT, stray, stop);
  }
  return false;
}

bool buffers_find_damage(struct wire_stop* stop) {
  const unsigned char margin = margin_fills[current];
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if ((unguarded_roles & WIRE_MAY_WRITE_PAST(buffer->role)) != 0) continue;
    const unsigned char* stray = find_unfilled(buffer->data + buffer->size, buffer->after, margin);
    if (stray == NULL) stray = find_unfilled(buffer->data - buffer->before, buffer->before, margin);
    if (stray == NULL && buffer->retired)
      stray = find_unfilled(buffer->data, buffer->size, fills[current]);
    if (stray != NULL) return report(buffer, WIRE_STRAY_ACCESS, stray, stop);
    if (!buffer->retired && find_damage_in_rows(buffer, stop)) return true;
  }
  return false;
}

bool buffers_find_owner(const void* address, struct wire_stop* stop) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (is_within_reach(&buffer->region, address))
      return report(buffer, WIRE_STRAY_ACCESS, address, stop);
  }
  return false;
}
