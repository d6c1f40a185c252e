/* Buffers between guard pages. These catch what a sanitizer cannot see: JIT code and assembly. */
#ifndef QUANTCHECK_BUFFERS_H
#define QUANTCHECK_BUFFERS_H

#include <stdbool.h>
#include <stddef.h>

#include "wire.h"

/* Forgets the buffers handed out so far, and says where the next ones go. */
void buffers_reset(enum wire_placement placement);
/* From now on, a buffer whose role has its bit set gets room to be overrun unseen. */
void buffers_leave_unguarded(uint32_t roles);

/* A copy of `contents` that must not change, or an output if that is NULL. `slack` bytes after it
 * may be read. */
void* buffers_place(enum wire_buffer role, const void* contents, size_t size, size_t alignment,
                    size_t slack);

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
