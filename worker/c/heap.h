/* Watches each heap block that a kernel allocates during a case: scratch memory and packed weights.
 *
 * Like a tensor, a block ends at a guard in one placement, starts at one in the next, and has
 * margins where it has no guard. A new block holds a pattern that differs in each placement, so a
 * result that depends on it is wrong. A freed block gets another fill and is kept from reuse for a
 * while, so a write to it shows as a changed byte. */
#ifndef QUANTCHECK_HEAP_H
#define QUANTCHECK_HEAP_H

#include <stdbool.h>
#include <stddef.h>

#include "wire.h"

void heap_begin_watch(enum wire_placement placement, const struct wire_run* run);
/* Forgets the blocks that the kernel keeps, so that no case is blamed for an earlier one. */
void heap_end_watch(void);

/* Fills in the stop if a block's margin, or a freed block, has been written. */
bool heap_find_damage(struct wire_stop* stop);
/* Blocks that the kernel keeps have left no guards for the next case. */
bool heap_is_worn(void);

/* Whether any block has been filled since the last watch began. */
bool heap_has_filled(void);
/* The bytes that are allocated, by any allocator that says so. It is not for use during a watch. */
int64_t heap_live_bytes(void);

/* The rest is Linux's alone. */

/* Fills in the stop if the address has faulted at a block. Safe in a signal handler. */
bool heap_find_owner(const void* address, enum wire_access access, struct wire_stop* stop);
/* heap_find_damage() for a signal handler, which cannot wait for a lock. */
bool heap_find_damage_at_once(struct wire_stop* stop);

/* These are for allocator.c, and safe in any thread. */

/* How many bytes to allocate beyond `size`. 0 if the block is not to be watched. */
size_t heap_margin_for(size_t size);
/* A watched block beside a guard page. NULL if it is to come from the ordinary heap. */
void* heap_take_guarded(size_t alignment, size_t size);
bool heap_is_guarded(const void* block);
/* What to align the next block to: a large power of two, or else 0 for as little as was asked. */
size_t heap_alignment(void);
/* Fills only the start of a large block, so that memory which is only reserved costs nothing. */
void heap_fill_new(void* block, size_t size);
/* Returns `block`, which may be NULL. */
void* heap_add(void* block, size_t size, size_t margin);
/* Frees any block, now or later. It aborts, as libc would, if that is no live block. */
void heap_free(void* block, void (*ordinary_free)(void*));
/* Stops watching a block that libc will resize. Returns its size, or 0 if it was not watched. */
size_t heap_remove(const void* block);
/* False if the block is neither watched nor guarded. */
bool heap_find_size(const void* block, size_t* size);

#endif
