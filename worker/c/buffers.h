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
/* Applies to every buffer placed from now on. `unguarded` is as in struct wire_run. With
 * `protects_inputs`, a write to anything but an output faults, even one that the kernel undoes. */
void buffers_allow(const struct wire_slack* slack, uint32_t unguarded, bool protects_inputs);

/* A copy of the dense `contents` that must not change, or an output if that is NULL. */
void* buffers_place(enum wire_buffer role, const void* contents, Rows rows, size_t alignment);
/* NULL if that buffer is not to be guarded. */
const Region* buffers_region_of(const void* data);

/* While an output is retired, a write to it is out of bounds. */
void buffers_set_retired(const void* output, bool is_retired);
/* Brings the buffers of that role into the cache. */
void buffers_warm(enum wire_buffer role);

/* Any touch of a closed buffer faults. Both are safe in a signal handler. */
void buffers_set_open(enum wire_buffer role, bool is_open);
bool buffers_hold(enum wire_buffer role, const void* address);

/* Each fills in `stop` and returns true if there is something to report. */
bool buffers_find_damage(struct wire_stop* stop);
/* For an address that has faulted. It is safe in a signal handler. */
bool buffers_find_owner(const void* address, enum wire_access access, struct wire_stop* stop);

#endif
