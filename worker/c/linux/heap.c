/* The guarded heap on Linux.
 *
 * THE MODEL
 *
 * Kernels keep scratch memory and packed weights on the heap, and can misuse a block in four ways:
 * they write outside it, read outside it, use it after free(), or read bytes that they never set.
 * Much of that code is assembly or JIT code, which no compiler can instrument. So this file does
 * not look at the kernel's accesses. It arranges memory so that each misuse either faults, changes
 * a byte that is checked later, or changes the kernel's result.
 *
 * A case runs once in each placement, and each such run is a watch, from heap_begin_watch() to
 * heap_end_watch(). allocator.c sends every block that the kernel allocates during a watch here. A
 * watched block lies in one of two places.
 *
 * A guarded block has a slot of pages to itself (slots.h), and is pushed against one of the slot's
 * two guard pages. An access across that guard faults at once.
 *
 *   WIRE_AT_END      | guard | ......... | margin | block | guard |
 *   WIRE_AT_START    | guard | block | margin | ......... | guard |
 *
 * Alignment and the kernel's declared slack may leave a few bytes between the block and its guard.
 * Those bytes are a margin too.
 *
 * An ordinary block comes from the next allocator, and has a margin only after its end. A block is
 * ordinary in WIRE_MISALIGNED, and also when it is too large for a slot or no guard is left.
 *
 * The remaining misuses are caught by fills, which differ from placement to placement:
 *
 *   - A margin holds one value. It is checked after a step and at free(), so a write to it shows as
 *     a changed byte.
 *   - A new block holds a pattern of NaNs or huge numbers, so a result that depends on unset bytes
 *     is wrong.
 *   - A freed block gets another fill, and waits in a quarantine before its memory is reused. A
 *     read of the block gives a wrong result, and a write shows as a changed byte.
 *
 * Each watched block has a record, which goes through these states:
 *
 *   spare --malloc--> live --free--> in quarantine --pushed out, or the watch ends--> spare
 *
 * INVARIANTS
 *
 *   - The records lie in static memory, so no overrun of a block can damage them.
 *   - `records_lock` protects the records, the quarantine and the slots. A signal handler never
 *     waits for the lock, and the unwinder, which may allocate, is never called under it.
 *   - A record that is not spare is in exactly one chain of `buckets`. It is also in the quarantine
 *     exactly when `is_freed` is set.
 *   - Only the first damage of a watch is reported, since it may be the cause of all that follows.
 *   - A block whose margin is damaged at free() never goes back to its allocator, whose own
 *     bookkeeping may have been overwritten too.
 *   - No record outlives its watch, so no case is blamed for an earlier one. A guarded block that
 *     the kernel still holds keeps its slot, and heap_free() recognises it by its address.
 *   - Running out of records, slots or fill only makes the checks weaker. It never makes an
 *     allocation fail. */
#include "heap.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "margin.h"
#include "origins.h"
#include "slots.h"
#include "watch.h"

enum { BUCKET_BITS = 13, LEAST_MARGIN = 32, MOST_MARGIN = 4096, WIDEST_VECTOR = 64 };
enum { MOST_FILL_OF_BLOCK = 1 << 22, MOST_FILL_OF_RUN = 1 << 26 };
/* A framework may keep thousands of blocks from its first call. This limit leaves guards for later
 * cases. */
enum { MOST_GUARDED_AT_ONCE = 1024, SMALLEST_PAGE = 4096 };
enum { ROOM_FOR_WRITES = 1 << 14 };
enum { MOST_IN_QUARANTINE = 128, QUARANTINE_BYTES = 1 << 23 };

typedef struct Block {
  unsigned char* data; /* This is NULL while the record is spare. */
  size_t size;
  size_t before; /* `before` and `after` are the sizes of the margins. */
  size_t after;
  bool is_freed;
  size_t freed_fill; /* This many bytes were filled when the block was freed. */
  struct Block* next;
} Block;

/* The records lie outside the heap, where an overrun cannot reach them. */
static Block blocks[MOST_BLOCKS];
static size_t blocks_used;
static Block* spare_blocks;
static Block* buckets[1 << BUCKET_BITS];
static pthread_mutex_t records_lock = PTHREAD_MUTEX_INITIALIZER;

/* The quarantine keeps freed blocks from reuse. The oldest block leaves it first. */
static struct {
  Block* ring[MOST_IN_QUARANTINE];
  size_t first;
  size_t count;
  size_t bytes;
  void (*ordinary_free)(void*);
} quarantine;

static atomic_bool is_watching;
static enum wire_placement watched_placement;
static struct wire_run watched_run;
static atomic_size_t filled;
static unsigned char margin_fill;
static unsigned char fill_when_freed;
static size_t slack_before;
static size_t slack_after;
static size_t guards_left;
static int64_t guarded_bytes;
static struct wire_stop first_damage; /* The reason is 0 until damage is found. */

static void lock_records(void) { pthread_mutex_lock(&records_lock); }
static void unlock_records(void) { pthread_mutex_unlock(&records_lock); }

static bool has_option(enum wire_option option) { return (watched_run.options & option) != 0; }
static bool allows(uint32_t access) { return (watched_run.unguarded & access) != 0; }

static Block** bucket_of(const void* data) {
  return &buckets[(uint64_t)(uintptr_t)data * UINT64_C(0x9E3779B97F4A7C15) >> (64 - BUCKET_BITS)];
}

static Block** link_to(const void* data) {
  Block** link = bucket_of(data);
  while (*link != NULL && (*link)->data != data) link = &(*link)->next;
  return link;
}

static const unsigned char* find_changed_byte(const Block* block) {
  /* An overrun that is allowed may land in any block, a freed one too. */
  if (allows(WIRE_MAY_WRITE_PAST(WIRE_HEAP_BLOCK))) return NULL;
  if (block->is_freed && allows(WIRE_MAY_WRITE_FREED)) return NULL;
  if (block->is_freed) return find_unfilled(block->data, block->freed_fill, fill_when_freed);
  return find_in_margins(block->data, block->size, block->before, block->after, margin_fill);
}

/* If the block is damaged and no earlier damage was noted, this also notes the damage. */
static bool is_intact(const Block* block) {
  const unsigned char* changed = find_changed_byte(block);
  if (changed != NULL && first_damage.reason == 0) {
    note_bad_write(&first_damage, block->is_freed ? WIRE_USED_AFTER_FREE : WIRE_OUT_OF_BOUNDS,
                   WIRE_HEAP_BLOCK, block->size, changed - block->data);
    origins_blame((size_t)(block - blocks));
  }
  return changed == NULL;
}

static void forget(Block* record) {
  watch_forget(record->data);
  *link_to(record->data) = record->next;
  *record = (Block){.next = spare_blocks};
  spare_blocks = record;
}

static void give_back(void* block) {
  Slot* slot = slots_find(block);
  if (slot != NULL) {
    guarded_bytes -= (int64_t)slot->size;
    slots_give_back(slot);
  } else {
    quarantine.ordinary_free(block);
  }
}

static void end_oldest_quarantine(void) {
  Block* record = quarantine.ring[quarantine.first];
  quarantine.first = (quarantine.first + 1) % MOST_IN_QUARANTINE;
  --quarantine.count;
  quarantine.bytes -= record->size;
  void* block = record->data;
  is_intact(record);
  forget(record);
  give_back(block);
}

void heap_begin_watch(enum wire_placement placement, const struct wire_run* run) {
  static const unsigned char fills[WIRE_PLACEMENTS] = WIRE_MARGIN_FILLS;
  static bool is_ready_for_forks;
  if (!is_ready_for_forks) pthread_atfork(lock_records, unlock_records, unlock_records);
  is_ready_for_forks = true;
  lock_records();
  margin_fill = fills[placement];
  watched_placement = placement;
  watched_run = *run;
  fill_when_freed = fill_of_freed_block(placement, run->options);
  const bool may_be_overrun = allows(WIRE_MAY_WRITE_PAST(WIRE_HEAP_BLOCK));
  const size_t room = may_be_overrun ? ROOM_FOR_WRITES : 0;
  slack_before = (size_t)run->slack.before[WIRE_HEAP_BLOCK] + room;
  slack_after = (size_t)run->slack.after[WIRE_HEAP_BLOCK] + room;
  /* A write that is allowed needs a slot of its own, or it would damage the next block. */
  const bool has_slots = may_be_overrun || (placement != WIRE_MISALIGNED &&
                                            !allows(WIRE_MAY_READ_PAST(WIRE_HEAP_BLOCK)));
  guards_left = has_slots ? MOST_GUARDED_AT_ONCE : 0;
  filled = 0;
  origins_begin(has_option(WIRE_NAMES_BLOCKS));
  is_watching = true;
  unlock_records();
}

void heap_end_watch(void) {
  lock_records();
  is_watching = false;
  /* The last step has checked these fills. */
  for (size_t i = 0; i < blocks_used; ++i) blocks[i].freed_fill = 0;
  while (quarantine.count > 0) end_oldest_quarantine();
  first_damage.reason = 0;
  /* If the kernel leaks, the largest block that it keeps is the one to name. */
  for (size_t largest = 0; blocks_used > 0;) {
    const Block* kept = &blocks[--blocks_used];
    if (kept->size > largest) origins_blame(blocks_used);
    if (kept->size > largest) largest = kept->size;
    *bucket_of(kept->data) = NULL;
  }
  spare_blocks = NULL;
  unlock_records();
}

static bool report_and_unlock(struct wire_stop* stop) {
  for (size_t i = 0; i < blocks_used && first_damage.reason == 0; ++i) {
    if (blocks[i].data != NULL) is_intact(&blocks[i]);
  }
  const bool is_found = first_damage.reason != 0;
  if (is_found)
    note_bad_write(stop, first_damage.reason, WIRE_HEAP_BLOCK, (size_t)first_damage.buffer_size,
                   first_damage.code);
  unlock_records();
  return is_found;
}

bool heap_find_damage(struct wire_stop* stop) {
  lock_records();
  return report_and_unlock(stop);
}

bool heap_find_damage_at_once(struct wire_stop* stop) {
  return pthread_mutex_trylock(&records_lock) == 0 && report_and_unlock(stop);
}

bool heap_has_filled(void) { return filled > 0; }

bool heap_is_worn(void) { return slots_have_run_out(); }

int64_t heap_live_bytes(void) {
  static size_t (*of_sanitizer)(void);
  static bool has_looked; /* The lookup is made once, since a failed one allocates. */
  if (!has_looked) {
    const void* symbol = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
    memcpy((void*)&of_sanitizer, (const void*)&symbol, sizeof symbol);
    has_looked = true;
  }
  if (of_sanitizer != NULL) return (int64_t)of_sanitizer();
#if !defined(__GLIBC__)
  return 0;
#else
#if __GLIBC_PREREQ(2, 33)
  const struct mallinfo2 ordinary = mallinfo2();
#else
  const struct mallinfo ordinary = mallinfo();
#endif
  return guarded_bytes + (int64_t)ordinary.uordblks + (int64_t)ordinary.hblkhd;
#endif
}

bool heap_find_owner(const void* address, enum wire_access access, struct wire_stop* stop) {
  const Slot* slot = slots_find_nearest(address);
  if (slot == NULL) return false;
  const Block* record = *link_to(slot->block);
  note_bad_write(stop, slot->is_freed ? WIRE_USED_AFTER_FREE : WIRE_OUT_OF_BOUNDS, WIRE_HEAP_BLOCK,
                 slot->size, (const unsigned char*)address - slot->block);
  stop->access = access;
  if (record != NULL) origins_blame((size_t)(record - blocks));
  return true;
}

size_t heap_margin_for(size_t size) {
  if (!is_watching || size > INT32_MAX - MOST_MARGIN - slack_after) return 0;
  /* A large block gets a wider margin. Its rows are long, so a store to the row past its end may
   * land far out. */
  return slack_after + (size / 8 < LEAST_MARGIN ? LEAST_MARGIN : at_most(size / 8, MOST_MARGIN));
}

size_t heap_alignment(void) { return watched_placement == WIRE_AT_START ? WIDEST_VECTOR : 0; }

/* Returns how many bytes of a block to fill, which is none once the run has used up its
 * allowance. */
static size_t take_fill(size_t size) {
  size = at_most(size, MOST_FILL_OF_BLOCK);
  return atomic_fetch_add(&filled, size) + size <= MOST_FILL_OF_RUN ? size : 0;
}

void heap_fill_new(void* block, size_t size) {
  if (block == NULL) return;
  if (has_option(WIRE_ZEROES_NEW_BLOCKS)) {
    memset(block, 0, take_fill(size));
  } else {
    fill_new_block(block, take_fill(size), watched_placement);
  }
}

static bool traps(enum wire_reason reason, size_t size) {
  return has_option(WIRE_TRAPS_DAMAGE) && watched_run.damage.reason == (int32_t)reason &&
         watched_run.damage.buffer == WIRE_HEAP_BLOCK &&
         (size_t)watched_run.damage.buffer_size == size;
}

static Block* take_spare(void) {
  Block* spare = spare_blocks;
  if (spare != NULL) spare_blocks = spare->next;
  return spare != NULL || blocks_used == MOST_BLOCKS ? spare : &blocks[blocks_used++];
}

static void add_record(unsigned char* block, size_t size, size_t before, size_t after,
                       const Origin* origin) {
  Block* record = is_watching ? take_spare() : NULL;
  if (record == NULL) return;
  fill_margin(block - before, before, margin_fill);
  fill_margin(block + size, after, margin_fill);
  *record = (Block){block, size, before, after, .next = *bucket_of(block)};
  *bucket_of(block) = record;
  origins_keep((size_t)(record - blocks), WIRE_ALLOCATED_AT, origin);
  if (watched_run.damage.reason == WIRE_OUT_OF_BOUNDS)
    watch_offer(WIRE_HEAP_BLOCK, block, size, true);
}

void* heap_add(void* block, size_t size, size_t margin) {
  if (block == NULL || margin == 0) return block;
  const Origin* origin = origins_here();
  lock_records();
  add_record(block, size, 0, margin, origin);
  unlock_records();
  return block;
}

void* heap_take_guarded(size_t alignment, size_t size) {
  if (alignment > SMALLEST_PAGE || (alignment & (alignment - 1)) != 0) return NULL;
  const size_t margin = heap_margin_for(size);
  size_t before = slack_before;
#ifdef QUANTCHECK_UBSAN
  /* Clang's UBSan reads the 8 bytes before each function that is called through a pointer, and a
   * JIT puts its code at the start of a page. */
  if (alignment == SMALLEST_PAGE) before += 8;
#endif
  const size_t lead = round_up(before, alignment > WIDEST_VECTOR ? alignment : WIDEST_VECTOR);
  const Origin* origin = origins_here();
  lock_records();
  Slot* slot = is_watching && guards_left > 0 ? slots_take(lead + size + margin + alignment) : NULL;
  unsigned char* block = NULL;
  if (slot != NULL) {
    --guards_left;
    /* To trap a short overrun, the block gives up its alignment and ends right at the guard. */
    const size_t step = traps(WIRE_OUT_OF_BOUNDS, size) ? 1 : alignment;
    const size_t offset = watched_placement == WIRE_AT_START
                              ? lead
                              : (slot->capacity - size - slack_after) / step * step;
    block = slot->block = slot->start + offset;
    slot->size = size;
    guarded_bytes += (int64_t)size;
    heap_fill_new(block, size);
    add_record(block, size, at_most(offset, lead + LEAST_MARGIN),
               at_most(slot->capacity - offset - size, margin + alignment), origin);
  }
  unlock_records();
  return block;
}

bool heap_is_guarded(const void* block) { return slots_find(block) != NULL; }

static void begin_quarantine(Block* record, Slot* slot, const Origin* origin) {
  while (quarantine.count == MOST_IN_QUARANTINE ||
         (quarantine.count > 0 && quarantine.bytes + record->size > QUARANTINE_BYTES))
    end_oldest_quarantine();
  quarantine.ring[(quarantine.first + quarantine.count++) % MOST_IN_QUARANTINE] = record;
  quarantine.bytes += record->size;
  record->is_freed = true;
  if (slot != NULL) slot->is_freed = true;
  origins_keep((size_t)(record - blocks), WIRE_FREED_AT, origin);
  watch_forget(record->data);
  if (slot != NULL && traps(WIRE_USED_AFTER_FREE, record->size)) {
    slots_make_read_only(slot);
  } else if (!has_option(WIRE_KEEPS_FREED_BLOCKS)) {
    record->freed_fill = take_fill(record->size);
    fill_margin(record->data, record->freed_fill, fill_when_freed);
  }
}

/* Takes the lock, and returns the block's record, or NULL if the block is not watched. Aborts on a
 * double free. */
static Block* lock_live_block(const void* block, const Slot* slot) {
  lock_records();
  Block* record = *link_to(block);
  if ((slot == NULL || slot->block == block) && (record == NULL || !record->is_freed))
    return record;
  unlock_records();
  fputs("free(): a block is freed twice, or the pointer is not its start\n", stderr);
  abort();
}

void heap_free(void* block, void (*ordinary_free)(void*)) {
  Slot* slot = slots_find(block);
  if (block == NULL || (slot == NULL && !is_watching)) {
    ordinary_free(block);
    return;
  }
  const Origin* origin = origins_here();
  Block* record = lock_live_block(block, slot);
  quarantine.ordinary_free = ordinary_free;
  if (record != NULL && slot != NULL) ++guards_left;
  if (record == NULL) {
    give_back(block);
  } else if (!is_intact(record)) {
    /* The block is never given back. Its neighbour may be damaged too, so the allocator must not
     * look at it. */
    forget(record);
  } else if (record->size > QUARANTINE_BYTES) {
    forget(record);
    give_back(block);
  } else {
    begin_quarantine(record, slot, origin);
  }
  unlock_records();
}

size_t heap_remove(const void* block) {
  if (!is_watching || block == NULL) return 0;
  Block* record = lock_live_block(block, NULL);
  const size_t size = record != NULL ? record->size : 0;
  if (record != NULL) {
    is_intact(record);
    forget(record);
  }
  unlock_records();
  return size;
}

bool heap_find_size(const void* block, size_t* size) {
  const Slot* slot = slots_find(block);
  lock_records();
  const Block* record = *link_to(block);
  if (slot != NULL || record != NULL) *size = slot != NULL ? slot->size : record->size;
  unlock_records();
  return slot != NULL || record != NULL;
}
