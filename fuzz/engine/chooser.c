/* libFuzzer as a campaign uses it: it keeps the inputs that show something new, and chooses which
 * to change next. The campaign runs every case itself, so that `fuzz` and `check` are one search.
 *
 *   request  a word that is ignored, an input, a count of counters, and each one's index and value
 *   reply    the input to change next */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "fuzz/counters.h"
#include "worker/c/message.h"

/* libFuzzer clears and reads this section around every input. */
__attribute__((section("__libfuzzer_extra_counters"), used,
               aligned(64))) static uint8_t counters[FEEDBACK_COUNTERS];

static Message request;
static Message reply;
static bool is_asked;

_Noreturn void worker_fail(const char* what) {
  (void)what;
  _exit(1);
}

/* The program's one argument is libFuzzer's -seed=N. */
int LLVMFuzzerInitialize(int* argc, char*** argv) {
  static char max_len[32];
  snprintf(max_len, sizeof max_len, "-max_len=%d", LARGEST_FUZZ_INPUT);
  static char* words[] = {
      NULL,           NULL, "-mutate_depth=1", "-cross_over=0", max_len, "-rss_limit_mb=0",
      "-verbosity=0", NULL};
  if (*argc != 2) _exit(2);
  memcpy((void*)words, (const void*)*argv, 2 * sizeof *words);
  *argc = sizeof words / sizeof *words - 1;
  *argv = words;
  return dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) < 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  (void)seed;
  if (is_asked) {
    message_put_bytes(&reply, data, size);
    if (!message_send(&reply, STDOUT_FILENO)) _exit(0);
  }
  if (!message_receive(&request, STDIN_FILENO)) _exit(0);
  is_asked = true;
  message_take_word(&request);
  size = (size_t)message_take_word(&request);
  if (size > capacity) worker_fail("too large an input");
  memcpy(data, message_take(&request, size), size);
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  (void)data;
  /* libFuzzer starts from a single byte, and warns unless that counts for something. */
  if (size <= 1) counters[FEEDBACK_COUNTERS - 1] = 1;
  if (size <= 1 || request.position == request.size) return 0;
  for (int32_t left = message_take_word(&request); left > 0; --left) {
    const uint32_t index = (uint32_t)message_take_word(&request);
    counters[index % FEEDBACK_COUNTERS] = (uint8_t)message_take_word(&request);
  }
  return 0;
}
