/* The process that runs kernels, and the state that it shares with its supervisor. */
#pragma once

#include <sys/types.h>

#include "answer.h"

enum state { IDLE, WORKING, REPLYING, FINISHED };

/* Progress lies in memory that both processes share, so that it outlives a crash. */
typedef struct {
  _Atomic int state;
  _Atomic int64_t deadline_ms; /* This is 0 while no kernel code runs. */
  _Atomic int32_t most_megabytes;
  struct wire_stop stop; /* This says where the kernel is, and what a guard page caught. */
  Stack stack;
} Progress;

extern Progress* shared_progress; /* This is NULL until serve() sets it. */

/* Answers requests. Returns true when quantcheck asks for a new process, and false when quantcheck
 * has gone. */
bool serve(const char* plugin_path, int requests, int replies, Progress* progress);
/* Serves in this process, with no supervisor, and then exits with the status of `judge`. */
_Noreturn void serve_attached(const char* plugin_path, int requests, int replies, pid_t judge);

int64_t read_clock(clockid_t clock); /* Returns nanoseconds. */

/* Returns NULL on success, and otherwise the reason why the plugin cannot be used. */
const char* loader_load(const char* path);
