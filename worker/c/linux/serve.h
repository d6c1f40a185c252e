/* The process that runs kernels, and what it tells its supervisor. */
#ifndef QUANTCHECK_SERVE_H
#define QUANTCHECK_SERVE_H

#include <sys/types.h>

#include "answer.h"

enum state { IDLE, WORKING, REPLYING, FINISHED };

/* Shared between the two, so that it outlives a crash. */
typedef struct {
  _Atomic int state;
  _Atomic int64_t deadline_ms; /* 0 while no kernel code runs. */
  _Atomic int32_t most_megabytes;
  struct wire_stop stop; /* Where the kernel is, and what a guard page caught. */
  Stack stack;
} Progress;

/* Until it is asked for a new process, which gives true, or quantcheck has gone. */
bool serve(const char* plugin_path, int requests, int replies, Progress* shared);
/* Serves in this process, with no supervisor, and then exits with the status of `judge`. */
_Noreturn void serve_attached(const char* plugin_path, int socket, pid_t judge);

int64_t read_clock(clockid_t clock); /* Returns nanoseconds. */

/* Returns NULL on success, and otherwise the reason why the plugin cannot be used. */
const char* loader_load(const char* path);

#endif
