/* Declarations that the files of the Cortex-M worker share. */
#pragma once

#include "../answer.h"

/* This is the size and alignment of a guard. It must be a power of two, and at least 32. qemu is
 * far slower with guards below 1 KiB. */
#ifndef QC_GUARD_BYTES
#define QC_GUARD_BYTES 1024
#endif
/* This many bytes are closed at address 0, where the vector table usually lies. It must be a power
 * of two, or 0. */
#ifndef QC_NULL_GUARD_BYTES
#define QC_NULL_GUARD_BYTES 256
#endif
#ifndef QC_STACK_BYTES
#define QC_STACK_BYTES 32768
#endif

#define SYSTEM_REGISTER(address) (*(volatile uint32_t*)(address))

/* serve.c */
extern struct wire_stop whereabouts;
/* Discards the stack, answers the request with that stop, and waits for the next request. This also
 * works in a fault handler. `code_address` may be 0. */
_Noreturn void abandon(enum wire_reason reason, int32_t code, const char* text,
                       uintptr_t code_address);

/* exceptions.c */
void exceptions_start(uint32_t clock_hz);
void exceptions_set_deadline(int64_t deadline_ms); /* 0 clears the deadline. */
/* Runs `function` in thread mode, on that stack. */
_Noreturn void exceptions_run_on(const Region* stack, void (*function)(void));

/* guards.c
 *
 * The guard below the stack is as wide as the stack's `reach`. Returns false if the MPU has too few
 * regions. */
bool guards_start(const Region* memory, const Region* stack);
/* Closes a guard for each of the call's buffers, until the MPU's regions run out. */
void guards_close(void);
void guards_open(void);

/* memory.c
 *
 * Divides the memory between messages, buffers and the heap. */
void memory_start(Region memory);

/* heap.c */
void heap_start(Region memory);
/* Returns the region of watched block number `index`, or NULL past the last one. */
const Region* heap_region(size_t index);
bool heap_find_guarded(const void* address, struct wire_stop* stop);
