/* Places a case's buffers between guard pages. The guards catch overruns that a sanitizer cannot
 * see, in JIT code and in assembly. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "system.h"

/* Rows gives a buffer's layout in bytes. A gap lies between two rows if the stride is larger than
 * the size. */
typedef struct {
  size_t count;
  size_t size;
  size_t stride;
} Rows;

/* Forgets the buffers handed out so far, and says where the next ones go. */
void buffers_reset(enum wire_placement placement);
/* These settings apply to every buffer that is placed from now on. `unguarded` is as in struct
 * wire_run. With `protects_inputs`, any write to a buffer other than an output faults, even a write
 * that the kernel undoes. */
void buffers_allow(const struct wire_slack* slack, uint32_t unguarded, bool protects_inputs);

/* Places a copy of the dense `contents`, which the kernel must not change. If `contents` is NULL,
 * it places an output instead. */
void* buffers_place(enum wire_buffer role, const void* contents, Rows rows, size_t alignment);
/* Returns NULL if the buffer at `data` is not to be guarded. */
const Region* buffers_region_of(const void* data);

/* While an output is retired, a write to it is out of bounds. */
void buffers_set_retired(const void* output, bool is_retired);
/* Brings the buffers of that role into the cache. */
void buffers_warm(enum wire_buffer role);

/* Any access to a closed buffer faults. Both functions are safe in a signal handler. */
void buffers_set_open(enum wire_buffer role, bool is_open);
bool buffers_hold(enum wire_buffer role, const void* address);

/* If a margin, a gap or an input has changed, this fills in `stop` and returns true. */
bool buffers_find_damage(struct wire_stop* stop);
/* If the address that has faulted belongs to a buffer, this fills in `stop` and returns true. It is
 * safe in a signal handler. */
bool buffers_find_owner(const void* address, enum wire_access access, struct wire_stop* stop);
