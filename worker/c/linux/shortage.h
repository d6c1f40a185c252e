/* Notes that the system has denied the kernel memory or a thread. A failure that follows says
 * nothing about the kernel, and is an error of the run. */
#pragma once

#include "serve.h"

/* allocator.c sets this. In a worker without that file, the system is tested for a shortage only
 * after the kernel has failed. */
extern bool shortage_denials_are_seen;

/* Both do nothing until serve() has begun. */
void shortage_note_memory(size_t bytes);
void shortage_note_threads(void);
