#include "printed.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

enum { KEPT = 1 << 16 };

static int file = -1;
static off_t placement_start;

static off_t size_so_far(void) { return file < 0 ? 0 : lseek(file, 0, SEEK_END); }

void printed_open(void) {
  file = memfd_create("printed", MFD_CLOEXEC);
  if (file < 0 || fcntl(file, F_SETFL, O_APPEND) != 0)
    worker_fail("cannot keep what the kernel prints");
  signal(SIGXFSZ, SIG_IGN); /* A limit on the size of files must not kill a kernel that prints. */
}

void printed_capture(void) {
  dup2(file, STDOUT_FILENO);
  dup2(file, STDERR_FILENO);
}

void printed_begin_placement(void) { placement_start = size_so_far(); }

void printed_clear(void) {
  placement_start = 0;
  if (size_so_far() > 0 && ftruncate(file, 0) != 0)
    worker_fail("cannot clear what the kernel printed");
}

void printed_trim(void) {
  const off_t size = size_so_far();
  if (size > 16 * (off_t)KEPT)
    fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, size - KEPT);
}

void printed_put(Message* message) {
  static char text[KEPT];
  const off_t size = size_so_far();
  const ssize_t count = size > 0 ? pread(file, text, KEPT, size > KEPT ? size - KEPT : 0) : 0;
  message_put_bytes(message, text, count > 0 ? (size_t)count : 0);
  message_put_word(message, (int32_t)at_most((size_t)(size - placement_start), KEPT));
}
