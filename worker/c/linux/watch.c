#include "watch.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { MOST_WATCHED = 64, PAGE = 4096, WIDEST_STORE = 64, TRAP_FLAG = 0x100 };

typedef struct {
  unsigned char* byte;
  unsigned char value;
  bool is_armed;
} Watched;

static Watched watched[MOST_WATCHED];
static atomic_int watched_count;
static struct wire_stop wanted;
static Stack* culprit; /* This is NULL unless a watch is under way. */
static atomic_bool is_found;
static struct sigaction usual_fault_action;
static struct sigaction usual_trap_action;

static void protect(const Watched* one, bool is_closed) {
  mprotect(one->byte - (uintptr_t)one->byte % PAGE, PAGE,
           is_closed ? PROT_READ : PROT_READ | PROT_WRITE);
}

static void protect_all(bool is_closed) {
  for (int i = 0; i < watched_count; ++i) {
    if (watched[i].is_armed) protect(&watched[i], is_closed);
  }
}

#ifdef __x86_64__
static void on_write(int number, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const uintptr_t address = (uintptr_t)info->si_addr;
  bool is_ours = false;
  for (int i = 0; i < watched_count && info->si_code == SEGV_ACCERR; ++i) {
    const uintptr_t byte = (uintptr_t)watched[i].byte;
    if (address / PAGE != byte / PAGE) continue;
    is_ours = true;
    protect(&watched[i], false);
    if (watched[i].is_armed && !is_found && byte - address < WIDEST_STORE)
      stack_note(culprit, context);
  }
  if (is_ours) {
    ((ucontext_t*)context)->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
  } else {
    sigaction(number, &usual_fault_action, NULL); /* The fault recurs, for the usual handler. */
  }
  errno = saved_errno;
}

static void on_step(int number, siginfo_t* info, void* context) {
  (void)number, (void)info;
  const int saved_errno = errno;
  ((ucontext_t*)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
  for (int i = 0; i < watched_count; ++i) {
    if (watched[i].is_armed && *watched[i].byte != watched[i].value) is_found = true;
  }
  if (!is_found) culprit->count = 0;
  protect_all(!is_found);
  errno = saved_errno;
}

void watch_begin(const struct wire_stop* damage, Stack* stack) {
  wanted = *damage;
  watched_count = 0;
  is_found = false;
  culprit = stack;
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_write, .sa_flags = SA_SIGINFO},
            &usual_fault_action);
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO},
            &usual_trap_action);
}
#else
void watch_begin(const struct wire_stop* damage, Stack* stack) { (void)damage, (void)stack; }
#endif

void watch_end(void) {
  if (culprit == NULL) return;
  protect_all(false);
  sigaction(SIGSEGV, &usual_fault_action, NULL);
  sigaction(SIGTRAP, &usual_trap_action, NULL);
  culprit = NULL;
}

void watch_offer(enum wire_buffer role, void* data, size_t size, bool is_writable) {
  if (culprit == NULL || is_found || watched_count == MOST_WATCHED ||
      (int32_t)role != wanted.buffer || size != (size_t)wanted.buffer_size ||
      (is_writable && wanted.reason != WIRE_CHANGED_GAP && wanted.code >= 0 &&
       wanted.code < wanted.buffer_size))
    return;
  unsigned char* byte = (unsigned char*)data + wanted.code;
  Watched* one = &watched[watched_count];
  *one = (Watched){byte, *byte, true};
  ++watched_count;
  protect(one, true);
}

void watch_forget(const void* data) {
  for (int i = 0; culprit != NULL && i < watched_count; ++i) {
    if (watched[i].byte - wanted.code != data) continue;
    watched[i].is_armed = false;
    protect(&watched[i], false);
    protect_all(!is_found); /* Another watched byte may share the page. */
  }
}
