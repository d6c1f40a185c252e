/* The system calls that newlib needs: printing, and the ways to end a program. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../printed.h"
#include "core.h"

enum { KEPT = 1024, ABORTED = 6 };

#define CALLER ((uintptr_t)__builtin_return_address(0) - 2)

static char printed[KEPT];
static size_t printed_size;

void printed_clear(void) { printed_size = 0; }

void printed_begin_placement(void) { printed_clear(); }

void printed_put(Message* message) {
  message_put_bytes(message, printed, printed_size);
  message_put_word(message, (int32_t)printed_size);
}

/* Only the last KEPT bytes of the output are kept. */
int _write(int file, const char* text, int size) {
  (void)file;
  const size_t added = at_most((size_t)size, KEPT);
  const size_t kept = at_most(printed_size, KEPT - added);
  memmove(printed, printed + printed_size - kept, kept);
  memcpy(printed + kept, text + size - added, added);
  printed_size = kept + added;
  return size;
}

void abort(void) { abandon(WIRE_SIGNALLED, ABORTED, "abort()", CALLER); }

void exit(int status) { abandon(WIRE_EXITED, status & 0xFF, NULL, CALLER); }

void __assert_func(const char* file, int line, const char* function, const char* expression) {
  (void)file, (void)line, (void)function;
  printf("%s\n", expression);
  abandon(WIRE_SIGNALLED, ABORTED, "a failed assertion", CALLER);
}

/* There are no files. */
int _close(void) { return -1; }
int _fstat(void) { return -1; }
int _isatty(void) { return 0; }
int _lseek(void) { return -1; }
int _read(void) { return -1; }
