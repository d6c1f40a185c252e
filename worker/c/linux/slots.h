/* A slot is a run of pages for one heap block, with a guard page on each side. A slot is kept for
 * reuse when its block is freed, so that most blocks cost no system call. The caller must hold the
 * heap's lock, except where a comment says otherwise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Slot {
  unsigned char* start;
  size_t capacity;
  unsigned char* block; /* This is NULL while the slot is spare. */
  size_t size;
  bool is_freed; /* The block is in quarantine. */
  bool is_read_only;
  struct Slot* next_spare;
} Slot;

/* Returns NULL if the capacity is too large, or if no slot is left. The caller sets `block` and
 * `size`. */
Slot* slots_take(size_t capacity);
void slots_give_back(Slot* slot);
/* The slot stays read-only until it is given back. */
void slots_make_read_only(Slot* slot);
bool slots_have_run_out(void);

/* Returns the slot that holds the address or whose following guard does, and otherwise NULL. This
 * function and the next need no lock. */
Slot* slots_find(const void* address);
/* Of the two slots around an address, returns the one whose block is nearer, or NULL if neither has
 * a block. A freed block counts only if the address lies in its own slot. */
const Slot* slots_find_nearest(const void* address);
