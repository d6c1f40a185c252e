/* A call that sees whether the function keeps to the calling convention, as checkasm's does. */
#ifndef QUANTCHECK_REGISTERS_H
#define QUANTCHECK_REGISTERS_H

#include <stdbool.h>
#include <stdint.h>

#include "wire.h"

typedef struct {
  const char* name; /* Of the first thing that was left changed; NULL if nothing was. */
  enum wire_clobber kind;
} Clobber;

/* For a function of up to three pointers. Puts back what it changes, unless it may do so. */
int32_t registers_call(uintptr_t function, const void* first, const void* second, const void* third,
                       bool may_set_modes, Clobber* clobber);

/* False on a CPU for which the call is a plain one. */
bool registers_are_checked(void);

#endif
