/* Whether the instruction that has faulted was reading or writing. */
#ifndef QUANTCHECK_ACCESS_H
#define QUANTCHECK_ACCESS_H

#include <ucontext.h>

#include "wire.h"

enum wire_access access_of(const ucontext_t* context, const void* address);

#endif
