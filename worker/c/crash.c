#include "crash.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <execinfo.h>
#else
#define backtrace(frames, most) 0
#endif

#include "buffers.h"
#include "heap.h"

enum { SIGNAL_STACK_SIZE = 1 << 17, MOST_FRAMES = 24, SECONDS_TO_NOTE = 2 };

static struct wire_stop* noted;

static void* instruction_of(const ucontext_t* context) {
  void* address = NULL;
#if defined(__x86_64__)
  memcpy((void*)&address, &context->uc_mcontext.gregs[REG_RIP], sizeof address);
#elif defined(__aarch64__)
  memcpy((void*)&address, &context->uc_mcontext.pc, sizeof address);
#else
  (void)context;
#endif
  return address;
}

static enum wire_access access_of(const ucontext_t* context) {
#ifdef __x86_64__
  return (context->uc_mcontext.gregs[REG_ERR] & 2) != 0 ? WIRE_WRITE : WIRE_READ;
#else
  (void)context;
  return WIRE_UNKNOWN_ACCESS;
#endif
}

/* False for the language's runtime: abort() and memcpy() are where many faults end. */
static bool note_place(const void* code) {
  Dl_info info;
  if (dladdr(code, &info) == 0) {
    strcpy(noted->place, "generated code");
    return true;
  }
  const char* slash = strrchr(info.dli_fname, '/');
  const char* file = slash == NULL ? info.dli_fname : slash + 1;
  snprintf(noted->place, sizeof noted->place, "%.60s+0x%tx", file,
           (const char*)code - (const char*)info.dli_fbase);
  static const char* const runtimes[] = {"libc.so", "libpthread.so", "libstdc++.so", "libgcc_s.so"};
  for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; ++i) {
    if (strncmp(file, runtimes[i], strlen(runtimes[i])) == 0) return false;
  }
  return true;
}

static void find_place(const void* instruction) {
  if (instruction == NULL || note_place(instruction)) return;
  void* frames[MOST_FRAMES];
  const int count = backtrace(frames, MOST_FRAMES);
  int frame = 0;
  while (frame < count && frames[frame] != instruction) ++frame;
  while (++frame < count && !note_place(frames[frame])) {
  }
}

static void on_signal(int number, siginfo_t* info, void* context) {
  /* Threads often crash together. The first notes its place, and then ends the process. */
  static atomic_flag is_taken = ATOMIC_FLAG_INIT;
  if (atomic_flag_test_and_set(&is_taken)) sleep(SECONDS_TO_NOTE);
  const bool is_access = number == SIGSEGV || number == SIGBUS;
  noted->is_caught = 1;
  noted->follows_efault = errno == EFAULT;
  noted->is_null =
      number == SIGSEGV && info->si_code == SEGV_MAPERR && (uintptr_t)info->si_addr < 4096;
  if (is_access && info->si_code > 0 && buffers_find_owner(info->si_addr, noted)) {
    noted->access = access_of(context);
  } else if (!heap_find_overrun_at_once(noted)) { /* A crash is likely to come of that. */
    find_place(instruction_of(context));
  }
  signal(number, SIG_DFL);
  raise(number);
}

void crash_catch_signals(struct wire_stop* stop) {
  static char stack[SIGNAL_STACK_SIZE];
  static const int fatal[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP};
  noted = stop;
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigfillset(&action.sa_mask);
  for (size_t i = 0; i < sizeof fatal / sizeof *fatal; ++i) sigaction(fatal[i], &action, NULL);
}

void crash_load_unwinder(void) {
  static bool is_loaded;
  void* frame = NULL;
  if (!is_loaded) (void)backtrace(&frame, 1);
  is_loaded = true;
}
