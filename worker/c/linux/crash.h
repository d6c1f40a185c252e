/* Notes how and where the process ends, for the supervisor to report once it is dead. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "stack.h"

/* The supervisor sends this signal before it kills a kernel, to learn where the kernel is. */
#define CRASH_LAST_CALL SIGXCPU

/* An interpreter sets this, so that its own handlers run after ours and print a traceback. */
extern bool crash_passes_signals_on;

/* Installs the handlers. If `at_death` is not NULL, the process calls it instead of dying. */
void crash_catch(struct wire_stop* stop, Stack* stack, void (*at_death)(void));
