#include "shortage.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TWO_THREAD_STACKS = 1 << 24 };

bool shortage_denials_are_seen;

void shortage_note_memory(size_t bytes) {
  /* A request for more than the kernel may use is the kernel's own bug, such as a size that has
   * wrapped. */
  if (shared_progress != NULL && bytes >> 20 < (size_t)shared_progress->most_megabytes)
    shared_progress->stop.shortage = WIRE_NO_MEMORY;
}

void shortage_note_threads(void) {
  if (shared_progress != NULL) shared_progress->stop.shortage = WIRE_NO_THREADS;
}

/* This makes bare system calls, since it may run in a signal handler or under a sanitizer's
 * locks. */
static bool can_start_a_process(void) {
  const long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (child == 0) syscall(SYS_exit, 0);
  if (child > 0) syscall(SYS_wait4, child, NULL, 0, NULL);
  return child > 0 || errno != EAGAIN;
}

void system_look_for_shortage(void) {
  if (!shortage_denials_are_seen && !can_start_a_process()) shortage_note_threads();
  /* The kernel may have called mmap() itself, which allocator.c does not see. */
#ifdef SYS_mmap2
  const long call = SYS_mmap2;
#else
  const long call = SYS_mmap;
#endif
  const long room = syscall(call, NULL, (long)TWO_THREAD_STACKS, (long)(PROT_READ | PROT_WRITE),
                            (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
  if (room != -1) syscall(SYS_munmap, room, (long)TWO_THREAD_STACKS);
  if (room == -1 && errno == ENOMEM) shortage_note_memory(TWO_THREAD_STACKS);
}
