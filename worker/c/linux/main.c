/* The worker's supervisor. It forks a process to run kernels, and reports how that process died. A
 * crash is thus an ordinary answer, and silence can only mean a lost connection. The worker is
 * written in C so that a plugin can bring its own C++ runtime, and so that it builds for a target
 * that has only libc. */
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
#include "printed.h"
#include "serve.h"

enum { POLL_MS = 20, LAST_CALL_MS = 200, HEAP_KEPT = 1 << 25 };

typedef struct {
  pid_t pid;
  int lifeline;
  int status;
  bool timed_out;
  int32_t exceeded_megabytes;
  int64_t deadline;
  int64_t starved;
  int64_t starved_before_call;
} Child;

/* Returns false where there is no /proc. */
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

/* This counts only anonymous memory, so that a large library's code is not taken for growth. */
static int64_t megabytes_of(pid_t pid) {
  long long resident = 0;
  long long shared = 0;
  if (!read_two_numbers(pid, "statm", "%*s %lld %lld", &resident, &shared)) return 0;
  return (resident - shared) * sysconf(_SC_PAGESIZE) >> 20;
}

/* Returns how long the process has been ready to run without getting a core, or 0 if the system
 * does not say. */
static int64_t starved_ms_of(pid_t pid) {
  long long running_ns = 0;
  long long waiting_ns = 0;
  return read_two_numbers(pid, "schedstat", "%lld %lld", &running_ns, &waiting_ns)
             ? waiting_ns / 1000000
             : 0;
}

/* The time that a call has waited for a core does not count, so that a busy machine causes no false
 * hang. */
static bool is_overdue(Child* child, int64_t deadline) {
  const int64_t starved = starved_ms_of(child->pid);
  /* A new deadline means that a new call has begun since the last poll. */
  if (deadline != child->deadline) child->starved_before_call = child->starved;
  child->deadline = deadline;
  child->starved = starved;
  return now_ms() > deadline + starved - child->starved_before_call;
}

/* Returns false if quantcheck has gone. The child is then killed, even in the middle of a hang. */
static bool await_death(Child* child, int requests, const Progress* progress) {
  struct pollfd watched[] = {{requests, 0, 0}, {child->lifeline, 0, 0}};
  bool connected = true;
  int64_t kill_ms = INT64_MAX;
  while (waitpid(child->pid, &child->status, WNOHANG) == 0) {
    /* The lifeline closes as the child exits, so from then on the wait is short. */
    const bool closed = watched[1].fd < 0;
    if (closed) usleep(100);
    poll(watched, 2, closed ? 0 : POLL_MS);
    if (watched[1].revents != 0) watched[1].fd = -1;
    printed_trim();
    connected = watched[0].revents == 0;
    const int64_t deadline = progress->deadline_ms;
    if (deadline != 0 && is_overdue(child, deadline)) child->timed_out = true;
    const int32_t limit = progress->most_megabytes;
    if (deadline != 0 && !closed && megabytes_of(child->pid) > limit)
      child->exceeded_megabytes = limit;
    if ((child->timed_out || child->exceeded_megabytes > 0) && kill_ms == INT64_MAX) {
      kill(child->pid, CRASH_LAST_CALL);
      kill_ms = now_ms() + LAST_CALL_MS;
    }
    if (now_ms() > kill_ms || !connected) kill(child->pid, SIGKILL);
  }
  kill(-child->pid, SIGKILL); /* This ends any process that the kernel has started. */
  return connected;
}

static bool report_death(const Child* child, const Progress* progress, int replies) {
  static Message reply;
  struct wire_stop stop = progress->stop;
  stop.has_died = 1;
  if (wire_is_bad_access(stop.reason)) {
    /* The bad access came first, and may be the cause of whatever ended the process. */
  } else if (child->exceeded_megabytes > 0) {
    stop.reason = WIRE_OUT_OF_MEMORY;
    stop.code = child->exceeded_megabytes;
  } else if (child->timed_out) {
    stop.reason = WIRE_TIMED_OUT;
  } else if (stop.is_caught == 0 && stop.reason != WIRE_WORKER_ERROR) {
    stop.reason = WIFSIGNALED(child->status) ? WIRE_SIGNALLED : WIRE_EXITED;
    stop.code = WIFSIGNALED(child->status) ? WTERMSIG(child->status) : WEXITSTATUS(child->status);
  }
  put_stop(&reply, &stop, NULL, &progress->stack);
  return message_send(&reply, replies);
}

static void set_up_for_kernels(void) {
  setvbuf(stdout, NULL, _IONBF, 0); /* A crash would lose what is buffered. */
  /* Spinning threads starve each other when a case asks for more of them than there are cores. */
  setenv("OMP_WAIT_POLICY", "PASSIVE", 0);
  setenv("KMP_BLOCKTIME", "0", 0);
#ifdef M_TRIM_THRESHOLD
  mallopt(M_TRIM_THRESHOLD, HEAP_KEPT);
  mallopt(M_MMAP_THRESHOLD, HEAP_KEPT / 8);
#endif
}

static int supervise(const char* plugin_path, bool preload) {
  const int requests = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
  const int replies = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
  /* What a kernel prints or reads must not be taken for a message. */
  const int nothing = open("/dev/null", O_RDONLY);
  if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    worker_fail("cannot redirect the standard streams");
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  printed_open();
  Progress* progress =
      mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (progress == MAP_FAILED) worker_fail("cannot share memory");
  /* Preloading suits only a library that starts no thread as it loads, since a fork would lose the
   * thread. */
  if (preload) loader_load(plugin_path);

  while (true) {
    int lifeline[2];
    progress->state = IDLE;
    progress->deadline_ms = 0;
    if (pipe2(lifeline, O_CLOEXEC) != 0) worker_fail("cannot make a pipe");
    Child child = {.pid = fork(), .lifeline = lifeline[0]};
    if (child.pid < 0) worker_fail("cannot fork");
    if (child.pid == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      setpgid(0, 0);
      printed_capture();
      crash_catch(&progress->stop, &progress->stack, NULL);
      serve(plugin_path, requests, replies, progress);
      _exit(0);
    }
    close(lifeline[1]);
    if (!await_death(&child, requests, progress) || progress->state == FINISHED) return 0;
    close(lifeline[0]);
    /* The child died outside a request, so half a message may have gone either way and the
     * connection is unusable. */
    if (progress->state != WORKING && WIFSIGNALED(child.status))
      return WIRE_IDLE_DEATH + WTERMSIG(child.status);
    if (progress->state == REPLYING) return 1;
    if (progress->state == WORKING && !report_death(&child, progress, replies)) return 1;
  }
}

int main(int argc, char** argv) {
  const bool preload = argc > 2 && strcmp(argv[argc - 1], "--preload") == 0;
  if (preload) --argc;
  set_up_for_kernels();
  if (argc == 6 && strcmp(argv[2], "--attached") == 0)
    serve_attached(argv[1], atoi(argv[3]), atoi(argv[4]), atoi(argv[5]));
  if (argc != 2) worker_fail("quantcheck starts this program; it is not for use by hand");
  return supervise(argv[1], preload);
}
