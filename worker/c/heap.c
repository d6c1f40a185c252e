#include "heap.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "margin.h"
#include "watch.h"

enum { MOST_BLOCKS = 1 << 15, BUCKET_BITS = 13, LEAST_MARGIN = 32, MOST_MARGIN = 4096 };
enum { WIDEST_VECTOR = 64, NEW_FILL = 0x94, FREED_FILL = 0x6B };
enum { MOST_FILL_OF_BLOCK = 1 << 22, MOST_FILL_OF_RUN = 1 << 26 };

typedef struct Block {
  const unsigned char* data; /* NULL while it is spare. */
  size_t size;
  size_t margin;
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
static bool was_overrun;
static size_t overrun_size;
static size_t overrun_offset;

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
  const unsigned char* stray = find_unfilled(block->data + block->size, block->margin, margin_fill);
  if (stray == NULL) return true;
  if (was_overrun) return false;
  was_overrun = true;
  overrun_size = block->size;
  overrun_offset = (size_t)(stray - block->data);
  return false;
}

void heap_begin_watch(enum wire_placement placement) {
  static const unsigned char fills[WIRE_PLACEMENTS] = WIRE_MARGIN_FILLS;
  static bool is_ready_for_forks;
  if (!is_ready_for_forks) pthread_atfork(lock_records, unlock_records, unlock_records);
  is_ready_for_forks = true;
  lock_records();
  margin_fill = fills[placement];
  watched_placement = placement;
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

size_t heap_margin_for(size_t size) {
  if (!is_watching || size > INT32_MAX - MOST_MARGIN) return 0;
  /* The rows of a large block are long, and a stray store may land well into the next one. */
  return size / 8 < LEAST_MARGIN ? LEAST_MARGIN : size / 8 > MOST_MARGIN ? MOST_MARGIN : size / 8;
}

size_t heap_alignment(void) { return watched_placement == WIRE_AT_START ? WIDEST_VECTOR : 0; }

void heap_scramble(void* block, size_t size, bool is_freed) {
  if (size > MOST_FILL_OF_BLOCK) size = MOST_FILL_OF_BLOCK;
  if (block != NULL && atomic_fetch_add(&filled, size) + size <= MOST_FILL_OF_RUN)
    memset(block, is_freed ? FREED_FILL : NEW_FILL, size);
}

static Block* take_spare(void) {
  Block* spare = spare_blocks;
  if (spare != NULL) spare_blocks = spare->next;
  return spare != NULL || blocks_used == MOST_BLOCKS ? spare : &blocks[blocks_used++];
}

void* heap_add(void* block, size_t size, size_t margin) {
  if (block == NULL || margin == 0) return block;
  lock_records();
  Block* record = is_watching ? take_spare() : NULL;
  if (record != NULL) {
    memset((unsigned char*)block + size, margin_fill, margin);
    *record = (Block){block, size, margin, *bucket_of(block)};
    *bucket_of(block) = record;
    watch_offer(WIRE_HEAP_BLOCK, block, size, true);
  }
  unlock_records();
  return block;
}

bool heap_remove(const void* block, size_t* size) {
  if (!is_watching || block == NULL) return true;
  lock_records();
  Block** link = link_to(block);
  Block* record = *link;
  const bool may_be_freed = record == NULL || is_intact(record);
  if (record != NULL) {
    watch_forget(block);
    *size = record->size;
    *link = record->next;
    *record = (Block){.next = spare_blocks};
    spare_blocks = record;
  }
  unlock_records();
  return may_be_freed;
}

bool heap_find_size(const void* block, size_t* size) {
  lock_records();
  const Block* record = *link_to(block);
  if (record != NULL) *size = record->size;
  unlock_records();
  return record != NULL;
}
