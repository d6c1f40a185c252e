/* The hooks that a sanitizer's runtime looks for in the program, whether the worker or the plugin
 * has brought that runtime.
 *
 * Running a symbolizer for each report would take most of a search's time, so quantcheck adds the
 * names later. A failed allocation returns NULL for the kernel to handle, since the supervisor
 * already limits memory. */
#include <stdio.h>
#include <stdlib.h>

#define COMMON "symbolize=0:print_summary=1:allocator_may_return_null=1:"

/* ASan fills new blocks with NaNs, as the guarded heap does. */
const char* __asan_default_options(void) {
  return COMMON
      "detect_leaks=0:quarantine_size_mb=16:malloc_context_size=12:malloc_fill_byte=255:"
      "max_malloc_fill_size=4194304";
}

const char* __ubsan_default_options(void) { return COMMON "report_error_type=1"; }

/* The worker's signal handlers run only after a kernel has failed, or to hold its threads, so TSan
 * need not check them. quantcheck needs the whole path of each frame's file, which the usual format
 * leaves out. */
const char* __tsan_default_options(void) {
  return COMMON
      "report_signal_unsafe=0:die_after_fork=0:atexit_sleep_ms=0:"
      "stack_trace_format='    #%n %p %L'";
}

const char* __msan_default_options(void) { return COMMON; }

/* Makes every report fatal, in a way that leaves a stack and stops a debugger. */
void __sanitizer_report_error_summary(const char* summary) {
  fprintf(stderr, "%s\n", summary);
  abort();
}
