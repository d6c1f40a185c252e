/* Captures what the kernel prints. On Linux the text goes to a file in memory, which outlives a
 * crash and never blocks a writer. */
#pragma once

#include "message.h"

/* Creates the file. Until then, nothing is captured. */
void printed_open(void);
/* Makes the file this process's standard output and standard error. */
void printed_capture(void);

void printed_clear(void);
/* Marks the start of the text that belongs to the next placement. */
void printed_begin_placement(void);
/* Frees all of the text except its end, which is all that printed_put() sends. */
void printed_trim(void);
void printed_put(Message* message);
