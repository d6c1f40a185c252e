/* Notes how and where the process ends, for the supervisor to report once it is dead. */
#ifndef QUANTCHECK_CRASH_H
#define QUANTCHECK_CRASH_H

#include <signal.h>
#include <stdbool.h>

#include "stack.h"

/* Asks a kernel that is to be killed where it is. */
#define CRASH_LAST_CALL SIGXCPU

/* For an interpreter, whose own handlers print a traceback: they then run after ours. */
extern bool crash_passes_signals_on;

/* `at_death`, unless it is NULL, is called in place of dying. */
void crash_catch(struct wire_stop* stop, Stack* stack, void (*at_death)(void));

#endif
