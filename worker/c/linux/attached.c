/* The worker of `replay --debug`. The process that the user started has become the worker, and
 * quantcheck goes on as its child, here called the judge. There is no supervisor, so nothing comes
 * between the kernel and a debugger or the terminal. */
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "crash.h"
#include "serve.h"

static Progress progress;
static int request_pipe;
static int reply_pipe;
static pid_t judging_process;

static _Noreturn void exit_as_judge(void) {
  int status = 0;
  pid_t ended = 0;
  do {
    ended = waitpid(judging_process, &status, 0);
  } while (ended < 0 && errno == EINTR);
  _exit(ended > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 2);
}

/* No new process can be started here, so this death is the answer to every request from now on. */
static void answer_as_dead(void) {
  static Message message;
  struct wire_stop stop = progress.stop;
  stop.has_died = 1;
  bool is_asked = progress.state == WORKING;
  progress.state = FINISHED;
  while (is_asked || message_receive(&message, request_pipe)) {
    is_asked = false;
    message.size = 0;
    put_stop(&message, &stop, NULL, &progress.stack);
    message_send(&message, reply_pipe);
  }
  exit_as_judge();
}

void serve_attached(const char* plugin_path, int requests, int replies, pid_t judge) {
  if (fcntl(requests, F_SETFD, FD_CLOEXEC) != 0 || fcntl(replies, F_SETFD, FD_CLOEXEC) != 0)
    worker_fail("--debug needs a worker that runs on this machine");
  request_pipe = requests;
  reply_pipe = replies;
  judging_process = judge;
  crash_catch(&progress.stop, &progress.stack, answer_as_dead);
  while (serve(plugin_path, requests, replies, &progress)) {
  }
  exit_as_judge();
}
