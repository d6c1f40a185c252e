/* Notes what a fatal signal says, for the supervisor to report once the process is dead. */
#ifndef QUANTCHECK_CRASH_H
#define QUANTCHECK_CRASH_H

#include "wire.h"

void crash_catch_signals(struct wire_stop* stop);
/* Loads the unwinder, which a signal handler could not. The plugin goes first: it may bring one. */
void crash_load_unwinder(void);

#endif
