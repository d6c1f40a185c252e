/* For the worker that brings the runtime of ASan and UBSan to a plugin built with them. */
#include <stdio.h>
#include <unistd.h>

const char* __asan_default_options(void) {
  /* A failed allocation is the kernel's to handle, and the supervisor watches memory. */
  return "detect_leaks=0:quarantine_size_mb=16:malloc_context_size=0:allocator_may_return_null=1";
}

const char* __ubsan_default_options(void) { return "print_summary=1:report_error_type=1"; }

/* A finding quotes the kernel's last words, so they end with the summary. This also makes every
 * report of UBSan's fatal. */
void __sanitizer_report_error_summary(const char* summary) {
  fprintf(stderr, "\f%s\n", summary);
  _exit(1);
}
