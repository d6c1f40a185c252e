#include "serve.h"

#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { MEMORY_LIMIT_MB = 2048 };

Progress* shared_progress;
static const char* path_of_plugin;
static Message request;
static Message reply;

_Noreturn void worker_fail(const char* what) {
  fprintf(stderr, "quantcheck-worker: %s\n", what);
  if (shared_progress != NULL) shared_progress->stop.reason = WIRE_WORKER_ERROR;
  _exit(1);
}

const char* system_load_plugin(void) { return loader_load(path_of_plugin); }

int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t system_now_ns(void) { return read_clock(CLOCK_MONOTONIC); }

void system_begin_step(int64_t deadline_ms) { shared_progress->deadline_ms = deadline_ms; }

/* The limit leaves room for an unrolled or widened copy of a large case. */
void system_allow_for(size_t problem_bytes) {
  shared_progress->most_megabytes = MEMORY_LIMIT_MB + (int32_t)(problem_bytes >> 20) * 256;
}

int64_t system_peak_megabytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

/* Pins this thread to one core, for the reason in worker/cores.h. A negative core unpins it. */
static void keep_to(int core) {
  static cpu_set_t usual;
  static int kept = -1;
  if (core == kept ||
      (kept < 0 && CPU_COUNT(&usual) == 0 && sched_getaffinity(0, sizeof usual, &usual) != 0))
    return;
  cpu_set_t one;
  CPU_ZERO(&one);
  if (core >= 0) CPU_SET(core, &one);
  sched_setaffinity(0, sizeof one, core < 0 ? &usual : &one);
  kept = core;
}

bool serve(const char* plugin_path, int requests, int replies, Progress* progress) {
  shared_progress = progress;
  path_of_plugin = plugin_path;
  bool has_selected = false;
  while (message_receive(&request, requests)) {
    const int32_t core = message_take_word(&request);
    const int32_t type = message_take_word(&request);
    /* The kernel, and any thread that it starts, gets every core. A select() other than the first
     * is assumed to start no thread. */
    if (type != WIRE_SELECT || !has_selected) keep_to(-1);
    has_selected |= type == WIRE_SELECT;
    progress->stop = (struct wire_stop){.step = WIRE_IDLE};
    progress->most_megabytes = MEMORY_LIMIT_MB;
    progress->state = WORKING;
    answer(type, &request, &reply, &progress->stop, &progress->stack);
    progress->deadline_ms = 0;
    keep_to(core);
    /* Under --debug, another thread has died and has taken over the connection: see attached.c. */
    while (progress->state == FINISHED) pause();
    progress->state = REPLYING;
    if (!message_send(&reply, replies)) break;
    progress->state = IDLE;
    if (type == WIRE_RESTART) return true;
  }
  progress->state = FINISHED;
  return false;
}
