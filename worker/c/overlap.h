/* Makes a kernel's threads overlap, which they seldom do by themselves in a call that takes
 * microseconds.
 *
 * The inputs and the output are closed, so each thread stops at its first access to them. The
 * threads leave the inputs one at a time, the youngest first, and wait for each other at the
 * output. Every thread has thus filled its scratch memory before any has finished. Each wait is
 * bounded, so the result is a schedule that a busy machine could also have produced. */
#pragma once

#include <stdint.h>

/* `held` counts the threads that are being held. If `threads` is 0, no thread is held and each
 * buffer opens at its first access. That run is a control: it shows whether closed buffers alone
 * make the kernel fail. */
void overlap_begin(int32_t threads, int32_t* held);
/* Returns how many threads were held at the inputs. It returns 0 if no thread touched the output,
 * which means that a system call tried to write the output and failed. */
int32_t overlap_end(void);

/* OthersTime holds a lower and an upper bound on the processor time of all threads but the
 * caller. */
typedef struct {
  int64_t least_ns;
  int64_t most_ns;
} OthersTime;
OthersTime overlap_others_time(void);
