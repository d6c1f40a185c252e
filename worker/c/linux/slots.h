/* Pages for one heap block each, with a guard page on both sides. They are kept when the block is
 * freed, so that most blocks cost no system call. The caller holds a lock, except where it says. */
#ifndef QUANTCHECK_SLOTS_H
#define QUANTCHECK_SLOTS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct Slot {
  unsigned char* start;
  size_t capacity;
  unsigned char* block; /* NULL while it is spare. */
  size_t size;
  bool is_freed; /* Its block is in quarantine. */
  bool is_read_only;
  struct Slot* next_spare;
} Slot;

/* NULL if that is too large, or there are no more. The caller sets `block` and `size`. */
Slot* slots_take(size_t capacity);
void slots_give_back(Slot* slot);
/* It stays so until it is given back. */
void slots_make_read_only(Slot* slot);
bool slots_have_run_out(void);

/* These two need no lock. The slot that the address is in, or in the guard after; else NULL. */
Slot* slots_find(const void* address);
/* Of the two slots around an address, the one whose block is nearer. NULL if neither has one. A
 * freed block counts only if the address is in its own read-only pages. */
const Slot* slots_find_nearest(const void* address);

#endif
