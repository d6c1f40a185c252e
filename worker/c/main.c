/* The worker's supervisor: it forks a process to run kernels, and reports how that one died. A dead
 * kernel is thus an answer, and only a dead connection is silence. Written in C so that a plugin
 * brings its own C++ runtime, and so that it builds for a target with libc alone. */
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "crash.h"
#include "message.h"
#include "plugin.h"
#include "serve.h"

enum { POLL_MS = 20, LOG_SIZE = 1024, HEAP_KEPT = 1 << 25 };

typedef struct {
  pid_t pid;
  int log;
  char last_words[LOG_SIZE + 1];
  int status;
  bool timed_out;
  int32_t exceeded_megabytes;
  int64_t deadline;
  int64_t starved;
  int64_t starved_before_call;
} Child;

/* Keeps the end of what the kernel printed. False once there is no more to come. */
static bool drain_log(Child* child) {
  char text[LOG_SIZE];
  const ssize_t count = read(child->log, text, sizeof text);
  if (count <= 0) return false;
  const size_t old = strlen(child->last_words);
  const size_t kept = old + (size_t)count > LOG_SIZE ? LOG_SIZE - (size_t)count : old;
  memmove(child->last_words, child->last_words + old - kept, kept);
  memcpy(child->last_words + kept, text, (size_t)count);
  child->last_words[kept + (size_t)count] = '\0';
  /* The sanitized worker starts a new page for the summary of a report. */
  const char* page = strrchr(child->last_words, '\f');
  if (page != NULL) memmove(child->last_words, page + 1, strlen(page));
  return true;
}

/* False where there is no /proc. */
static bool read_two_numbers(pid_t pid, const char* name, const char* format, long long* first,
                             long long* second) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
  FILE* file = fopen(path, "re");
  if (file == NULL) return false;
  const bool is_read = fscanf(file, format, first, second) == 2;
  fclose(file);
  return is_read;
}

/* Anonymous memory only: a large library's code is no growth. */
static int64_t megabytes_of(pid_t pid) {
  long long resident = 0;
  long long shared = 0;
  if (!read_two_numbers(pid, "statm", "%*s %lld %lld", &resident, &shared)) return 0;
  return (resident - shared) * sysconf(_SC_PAGESIZE) >> 20;
}

/* How long it has been ready to run and had no core. 0 where the system does not say. */
static int64_t starved_ms_of(pid_t pid) {
  long long running_ns = 0;
  long long waiting_ns = 0;
  return read_two_numbers(pid, "schedstat", "%lld %lld", &running_ns, &waiting_ns)
             ? waiting_ns / 1000000
             : 0;
}

/* A busy machine accuses nobody: the time that a call has waited for a core does not count. */
static bool is_overdue(Child* child, int64_t deadline) {
  const int64_t starved = starved_ms_of(child->pid);
  /* A new deadline is a new call, which began after the last look. */
  if (deadline != child->deadline) child->starved_before_call = child->starved;
  child->deadline = deadline;
  child->starved = starved;
  return now_ms() > deadline + starved - child->starved_before_call;
}

/* False if quantcheck has gone, which must end the child even in the middle of a hang. */
static bool await_death(Child* child, int requests, const Progress* progress) {
  struct pollfd watched[] = {{requests, 0, 0}, {child->log, POLLIN, 0}};
  bool connected = true;
  while (waitpid(child->pid, &child->status, WNOHANG) == 0) {
    /* The log closes as the child exits, so from then on the wait is short. */
    const bool closed = watched[1].fd < 0;
    if (closed) usleep(100);
    poll(watched, 2, closed ? 0 : POLL_MS);
    if (watched[1].revents != 0 && !drain_log(child)) watched[1].fd = -1;
    connected = watched[0].revents == 0;
    const int64_t deadline = progress->deadline_ms;
    if (deadline != 0 && is_overdue(child, deadline)) child->timed_out = true;
    const int32_t limit = progress->most_megabytes;
    if (deadline != 0 && !closed && megabytes_of(child->pid) > limit)
      child->exceeded_megabytes = limit;
    if (child->timed_out || child->exceeded_megabytes > 0 || !connected) kill(child->pid, SIGKILL);
  }
  kill(-child->pid, SIGKILL); /* The processes that the kernel has started. */
  while (watched[1].fd >= 0 && poll(&watched[1], 1, 0) > 0 && drain_log(child)) {
  }
  return connected;
}

static bool report_death(const Child* child, struct wire_stop stop, int replies) {
  static Message reply;
  if (child->exceeded_megabytes > 0) {
    stop.reason = WIRE_OUT_OF_MEMORY;
    stop.code = child->exceeded_megabytes;
  } else if (child->timed_out) {
    stop.reason = WIRE_TIMED_OUT;
  } else if (stop.reason != WIRE_STRAY_ACCESS && stop.reason != WIRE_WORKER_ERROR) {
    stop.reason = WIFSIGNALED(child->status) ? WIRE_SIGNALLED : WIRE_EXITED;
    stop.code = WIFSIGNALED(child->status) ? WTERMSIG(child->status) : WEXITSTATUS(child->status);
  }
  message_put_stop(&reply, &stop, child->last_words);
  return message_send(&reply, replies);
}

static void set_up_process(void) {
  /* What a kernel prints or reads must not be taken for a message. */
  const int nothing = open("/dev/null", O_RDONLY);
  if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
    worker_fail("cannot redirect the standard streams");
  }
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  /* Spinning threads starve each other when a case asks for more of them than there are cores. */
  setenv("OMP_WAIT_POLICY", "PASSIVE", 0);
  setenv("KMP_BLOCKTIME", "0", 0);
#ifdef M_TRIM_THRESHOLD
  mallopt(M_TRIM_THRESHOLD, HEAP_KEPT);
  mallopt(M_MMAP_THRESHOLD, HEAP_KEPT / 8);
#endif
}

int main(int argc, char** argv) {
  const bool preload = argc == 3 && strcmp(argv[2], "--preload") == 0;
  if (argc != 2 && !preload)
    worker_fail("usage: quantcheck-worker PLUGIN [--preload]; quantcheck starts it");
  const int requests = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
  const int replies = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  set_up_process();
  Progress* progress =
      mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (progress == MAP_FAILED) worker_fail("cannot share memory");
  /* Only for libraries that start no thread as they load: a fork would lose it. */
  if (preload && plugin_load(argv[1]) == NULL) crash_load_unwinder();

  while (true) {
    int log[2];
    progress->state = IDLE;
    progress->deadline_ms = 0;
    if (pipe(log) != 0) worker_fail("cannot make a pipe");
    Child child = {.pid = fork(), .log = log[0]};
    if (child.pid < 0) worker_fail("cannot fork");
    if (child.pid == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      setpgid(0, 0);
      dup2(log[1], STDOUT_FILENO);
      dup2(log[1], STDERR_FILENO);
      close(log[0]);
      close(log[1]);
      serve(argv[1], requests, replies, progress);
    }
    close(log[1]);
    if (!await_death(&child, requests, progress) || progress->state == FINISHED) return 0;
    close(log[0]);
    /* Half a message may have gone either way, which cannot be mended. */
    if (progress->state != WORKING && WIFSIGNALED(child.status))
      return WIRE_IDLE_DEATH + WTERMSIG(child.status);
    if (progress->state == REPLYING) return 1;
    if (progress->state == WORKING && !report_death(&child, progress->stop, replies)) return 1;
  }
}
