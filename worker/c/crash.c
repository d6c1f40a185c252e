#include "crash.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "buffers.h"
#include "heap.h"

enum { SIGNAL_STACK_SIZE = 1 << 17, SECONDS_TO_NOTE = 2 };

bool crash_passes_signals_on;

static struct wire_stop* noted;
static Stack* noted_stack;
static void (*instead_of_dying)(void);
static pid_t own_process;
static struct sigaction earlier_actions[NSIG];

static enum wire_access access_of(const ucontext_t* context) {
#ifdef __x86_64__
  return (context->uc_mcontext.gregs[REG_ERR] & 2) != 0 ? WIRE_WRITE : WIRE_READ;
#elif defined(__aarch64__)
  /* Linux adds a record with the fault's syndrome register, whose bit 6 marks a write. Each record
   * starts with a tag and its own size. An emulator may leave this one out. */
  const uint32_t syndrome_tag = 0x45535201;
  const unsigned char* records = (const unsigned char*)context->uc_mcontext.__reserved;
  struct {
    uint32_t tag, size;
    uint64_t value;
  } record;
  for (size_t at = 0; at + sizeof record <= sizeof context->uc_mcontext.__reserved;
       at += record.size) {
    memcpy(&record, records + at, sizeof record);
    if (record.size == 0) break;
    if (record.tag == syndrome_tag) return (record.value & 1 << 6) != 0 ? WIRE_WRITE : WIRE_READ;
  }
  return WIRE_UNKNOWN_ACCESS;
#else
  (void)context;
  return WIRE_UNKNOWN_ACCESS;
#endif
}

static void note_signal(int number, const siginfo_t* info, const void* context) {
  const bool is_access = number == SIGSEGV || number == SIGBUS;
  noted->reason = WIRE_SIGNALLED;
  noted->code = number;
  noted->is_caught = 1;
  noted->follows_efault = errno == EFAULT;
  noted->is_null =
      number == SIGSEGV && info->si_code == SEGV_MAPERR && (uintptr_t)info->si_addr < 4096;
  const bool has_address = is_access && info->si_code > 0;
  if (has_address && buffers_find_owner(info->si_addr, noted)) {
    noted->access = access_of(context);
  } else if (has_address && heap_find_owner(info->si_addr, noted)) {
    noted->access = access_of(context);
    /* A long write has crossed the margin on its way to the guard. */
    if (noted->access == WIRE_WRITE) heap_find_overrun_at_once(noted);
  } else if (heap_find_overrun_at_once(noted)) {
    return; /* The crash is likely to come of that, and its place is not the fault's. */
  }
  stack_note(noted_stack, context);
}

static void on_signal(int number, siginfo_t* info, void* context) {
  /* Threads often crash together. The first notes its place, and then ends the process. */
  static atomic_flag is_taken = ATOMIC_FLAG_INIT;
  if (getpid() == own_process) {
    const bool is_first = !atomic_flag_test_and_set(&is_taken);
    while (!is_first && instead_of_dying != NULL) pause();
    if (!is_first) sleep(SECONDS_TO_NOTE);
    if (number != CRASH_LAST_CALL) {
      note_signal(number, info, context);
    } else if (!heap_find_overrun_at_once(noted)) { /* A damaged heap can hang an allocator. */
      stack_note(noted_stack, context);
    }
    if (instead_of_dying != NULL) instead_of_dying();
  }
  sigaction(number,
            crash_passes_signals_on ? &earlier_actions[number]
                                    : &(struct sigaction){.sa_handler = SIG_DFL},
            NULL);
  raise(number);
}

static void on_exit_call(void) {
  if (getpid() != own_process) return;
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
