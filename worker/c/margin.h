/* A margin is filled with one value, so that a stray write shows. It is often short and ends at a
 * guard page, where the masked vectors of libc's AVX-512 code cost hundreds of cycles. */
#ifndef QUANTCHECK_MARGIN_H
#define QUANTCHECK_MARGIN_H

#include <stddef.h>
#include <string.h>

enum { LONGEST_MASKED = 32 };

static inline void fill_margin(unsigned char* bytes, size_t size, unsigned char fill) {
  if (size > 0) memset(bytes, fill, size);
}

/* The first byte that is not as `expected`, or NULL. */
static inline const unsigned char* find_changed(const unsigned char* bytes,
                                                const unsigned char* expected, size_t size) {
  if (size > LONGEST_MASKED && memcmp(bytes, expected, size) == 0) return NULL;
  for (size_t i = 0; i < size; ++i) {
    if (bytes[i] != expected[i]) return bytes + i;
  }
  return NULL;
}

static inline const unsigned char* find_unfilled(const unsigned char* bytes, size_t size,
                                                 unsigned char fill) {
  if (size == 0) return NULL;
  return *bytes != fill ? bytes : find_changed(bytes + 1, bytes, size - 1);
}

#endif
