/* A margin is filled with one value, so that a stray write shows. */
#ifndef QUANTCHECK_MARGIN_H
#define QUANTCHECK_MARGIN_H

#include <stddef.h>
#include <string.h>

/* The first byte that is not `fill`, or NULL. */
static inline const unsigned char* find_unfilled(const unsigned char* bytes, size_t size,
                                                 unsigned char fill) {
  if (size == 0 || (*bytes == fill && memcmp(bytes, bytes + 1, size - 1) == 0)) return NULL;
  while (*bytes == fill) ++bytes;
  return bytes;
}

#endif
