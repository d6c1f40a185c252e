#include "overlap.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "buffers.h"
#include "serve.h"

enum { MOST_THREADS = 64, PATIENCE_NS = 500 * 1000, SECOND_NS = 1000 * 1000 * 1000 };

static int32_t expected;
static int32_t* held_so_far;
static atomic_int tickets;
static atomic_long thread_ids[MOST_THREADS];
static atomic_int at_inputs;
static atomic_int at_output;
static struct sigaction usual_action;

static void arrive(atomic_int* count) {
  ++*count;
  syscall(SYS_futex, count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void await(atomic_int* count, int wanted, int turns) {
  if (expected == 0) return;
  const int64_t deadline = system_now_ns() + (int64_t)turns * PATIENCE_NS;
  for (int seen = *count; seen < wanted; seen = *count) {
    const int64_t left = deadline - system_now_ns();
    if (left <= 0) return;
    const struct timespec timeout = {left / SECOND_NS, left % SECOND_NS};
    syscall(SYS_futex, count, FUTEX_WAIT_PRIVATE, seen, &timeout, NULL, 0);
  }
}

static void hold_at_inputs(void) {
  const long self = syscall(SYS_gettid);
  const int ticket = tickets++;
  if (ticket < MOST_THREADS) thread_ids[ticket] = self;
  arrive(&at_inputs);
  __atomic_fetch_add(held_so_far, 1, __ATOMIC_RELAXED);
  await(&at_inputs, expected, 1);
  buffers_set_open(WIRE_INPUT, true);
  /* An overrun goes into the next thread's memory, so that thread must have been there first. */
  int younger = 0;
  for (int i = 0; i < MOST_THREADS; ++i) younger += thread_ids[i] > self ? 1 : 0;
  await(&at_output, younger, younger);
}

static void hold_at_output(void) {
  arrive(&at_output);
  await(&at_output, at_inputs, at_inputs);
  buffers_set_open(WIRE_RESULT, true);
}

static void on_touch(int signal_number, siginfo_t* info, void* context) {
  (void)context;
  const int saved_errno = errno;
  if (info->si_code > 0 && buffers_hold(WIRE_INPUT, info->si_addr)) {
    hold_at_inputs();
  } else if (info->si_code > 0 && buffers_hold(WIRE_RESULT, info->si_addr)) {
    hold_at_output();
  } else {
    /* A real fault happens again once this handler returns, but a signal from raise() has to be
     * raised again. */
    sigaction(signal_number, &usual_action, NULL);
    if (info->si_code <= 0) raise(signal_number);
  }
  errno = saved_errno;
}

void overlap_begin(int32_t threads, int32_t* held) {
  held_so_far = held;
  expected = threads;
  tickets = at_inputs = at_output = 0;
  for (int i = 0; i < MOST_THREADS; ++i) thread_ids[i] = 0;
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_touch, .sa_flags = SA_SIGINFO},
            &usual_action);
  buffers_set_open(WIRE_INPUT, false);
  buffers_set_open(WIRE_RESULT, false);
}

int32_t overlap_end(void) {
  buffers_set_open(WIRE_INPUT, true);
  buffers_set_open(WIRE_RESULT, true);
  sigaction(SIGSEGV, &usual_action, NULL);
  return at_output > 0 ? at_inputs : 0;
}

OthersTime overlap_others_time(void) {
  const int64_t own_before = read_clock(CLOCK_THREAD_CPUTIME_ID);
  const int64_t all = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  return (OthersTime){all - read_clock(CLOCK_THREAD_CPUTIME_ID), all - own_before};
}
