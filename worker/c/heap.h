/* Watches both ends of each heap block that a kernel allocates during a case: scratch memory and
 * packed weights. Like a tensor, a block ends at a guard in one placement, starts at one in the
 * next, and has margins where it has no guard. */
#ifndef QUANTCHECK_HEAP_H
#define QUANTCHECK_HEAP_H

#include <stdbool.h>
#include <stddef.h>

#include "wire.h"

void heap_begin_watch(enum wire_placement placement, const struct wire_run* run);
/* Forgets the blocks that the kernel keeps, so that no case is blamed for an earlier one. */
void heap_end_watch(void);

/* Fills in the stop if the margin of a block, freed or not, has been written. */
bool heap_find_overrun(struct wire_stop* stop);
/* Blocks that the kernel keeps have left no guards for the next case. */
bool heap_is_worn(void);

/* The rest is Linux's alone. */

/* Fills in the stop if the address is in a block's guard. Safe in a signal handler. */
bool heap_find_owner(const void* address, struct wire_stop* stop);
/* heap_find_overrun() for a signal handler, which cannot wait for a lock. */
bool heap_find_overrun_at_once(struct wire_stop* stop);

/* These are for allocator.c, and safe in any thread. */

/* How many bytes to allocate beyond `size`. 0 if the block is not to be watched. */
size_t heap_margin_for(size_t size);
/* A watched block beside a guard page. NULL if it is to come from the ordinary heap. */
void* heap_take_guarded(size_t alignment, size_t size);
bool heap_is_guarded(const void* block);
/* After heap_remove(). Aborts, as libc would, if that is no block. */
void heap_free_guarded(void* block);
/* What to align the next block to: a large power of two, or else 0 for as little as was asked. */
size_t heap_alignment(void);
/* Fills the start of a new or freed block, so that a read of it fails alike in every process. The
 * rest is left alone: memory that is only reserved costs nothing. */
void heap_scramble(void* block, size_t size, bool is_freed);
/* Returns `block`, which may be NULL. */
void* heap_add(void* block, size_t size, size_t margin);
/* False if the block was overrun. Its neighbour may then be damaged, so it must not be freed.
 * Sets the size of one that is watched. */
bool heap_remove(const void* block, size_t* size);
/* False if the block is neither watched nor guarded. */
bool heap_find_size(const void* block, size_t* size);

#endif
