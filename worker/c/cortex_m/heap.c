/* Replaces newlib's allocator with one that places each block like a tensor: see ../heap.h. */
#include "../heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "../margin.h"
#include "core.h"

enum { MOST_BLOCKS = 64, MALLOC_ALIGNMENT = 8, MARGIN = 32, ABORTED = 6 };
enum { BEYOND_ANY_BOARD = 1 << 28 };

typedef struct {
  Region region;
  unsigned char* data;
  size_t size;
  size_t before; /* `before` and `after` are the sizes of the margins. */
  size_t after;
  bool is_watched;
  /* A freed block is kept until the watch ends or its room is needed. */
  bool is_freed;
} Block;

static Region memory;
static Block blocks[MOST_BLOCKS]; /* The blocks are sorted by address. */
static size_t count;
static bool is_watching;
static bool has_guards;
static bool has_filled;
static struct wire_run watched_run;
static enum wire_placement placement;
static size_t slack_before;
static size_t slack_after;
static const unsigned char fills[WIRE_PLACEMENTS] = WIRE_MARGIN_FILLS;

void heap_start(Region given) { memory = given; }

void heap_begin_watch(enum wire_placement where, const struct wire_run* run) {
  is_watching = true;
  has_filled = false;
  has_guards = (run->unguarded & WIRE_MAY_READ_PAST(WIRE_HEAP_BLOCK)) == 0;
  placement = where;
  watched_run = *run;
  slack_before = (size_t)run->slack.before[WIRE_HEAP_BLOCK];
  slack_after = (size_t)run->slack.after[WIRE_HEAP_BLOCK];
}

static void remove_freed_blocks(void) {
  size_t kept = 0;
  for (size_t i = 0; i < count; ++i) {
    if (!blocks[i].is_freed) blocks[kept++] = blocks[i];
  }
  count = kept;
}

void heap_end_watch(void) {
  is_watching = false;
  remove_freed_blocks();
  for (size_t i = 0; i < count; ++i) blocks[i].is_watched = false;
}

int64_t heap_live_bytes(void) {
  int64_t bytes = 0;
  for (size_t i = 0; i < count; ++i) bytes += blocks[i].size;
  return bytes;
}

bool heap_has_filled(void) { return has_filled; }

bool heap_is_worn(void) { return count > MOST_BLOCKS / 2; }

const Region* heap_region(size_t index) {
  for (size_t i = 0; i < count && has_guards; ++i) {
    if (blocks[i].is_watched && !blocks[i].is_freed && index-- == 0) return &blocks[i].region;
  }
  return NULL;
}

static bool report(const Block* block, const unsigned char* address, struct wire_stop* stop) {
  return note_bad_write(stop, block->is_freed ? WIRE_USED_AFTER_FREE : WIRE_OUT_OF_BOUNDS,
                        WIRE_HEAP_BLOCK, block->size, address - block->data);
}

static bool find_damage(const Block* block, struct wire_stop* stop) {
  if (!block->is_watched) return false;
  const unsigned char* changed =
      block->is_freed ? find_unfilled(block->data, block->size,
                                      fill_of_freed_block(placement, watched_run.options))
                      : find_in_margins(block->data, block->size, block->before, block->after,
                                        fills[placement]);
  return changed != NULL && report(block, changed, stop);
}

bool heap_find_damage(struct wire_stop* stop) {
  for (size_t i = 0; i < count; ++i) {
    if (find_damage(&blocks[i], stop)) return true;
  }
  return false;
}

bool heap_find_guarded(const void* address, struct wire_stop* stop) {
  for (size_t i = 0; i < count; ++i) {
    if (is_within_reach(&blocks[i].region, address)) return report(&blocks[i], address, stop);
  }
  return false;
}

/* Adds a block in the first gap that can hold its region and its guards. Returns NULL if there is
 * none. */
static Block* insert(size_t capacity, size_t step) {
  uintptr_t end = (uintptr_t)memory.start;
  for (Block* next = blocks; count < MOST_BLOCKS && next <= blocks + count; ++next) {
    const uintptr_t start = round_up(end + QC_GUARD_BYTES, step);
    const unsigned char* limit = next == blocks + count ? memory.start + memory.capacity
                                                        : next->region.start - QC_GUARD_BYTES;
    if (start + capacity + QC_GUARD_BYTES <= (uintptr_t)limit) {
      memmove(next + 1, next, (size_t)(blocks + count++ - next) * sizeof *next);
      *next = (Block){.region = {(unsigned char*)start, capacity, QC_GUARD_BYTES}};
      return next;
    }
    end = (uintptr_t)next->region.start + next->region.capacity + QC_GUARD_BYTES;
  }
  return NULL;
}

void* _memalign_r(struct _reent* unused, size_t alignment, size_t size) {
  (void)unused;
  if (memory.start == NULL || size > BEYOND_ANY_BOARD) return NULL;
  if (alignment < MALLOC_ALIGNMENT) alignment = MALLOC_ALIGNMENT;
  const size_t step = alignment > QC_GUARD_BYTES ? alignment : QC_GUARD_BYTES;
  const size_t lead = round_up(slack_before, 2 * alignment);
  const size_t capacity = round_up(lead + alignment + size + slack_after + 2 * MARGIN, step);
  Block* block = insert(capacity, step);
  if (block == NULL) {
    if (heap_find_damage(&whereabouts)) abandon(whereabouts.reason, whereabouts.code, NULL, 0);
    remove_freed_blocks();
    block = insert(capacity, step);
  }
  /* The guards are what uses the memory up, so the case is refused and the kernel never sees a
   * failed allocation. */
  if (block == NULL) abandon(WIRE_REFUSED, 0, "the target's heap is too small for it", 0);
  size_t offset = placement == WIRE_AT_START ? lead : lead + alignment;
  if (placement == WIRE_AT_END) offset = (capacity - size - slack_after) / alignment * alignment;
  block->data = block->region.start + offset;
  block->size = size;
  block->before = at_most(offset, lead + MARGIN);
  block->after = at_most(capacity - offset - size, slack_after + alignment + MARGIN);
  block->is_watched = is_watching;
  has_filled = true;
  memset(block->data - block->before, fills[placement], block->before + size + block->after);
  if (is_watching) guards_close();
  if ((watched_run.options & WIRE_ZEROES_NEW_BLOCKS) != 0) return memset(block->data, 0, size);
  fill_new_block(block->data, size, placement);
  return block->data;
}

static Block* block_at(const void* data) {
  for (size_t i = 0; i < count; ++i) {
    if (blocks[i].data == data && !blocks[i].is_freed) return &blocks[i];
  }
  abandon(WIRE_SIGNALLED, ABORTED, "a free() of what is no block", 0);
}

void _free_r(struct _reent* unused, void* data) {
  (void)unused;
  if (data == NULL) return;
  Block* block = block_at(data);
  if (find_damage(block, &whereabouts)) abandon(WIRE_OUT_OF_BOUNDS, whereabouts.code, NULL, 0);
  const bool is_filled = (watched_run.options & WIRE_KEEPS_FREED_BLOCKS) == 0;
  if (is_filled) memset(data, fill_of_freed_block(placement, watched_run.options), block->size);
  block->is_freed = true;
  block->is_watched = is_filled && (watched_run.unguarded & WIRE_MAY_WRITE_FREED) == 0;
  if (is_watching) {
    guards_close();
  } else {
    remove_freed_blocks();
  }
}

void* _malloc_r(struct _reent* unused, size_t size) { return _memalign_r(unused, 1, size); }

void* _calloc_r(struct _reent* unused, size_t items, size_t each) {
  size_t size = 0;
  void* data = __builtin_mul_overflow(items, each, &size) ? NULL : _malloc_r(unused, size);
  return data == NULL ? NULL : memset(data, 0, size);
}

void* _realloc_r(struct _reent* unused, void* data, size_t size) {
  void* moved = _malloc_r(unused, size);
  if (moved == NULL || data == NULL) return moved;
  memcpy(moved, data, at_most(block_at(data)->size, size));
  _free_r(unused, data);
  return moved;
}

int posix_memalign(void** data, size_t alignment, size_t size) {
  *data = _memalign_r(NULL, alignment, size);
  return *data == NULL ? ENOMEM : 0;
}
