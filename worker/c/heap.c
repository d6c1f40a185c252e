#include "heap.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "margin.h"
#include "slots.h"
#include "watch.h"

enum { MOST_BLOCKS = 1 << 15, BUCKET_BITS = 13, LEAST_MARGIN = 32, MOST_MARGIN = 4096 };
enum { WIDEST_VECTOR = 64, NEW_FILL = 0x94, FREED_FILL = 0x6B };
enum { MOST_FILL_OF_BLOCK = 1 << 22, MOST_FILL_OF_RUN = 1 << 26 };
/* A framework keeps far more from its first call, which must leave guards for the next. */
enum { MOST_GUARDED_AT_ONCE = 1024, SMALLEST_PAGE = 4096 };
enum { ROOM_FOR_WRITES = 1 << 14 };

typedef struct Block {
  const unsigned char* data; /* NULL while it is spare. */
  size_t size;
  size_t before; /* Its margins. */
  size_t after;
  struct Block* next;
} Block;

/* The records lie outside the heap, where an overrun cannot reach them. */
static Block blocks[MOST_BLOCKS];
static size_t blocks_used;
static Block* spare_blocks;
static Block* buckets[1 << BUCKET_BITS];
static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_watching;
static enum wire_placement watched_placement;
static atomic_size_t filled;
static unsigned char margin_fill;
static bool may_be_overrun;
static bool was_overrun;
static size_t overrun_size;
static ptrdiff_t overrun_offset;
static size_t slack_before;
static size_t slack_after;
static size_t guards_left;

static void lock_records(void) { pthread_mutex_lock(&records_lock); }
static void unlock_records(void) { pthread_mutex_unlock(&records_lock); }

static Block** bucket_of(const void* data) {
  return &buckets[(uint64_t)(uintptr_t)data * UINT64_C(0x9E3779B97F4A7C15) >> (64 - BUCKET_BITS)];
}

static Block** link_to(const void* data) {
  Block** link = bucket_of(data);
  while (*link != NULL && (*link)->data != data) link = &(*link)->next;
  return link;
}

/* Notes the first overrun. */
static bool is_intact(const Block* block) {
  if (may_be_overrun) return true;
  const unsigned char* stray = find_unfilled(block->data + block->size, block->after, margin_fill);
  if (stray == NULL) stray = find_unfilled(block->data - block->before, block->before, margin_fill);
  if (stray == NULL) return true;
  if (was_overrun) return false;
  was_overrun = true;
  overrun_size = block->size;
  overrun_offset = stray - block->data;
  return false;
}

void heap_begin_watch(enum wire_placement placement, const struct wire_run* run) {
  static const unsigned char fills[WIRE_PLACEMENTS] = WIRE_MARGIN_FILLS;
  static bool is_ready_for_forks;
  if (!is_ready_for_forks) pthread_atfork(lock_records, unlock_records, unlock_records);
  is_ready_for_forks = true;
  lock_records();
  margin_fill = fills[placement];
  watched_placement = placement;
  may_be_overrun = (run->unguarded & WIRE_MAY_WRITE_PAST(WIRE_HEAP_BLOCK)) != 0;
  const size_t room = may_be_overrun ? ROOM_FOR_WRITES : 0;
  slack_before = (size_t)run->slack.before[WIRE_HEAP_BLOCK] + room;
  slack_after = (size_t)run->slack.after[WIRE_HEAP_BLOCK] + room;
  /* A write that is allowed needs a slot of its own, or it would damage the next block. */
  const bool has_slots =
      may_be_overrun ||
      (placement != WIRE_MISALIGNED && (run->unguarded & WIRE_MAY_READ_PAST(WIRE_HEAP_BLOCK)) == 0);
  guards_left = has_slots ? MOST_GUARDED_AT_ONCE : 0;
  filled = 0;
  is_watching = true;
  unlock_records();
}

void heap_end_watch(void) {
  lock_records();
  is_watching = false;
  was_overrun = false;
  while (blocks_used > 0) *bucket_of(blocks[--blocks_used].data) = NULL;
  spare_blocks = NULL;
  unlock_records();
}

static bool report_and_unlock(struct wire_stop* stop) {
  for (size_t i = 0; i < blocks_used && !was_overrun; ++i) {
    if (blocks[i].data != NULL) is_intact(&blocks[i]);
  }
  const bool is_found = was_overrun;
  if (is_found) {
    stop->reason = WIRE_STRAY_ACCESS;
    stop->code = (int32_t)overrun_offset;
    stop->buffer = WIRE_HEAP_BLOCK;
    stop->buffer_size = (int32_t)overrun_size;
    stop->access = WIRE_WRITE;
  }
  unlock_records();
  return is_found;
}

bool heap_find_overrun(struct wire_stop* stop) {
  lock_records();
  return report_and_unlock(stop);
}

bool heap_find_overrun_at_once(struct wire_stop* stop) {
  return pthread_mutex_trylock(&records_lock) == 0 && report_and_unlock(stop);
}

bool heap_is_worn(void) { return slots_have_run_out(); }

bool heap_find_owner(const void* address, struct wire_stop* stop) {
  const Slot* slot = slots_find_nearest(address);
  if (slot == NULL) return false;
  stop->reason = WIRE_STRAY_ACCESS;
  stop->code = (int32_t)((const unsigned char*)address - slot->block);
  stop->buffer = WIRE_HEAP_BLOCK;
  stop->buffer_size = (int32_t)slot->size;
  return true;
}

size_t heap_margin_for(size_t size) {
  if (!is_watching || size > INT32_MAX - MOST_MARGIN - slack_after) return 0;
  /* The rows of a large block are long, and a stray store may land well into the next one. */
  return slack_after + (size / 8 < LEAST_MARGIN ? LEAST_MARGIN : at_most(size / 8, MOST_MARGIN));
}

size_t heap_alignment(void) { return watched_placement == WIRE_AT_START ? WIDEST_VECTOR : 0; }

void heap_scramble(void* block, size_t size, bool is_freed) {
  if (size > MOST_FILL_OF_BLOCK) size = MOST_FILL_OF_BLOCK;
  if (block != NULL && size > 0 && atomic_fetch_add(&filled, size) + size <= MOST_FILL_OF_RUN)
    memset(block, is_freed ? FREED_FILL : NEW_FILL, size);
}

static Block* take_spare(void) {
  Block* spare = spare_blocks;
  if (spare != NULL) spare_blocks = spare->next;
  return spare != NULL || blocks_used == MOST_BLOCKS ? spare : &blocks[blocks_used++];
}

static void add_record(unsigned char* block, size_t size, size_t before, size_t after) {
  Block* record = is_watching ? take_spare() : NULL;
  if (record == NULL) return;
  fill_margin(block - before, before, margin_fill);
  fill_margin(block + size, after, margin_fill);
  *record = (Block){block, size, before, after, *bucket_of(block)};
  *bucket_of(block) = record;
  watch_offer(WIRE_HEAP_BLOCK, block, size, true);
}

void* heap_add(void* block, size_t size, size_t margin) {
  if (block == NULL || margin == 0) return block;
  lock_records();
  add_record(block, size, 0, margin);
  unlock_records();
  return block;
}

void* heap_take_guarded(size_t alignment, size_t size) {
  if (alignment > SMALLEST_PAGE || (alignment & (alignment - 1)) != 0) return NULL;
  const size_t margin = heap_margin_for(size);
  const size_t lead = round_up(slack_before, alignment > WIDEST_VECTOR ? alignment : WIDEST_VECTOR);
  lock_records();
  Slot* slot = is_watching && guards_left > 0 ? slots_take(lead + size + margin + alignment) : NULL;
  unsigned char* block = NULL;
  if (slot != NULL) {
    --guards_left;
    const size_t offset = watched_placement == WIRE_AT_START
                              ? lead
                              : (slot->capacity - size - slack_after) / alignment * alignment;
    block = slot->block = slot->start + offset;
    slot->size = size;
    heap_scramble(block, size, false);
    add_record(block, size, at_most(offset, lead + LEAST_MARGIN),
               at_most(slot->capacity - offset - size, margin + alignment));
  }
  unlock_records();
  return block;
}

bool heap_is_guarded(const void* block) { return slots_find(block) != NULL; }

void heap_free_guarded(void* block) {
  Slot* slot = slots_find(block);
  lock_records();
  const bool is_block = slot->block == block;
  if (is_block) slots_give_back(slot);
  unlock_records();
  if (is_block) return;
  fputs("free(): a block is freed twice, or the pointer is not its start\n", stderr);
  abort();
}

bool heap_remove(const void* block, size_t* size) {
  if (!is_watching || block == NULL) return true;
  lock_records();
  Block** link = link_to(block);
  Block* record = *link;
  const bool may_be_freed = record == NULL || is_intact(record);
  if (record != NULL) {
    watch_forget(block);
    guards_left += heap_is_guarded(block);
    *size = record->size;
    *link = record->next;
    *record = (Block){.next = spare_blocks};
    spare_blocks = record;
  }
  unlock_records();
  return may_be_freed;
}

bool heap_find_size(const void* block, size_t* size) {
  const Slot* slot = slots_find(block);
  lock_records();
  const Block* record = *link_to(block);
  if (slot != NULL || record != NULL) *size = slot != NULL ? slot->size : record->size;
  unlock_records();
  return slot != NULL || record != NULL;
}
