/* Records the kernel's stack as offsets in files. quantcheck looks up the names later, since it has
 * the libraries for that. */
#pragma once

#include "system.h"

typedef struct {
  _Atomic int32_t count;
  struct wire_frame frames[MOST_FRAMES];
} Stack;

/* Loads the unwinder, which a signal handler could not do. Load the plugin first, since it may
 * bring an unwinder of its own. */
void stack_load_unwinder(void);

/* Notes the calling thread's stack, from the place where a signal interrupted `context`, or from
 * here if `context` is NULL. */
void stack_note(Stack* stack, const void* context);
/* Notes a stack that holds only the start of a function, for a function that has already
 * returned. */
void stack_note_function(Stack* stack, uintptr_t function);

/* Stores the calling thread's return addresses, and returns their number. */
int stack_unwind(void** addresses, int most);
void stack_add(Stack* stack, enum wire_stack kind, void* const* addresses, int count);
