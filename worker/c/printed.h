/* What the kernel prints. It goes to a file in memory, which outlives a crash and blocks nobody. */
#ifndef QUANTCHECK_PRINTED_H
#define QUANTCHECK_PRINTED_H

#include "message.h"

/* Until this is called there is none, and the others do nothing. */
void printed_open(void);
/* Makes it this process's standard output and error. */
void printed_capture(void);

void printed_clear(void);
/* What follows belongs to another placement. */
void printed_begin_placement(void);
/* Frees all but the end, which is what printed_put() sends. */
void printed_trim(void);
void printed_put(Message* message);

#endif
