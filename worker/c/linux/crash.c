#include "crash.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "access.h"
#include "buffers.h"
#include "heap.h"
#include "origins.h"
#include "survival.h"

enum { SIGNAL_STACK_SIZE = 1 << 17, SECONDS_TO_NOTE = 2 };

bool crash_passes_signals_on;

static struct wire_stop* noted;
static Stack* noted_stack;
static void (*instead_of_dying)(void);
static pid_t own_process;
static struct sigaction earlier_actions[NSIG];

/* The first bad access is the one to report, since it may be the cause of all that follows. */
static bool has_noted_bad_access(void) {
  return wire_is_bad_access(__atomic_load_n(&noted->reason, __ATOMIC_ACQUIRE));
}

/* Returns true if the signal came from an overrun of a tensor and the kernel may go on: see
 * survival.h. */
static bool survives(int number, const siginfo_t* info, const void* context) {
  struct wire_stop overrun = *noted;
  if (number != SIGSEGV || info->si_code != SEGV_ACCERR ||
      !buffers_find_owner(info->si_addr, access_of(context, info->si_addr), &overrun) ||
      !survival_open_page(info->si_addr))
    return false;
  int32_t none = 0;
  if (__atomic_compare_exchange_n(&noted->reason, &none, overrun.reason, false, __ATOMIC_ACQ_REL,
                                  __ATOMIC_ACQUIRE)) {
    *noted = overrun;
    stack_note(noted_stack, context);
  }
  return true;
}

static void note_signal(int number, const siginfo_t* info, const void* context) {
  noted->reason = WIRE_SIGNALLED;
  noted->code = number;
  noted->is_caught = 1;
  noted->follows_efault = errno == EFAULT;
  noted->is_null =
      number == SIGSEGV && info->si_code == SEGV_MAPERR && (uintptr_t)info->si_addr < 4096;
  const bool has_address = (number == SIGSEGV || number == SIGBUS) && info->si_code > 0;
  const enum wire_access access =
      has_address ? access_of(context, info->si_addr) : WIRE_UNKNOWN_ACCESS;
  if (has_address && buffers_find_owner(info->si_addr, access, noted)) {
    /* buffers_find_owner() has filled in the stop. */
  } else if (has_address && heap_find_owner(info->si_addr, access, noted)) {
    /* A long write may have crossed the margin before it hit the guard, and its first bad byte is
     * the one to report. */
    if (access == WIRE_WRITE) heap_find_damage_at_once(noted);
  } else if (heap_find_damage_at_once(noted)) {
    /* Heap damage probably caused the crash, so the crash's own stack would mislead. */
    return;
  } else {
    system_look_for_shortage();
  }
  stack_note(noted_stack, context);
}

static void note_death(int number, const siginfo_t* info, const void* context) {
  if (has_noted_bad_access()) return;
  if (number != CRASH_LAST_CALL) {
    note_signal(number, info, context);
  } else if (!heap_find_damage_at_once(noted)) { /* A damaged heap can hang an allocator. */
    stack_note(noted_stack, context);
  }
  if (has_noted_bad_access() && noted->buffer == WIRE_HEAP_BLOCK) origins_add(noted_stack);
}

static void on_signal(int number, siginfo_t* info, void* context) {
  /* Threads often crash together. The first one notes its place and then ends the process, while
   * the others wait. */
  static atomic_flag is_taken = ATOMIC_FLAG_INIT;
  if (getpid() == own_process) {
    if (survives(number, info, context)) return;
    const bool is_first = !atomic_flag_test_and_set(&is_taken);
    while (!is_first && instead_of_dying != NULL) pause();
    if (!is_first) sleep(SECONDS_TO_NOTE);
    note_death(number, info, context);
    if (instead_of_dying != NULL) instead_of_dying();
  }
  sigaction(number,
            crash_passes_signals_on ? &earlier_actions[number]
                                    : &(struct sigaction){.sa_handler = SIG_DFL},
            NULL);
  raise(number);
}

static void on_exit_call(void) {
  if (getpid() != own_process || has_noted_bad_access()) return;
  system_look_for_shortage();
  stack_note(noted_stack, NULL);
  if (instead_of_dying == NULL) return;
  noted->reason = WIRE_EXITED;
  noted->code = -1;
  instead_of_dying();
}

void crash_catch(struct wire_stop* stop, Stack* stack, void (*at_death)(void)) {
  static char signal_stack[SIGNAL_STACK_SIZE];
  static const int fatal[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP, CRASH_LAST_CALL};
  noted = stop;
  noted_stack = stack;
  instead_of_dying = at_death;
  own_process = getpid();
  atexit(on_exit_call);
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigfillset(&action.sa_mask);
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; ++i)
    sigaction(fatal[i], &action, &earlier_actions[fatal[i]]);
}
