#include "slots.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each slot takes two of the 65,530 mappings that Linux allows a process. */
enum { MOST_SLOTS = 8192, ARENA = 1 << 28, LARGEST = 1 << 22, SMALLEST_PAGE = 4096 };

static Slot slots[MOST_SLOTS]; /* The slots are sorted by address. */
static atomic_size_t slot_count;
static uint16_t slot_at[ARENA / SMALLEST_PAGE];
static Slot* spares[32]; /* The index is the logarithm of a slot's capacity. */
static unsigned char* arena;
static size_t arena_used;
static size_t page;
static bool has_run_out;

static Slot* make_slot(size_t capacity) {
  if (arena == NULL) {
    arena = mmap(NULL, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    arena_used = page;
  }
  if (arena == MAP_FAILED) return NULL;
  if (slot_count == MOST_SLOTS || arena_used + capacity + page > ARENA ||
      mprotect(arena + arena_used, capacity, PROT_READ | PROT_WRITE) != 0) {
    has_run_out = true;
    return NULL;
  }
  slots[slot_count] = (Slot){.start = arena + arena_used, .capacity = capacity};
  for (size_t end = arena_used + capacity + page; arena_used < end; arena_used += SMALLEST_PAGE)
    slot_at[arena_used / SMALLEST_PAGE] = (uint16_t)slot_count;
  return &slots[slot_count++];
}

Slot* slots_take(size_t capacity) {
  if (capacity > LARGEST) return NULL;
  if (page == 0) page = (size_t)sysconf(_SC_PAGESIZE);
  size_t rounded = page;
  while (rounded < capacity) rounded *= 2;
  Slot** spare = &spares[__builtin_ctzl(rounded)];
  Slot* slot = *spare;
  if (slot == NULL) return make_slot(rounded);
  *spare = slot->next_spare;
  return slot;
}

void slots_give_back(Slot* slot) {
  Slot** spare = &spares[__builtin_ctzl(slot->capacity)];
  if (slot->is_read_only) mprotect(slot->start, slot->capacity, PROT_READ | PROT_WRITE);
  slot->is_freed = slot->is_read_only = false;
  slot->block = NULL;
  slot->next_spare = *spare;
  *spare = slot;
}

void slots_make_read_only(Slot* slot) {
  slot->is_read_only = mprotect(slot->start, slot->capacity, PROT_READ) == 0;
}

bool slots_have_run_out(void) { return has_run_out; }

Slot* slots_find(const void* address) {
  const size_t count = slot_count;
  const size_t offset = (uintptr_t)address - (uintptr_t)arena;
  if (count == 0 || offset >= ARENA) return NULL;
  const Slot* last = &slots[count - 1];
  return &slots[(uintptr_t)address >= (uintptr_t)last->start ? count - 1
                                                             : slot_at[offset / SMALLEST_PAGE]];
}

static size_t distance(const Slot* slot, const unsigned char* address) {
  if (slot == slots + slot_count || slot->block == NULL) return SIZE_MAX;
  if (slot->is_freed) return (size_t)(address - slot->start) < slot->capacity ? 0 : SIZE_MAX;
  return address < slot->block ? (size_t)(slot->block - address)
                               : (size_t)(address - slot->block) - slot->size;
}

const Slot* slots_find_nearest(const void* address) {
  const Slot* slot = slots_find(address);
  if (slot == NULL) return NULL;
  if (distance(slot + 1, address) < distance(slot, address)) ++slot;
  return distance(slot, address) < LARGEST ? slot : NULL;
}
