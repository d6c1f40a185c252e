#include "buffers.h"

#include <string.h>

#include "margin.h"
#include "watch.h"

enum { MOST_BUFFERS = 3 * MOST_TENSORS, SHORTEST_CACHE_LINE = 32 };
/* This many bytes are watched on each side of a buffer that has no guard. */
enum { MARGIN = 256 };

typedef struct {
  Region region;
  unsigned char* data;
  Rows rows;
  size_t size; /* The size includes the gaps between rows. */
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
static bool are_inputs_protected;
static const unsigned char fills[WIRE_PLACEMENTS] = WIRE_FILLS;
static const unsigned char margin_fills[WIRE_PLACEMENTS] = WIRE_MARGIN_FILLS;

static bool is_unguarded(enum wire_buffer role) {
  return (unguarded_roles & WIRE_MAY_READ_PAST(role)) != 0;
}

void buffers_reset(enum wire_placement placement) {
  used = 0;
  current = placement;
}

void buffers_allow(const struct wire_slack* slack, uint32_t unguarded, bool protects_inputs) {
  allowed = *slack;
  unguarded_roles = unguarded;
  are_inputs_protected = protects_inputs;
}

static bool is_read_only(const Buffer* buffer) {
  return buffer->region.writable != buffer->region.start;
}

/* The gaps between rows are filled like margins, so an input's gaps hold different junk in each
 * placement. */
static void fill(const Buffer* buffer) {
  const Rows rows = buffer->rows;
  unsigned char* data = buffer->region.writable + (buffer->data - buffer->region.start);
  fill_margin(data - buffer->before, buffer->before, margin_fills[current]);
  fill_margin(data + buffer->size, buffer->after, margin_fills[current]);
  if (rows.stride > rows.size) memset(data, margin_fills[current], buffer->size);
  for (size_t row = 0; row < rows.count; ++row) {
    unsigned char* target = data + row * rows.stride;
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
  /* `lead` is an even multiple of the alignment. `misaligned` is an odd multiple, which differs
   * from buffer to buffer. */
  const size_t lead = round_up((size_t)allowed.before[role] + room, 2 * alignment);
  const size_t misaligned =
      lead + (MARGIN / alignment + 1) / 2 * 2 * alignment + (2 * (used % 8) + 1) * alignment;
  const bool may_be_written =
      role == WIRE_RESULT || (unguarded_roles & WIRE_MAY_WRITE_PAST(role)) != 0;
  buffer->region = system_reserve_buffer(used - 1, misaligned + size + slack + room + MARGIN,
                                         alignment, are_inputs_protected && !may_be_written);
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
  fill(buffer);
  if (!is_read_only(buffer)) watch_offer(role, buffer->data, size, contents == NULL);
  return buffer->data;
}

const Region* buffers_region_of(const void* data) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (buffer->data == data && !is_unguarded(buffer->role)) return &buffer->region;
  }
  return NULL;
}

void buffers_set_retired(const void* output, bool is_retired) {
  for (Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (buffer->data != output || buffer->retired == is_retired) continue;
    buffer->retired = is_retired;
    if (is_retired) {
      memset(buffer->data, fills[current], buffer->size);
      watch_offer(buffer->role, buffer->data, buffer->size, false);
    } else {
      watch_forget(buffer->data);
      fill(buffer);
    }
  }
}

void buffers_warm(enum wire_buffer role) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    for (size_t at = 0; buffer->role == role && at < buffer->size; at += SHORTEST_CACHE_LINE)
      (void)((const volatile unsigned char*)buffer->data)[at];
  }
}

void buffers_set_open(enum wire_buffer role, bool is_open) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (buffer->role == role) system_set_open(buffer->data, buffer->size, is_open);
  }
}

static bool is_in_region(const Buffer* buffer, const void* address) {
  return (uintptr_t)address - (uintptr_t)buffer->region.start < buffer->region.capacity;
}

bool buffers_hold(enum wire_buffer role, const void* address) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (buffer->role == role && is_in_region(buffer, address)) return true;
  }
  return false;
}

static bool report(const Buffer* buffer, enum wire_reason reason, const unsigned char* address,
                   struct wire_stop* stop) {
  return note_bad_write(stop, reason, buffer->role, buffer->size, address - buffer->data);
}

static bool find_damage_in_rows(const Buffer* buffer, struct wire_stop* stop) {
  const Rows rows = buffer->rows;
  for (size_t row = 0; row < rows.count; ++row) {
    const unsigned char* data = buffer->data + row * rows.stride;
    const size_t gap = row + 1 < rows.count ? rows.stride - rows.size : 0;
    const unsigned char* changed = find_unfilled(data + rows.size, gap, margin_fills[current]);
    if (changed != NULL) return report(buffer, WIRE_CHANGED_GAP, changed, stop);
    if (buffer->contents == NULL) continue;
    changed = find_changed(data, buffer->contents + row * rows.size, rows.size);
    if (changed != NULL) return report(buffer, WIRE_CHANGED_INPUT, changed, stop);
  }
  return false;
}

bool buffers_find_damage(struct wire_stop* stop) {
  const unsigned char margin = margin_fills[current];
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (is_read_only(buffer) || (unguarded_roles & WIRE_MAY_WRITE_PAST(buffer->role)) != 0)
      continue;
    const unsigned char* changed =
        find_in_margins(buffer->data, buffer->size, buffer->before, buffer->after, margin);
    if (changed == NULL && buffer->retired)
      changed = find_unfilled(buffer->data, buffer->size, fills[current]);
    if (changed != NULL) return report(buffer, WIRE_OUT_OF_BOUNDS, changed, stop);
    if (!buffer->retired && find_damage_in_rows(buffer, stop)) return true;
  }
  return false;
}

bool buffers_find_owner(const void* address, enum wire_access access, struct wire_stop* stop) {
  for (const Buffer* buffer = buffers; buffer < buffers + used; ++buffer) {
    if (!is_within_reach(&buffer->region, address)) continue;
    const size_t offset = (uintptr_t)address - (uintptr_t)buffer->data;
    enum wire_reason reason = WIRE_OUT_OF_BOUNDS;
    if (is_read_only(buffer) && offset < buffer->size)
      reason =
          offset % buffer->rows.stride < buffer->rows.size ? WIRE_CHANGED_INPUT : WIRE_CHANGED_GAP;
    report(buffer, reason, address, stop);
    /* Only a write faults in a read-only region. */
    stop->access = is_read_only(buffer) && is_in_region(buffer, address) ? WIRE_WRITE : access;
    return true;
  }
  return false;
}
