/* Tells whether the instruction that has faulted was reading or writing. */
#pragma once

#include <ucontext.h>

#include "wire.h"

enum wire_access access_of(const ucontext_t* context, const void* address);
