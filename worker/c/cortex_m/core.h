/* The parts of the Cortex-M worker, as they see each other. */
#ifndef QUANTCHECK_CORE_H
#define QUANTCHECK_CORE_H

#include "../answer.h"

/* The size and alignment of a guard: a power of two, at least 32. qemu is far slower below 1 KiB.
 */
#ifndef QC_GUARD_BYTES
#define QC_GUARD_BYTES 1024
#endif
/* How much is closed at address 0, where the vector table usually lies: a power of two, or 0. */
#ifndef QC_NULL_GUARD_BYTES
#define QC_NULL_GUARD_BYTES 256
#endif
#ifndef QC_STACK_BYTES
#define QC_STACK_BYTES 32768
#endif

#define SYSTEM_REGISTER(address) (*(volatile uint32_t*)(address))

/* serve.c */
extern struct wire_stop whereabouts;
/* Drops the stack, answers the request with that stop, and goes on from the start. Works in a fault
 * handler too. `code_address` may be 0. */
_Noreturn void abandon(enum wire_reason reason, int32_t code, const char* text,
                       uintptr_t code_address);

/* exceptions.c */
void exceptions_start(uint32_t clock_hz);
void exceptions_set_deadline(int64_t deadline_ms); /* 0 for none. */
/* Runs `function` in thread mode, on that stack. */
_Noreturn void exceptions_run_on(const Region* stack, void (*function)(void));

/* guards.c. The guard below the stack is as wide as its reach. False if the MPU has too few
 * regions. */
bool guards_start(const Region* memory, const Region* stack);
/* Closes a guard for each of the call's buffers, as far as the regions go. */
void guards_close(void);
void guards_open(void);

/* memory.c. Divides what is left between messages, buffers and the heap. */
void memory_start(Region memory);

/* heap.c */
void heap_start(Region memory);
/* Of each watched block in turn, and then NULL. */
const Region* heap_region(size_t index);
bool heap_find_guarded(const void* address, struct wire_stop* stop);

#endif
