/* Where the kernel is, as places in files. quantcheck finds their names, since it has the tools. */
#ifndef QUANTCHECK_STACK_H
#define QUANTCHECK_STACK_H

#include "system.h"

typedef struct {
  _Atomic int32_t count;
  struct wire_frame frames[MOST_FRAMES];
} Stack;

/* Loads the unwinder, which a signal handler could not. The plugin goes first: it may bring one. */
void stack_load_unwinder(void);

/* The calling thread's: from where a signal's `context` was interrupted, or from here for NULL. */
void stack_note(Stack* stack, const void* context);
/* Of a function that has returned, only its start is known. */
void stack_note_function(Stack* stack, uintptr_t function);

/* Gives the calling thread's return addresses, and their count. */
int stack_unwind(void** addresses, int most);
void stack_add(Stack* stack, enum wire_stack kind, void* const* addresses, int count);

#endif
