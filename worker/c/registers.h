/* Calls a function and checks that it keeps to the calling convention, as checkasm does. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wire.h"

typedef struct {
  /* This names the first thing that the function left changed, or is NULL. */
  const char* name;
  enum wire_clobber kind;
} Clobber;

/* Calls a function that takes up to three pointers. Whatever the function leaves changed is
 * restored, except for the float modes if `may_set_modes` is true. */
int32_t registers_call(uintptr_t function, const void* first, const void* second, const void* third,
                       bool may_set_modes, Clobber* clobber);

/* Returns false on a CPU for which registers_call() is a plain call. */
bool registers_are_checked(void);
