/* Makes a kernel's threads overlap, which in a call of microseconds they seldom do by themselves.
 *
 * The inputs and the output are closed, so each thread stops at its first touch of them. From the
 * inputs they go on one at a time, the youngest first, and wait for each other at the output. Every
 * thread has thus filled its scratch memory before any has finished. Each wait is bounded, so this
 * is only a schedule that a busy machine could have chosen too. */
#ifndef QUANTCHECK_OVERLAP_H
#define QUANTCHECK_OVERLAP_H

#include <stdint.h>

/* Counts the threads that it holds in `held`. With no threads to expect it holds none, and opens
 * each buffer at its first touch: a control, for whether closed buffers alone upset the kernel. */
void overlap_begin(int32_t threads, int32_t* held);
/* How many threads were held at the inputs. None if no thread touched the output: the system was
 * asked to write it, and could not. */
int32_t overlap_end(void);

/* The processor time of every thread but the caller, at least and at most. */
typedef struct {
  int64_t least_ns;
  int64_t most_ns;
} OthersTime;
OthersTime overlap_others_time(void);

#endif
