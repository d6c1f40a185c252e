/* For the worker that brings the runtime of ASan and UBSan to a plugin built with them. */
#include <stdio.h>
#include <stdlib.h>

/* A symbolizer for each report would take most of a search's time, so quantcheck adds the names. */
const char* __asan_default_options(void) {
  /* A failed allocation is the kernel's to handle, and the supervisor watches memory. */
  return "symbolize=0:detect_leaks=0:quarantine_size_mb=16:malloc_context_size=12:"
         "allocator_may_return_null=1";
}

const char* __ubsan_default_options(void) {
  return "symbolize=0:print_summary=1:report_error_type=1";
}

/* Makes every report fatal, UBSan's too, in a way that leaves a stack and stops a debugger. */
void __sanitizer_report_error_summary(const char* summary) {
  fprintf(stderr, "%s\n", summary);
  abort();
}
