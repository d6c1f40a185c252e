/* Buffers between guard pages. These catch what a sanitizer cannot see: JIT code and assembly. */
#ifndef QUANTCHECK_BUFFERS_H
#define QUANTCHECK_BUFFERS_H

#include <stdbool.h>
#include <stddef.h>

#include "system.h"

/* In bytes. Between two rows lies a gap if the stride is larger than the size. */
typedef struct {
  size_t count;
  size_t size;
  size_t stride;
} Rows;

/* Forgets the buffers handed out so far, and says where the next ones go. */
void buffers_reset(enum wire_placement placement);
/* Applies to every buffer placed from now on. `unguarded` is as in struct wire_run. */
void buffers_allow(const struct wire_slack* slack, uint32_t unguarded);

/* A copy of the dense `contents` that must not change, or an output if that is NULL. */
void* buffers_place(enum wire_buffer role, const void* contents, Rows rows, size_t alignment);
/* NULL if that buffer is not to be guarded. */
const Region* buffers_region_of(const void* data);

/* From now on, a write to this output is out of bounds. */
void buffers_retire(const void* output);

/* Any touch of a closed buffer faults. Both are safe in a signal handler. */
void buffers_set_open(enum wire_buffer role, bool is_open);
bool buffers_hold(enum wire_buffer role, const void* address);

/* Each fills in `stop` and returns true if there is something to report. */
bool buffers_find_damage(struct wire_stop* stop);
bool buffers_find_owner(const void* address,
                        struct wire_stop* stop); /* Safe in a signal handler. */

#endif
