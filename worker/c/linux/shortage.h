/* Notes that the system has denied the kernel memory or a thread. A failure that follows says
 * nothing about the kernel, and is an error of the run. */
#ifndef QUANTCHECK_SHORTAGE_H
#define QUANTCHECK_SHORTAGE_H

#include "serve.h"

/* allocator.c sets this. Without it, the system is asked only once the kernel has failed. */
extern bool shortage_denials_are_seen;

/* Until this is called, the others do nothing. */
void shortage_report_to(Progress* progress);

void shortage_note_memory(size_t bytes);
void shortage_note_threads(void);

#endif
