/* Watches each heap block that a kernel allocates during a case: scratch memory and packed weights.
 *
 * Like a tensor, a block ends at a guard in one placement, starts at one in the next, and has
 * margins where it has no guard. A new block holds a pattern that differs in each placement, so a
 * result that depends on it is wrong. A freed block gets another fill and is kept from reuse for a
 * while, so a write to it shows as a changed byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire.h"

void heap_begin_watch(enum wire_placement placement, const struct wire_run* run);
/* Forgets the blocks that the kernel still holds, so that no case is blamed for an earlier one. */
void heap_end_watch(void);

/* If a block's margin or a freed block has been written, this fills in `stop` and returns true. */
bool heap_find_damage(struct wire_stop* stop);
/* Returns true if the blocks that the kernel holds have left too few guards for the next case. */
bool heap_is_worn(void);

/* Returns true if any block has been filled since the last watch began. */
bool heap_has_filled(void);
/* Returns the bytes that are allocated, or 0 if the allocator does not tell. Do not call this
 * during a watch. */
int64_t heap_live_bytes(void);

/* Only Linux has the remaining functions. */

/* If the address that has faulted belongs to a block, this fills in `stop` and returns true. It is
 * safe in a signal handler. */
bool heap_find_owner(const void* address, enum wire_access access, struct wire_stop* stop);
/* This is heap_find_damage() for a signal handler. It finds nothing if another thread holds the
 * lock. */
bool heap_find_damage_at_once(struct wire_stop* stop);

/* allocator.c calls the remaining functions, from any thread. */

/* Returns how many bytes to allocate beyond `size`, or 0 if the block is not to be watched. */
size_t heap_margin_for(size_t size);
/* Returns a watched block beside a guard page, or NULL if the block must come from the ordinary
 * heap. */
void* heap_take_guarded(size_t alignment, size_t size);
bool heap_is_guarded(const void* block);
/* Returns the alignment for the next ordinary block: a large power of two, or 0 for no more than
 * the kernel asked for. */
size_t heap_alignment(void);
/* Writes the pattern into a new block. Only the start of a large block is filled, so that memory
 * which the kernel only reserves costs nothing. */
void heap_fill_new(void* block, size_t size);
/* Starts to watch an ordinary block, unless it is NULL or `margin` is 0. Returns `block`. */
void* heap_add(void* block, size_t size, size_t margin);
/* Frees any block, either now or after its quarantine. Like libc, it aborts if `block` is not a
 * live block. */
void heap_free(void* block, void (*ordinary_free)(void*));
/* Stops watching a block that libc will resize. Returns its size, or 0 if it was not watched. */
size_t heap_remove(const void* block);
/* Returns false if the block is neither watched nor guarded. */
bool heap_find_size(const void* block, size_t* size);
