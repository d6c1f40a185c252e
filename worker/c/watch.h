/* Finds the instruction that changes a byte which no guard page can cover, in a margin or in an
 * input.
 *
 * The byte's page is made read-only. Each write to the page then faults, and is let through as a
 * single step, after which the byte is checked. Only x86-64 lets a process single-step itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "stack.h"

/* Watches the byte that `damage` names, in each buffer of that role and size that is offered. */
void watch_begin(const struct wire_stop* damage, Stack* stack);
void watch_end(void);

/* Both do nothing unless a watch has begun. The data of a writable buffer is not watched. */
void watch_offer(enum wire_buffer role, void* data, size_t size, bool is_writable);
void watch_forget(const void* data);
