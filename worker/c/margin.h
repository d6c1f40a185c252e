/* The fills of margins and heap blocks. A margin holds one value throughout, so that an
 * out-of-bounds write shows as a changed byte. A margin is often short and ends at a guard page,
 * where the masked vectors of libc's AVX-512 code cost hundreds of cycles, so short ranges are
 * compared byte by byte. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

#include "wire.h"

enum { LONGEST_MASKED = 32 };

static inline void fill_margin(unsigned char* bytes, size_t size, unsigned char fill) {
  if (size > 0) memset(bytes, fill, size);
}

/* The first pattern is a NaN in every float type, which survives a multiplication by zero. The
 * other two are huge floats, for code that drops a NaN in a min or a max. All three are large as
 * integers. */
static inline void fill_new_block(unsigned char* bytes, size_t size,
                                  enum wire_placement placement) {
  static const uint32_t patterns[WIRE_PLACEMENTS] = {0x7FF57FF5, 0xF6F6F6F6, 0x71717171};
  const uint32_t pattern = patterns[placement];
  for (const unsigned char* end = bytes + size; bytes < end;) {
    const size_t phase = (uintptr_t)bytes % sizeof(wchar_t);
    const size_t words = phase == 0 ? (size_t)(end - bytes) / sizeof(wchar_t) : 0;
    if (words > 0) {
      wmemset((wchar_t*)bytes, (wchar_t)pattern, words);
      bytes += words * sizeof(wchar_t);
    } else {
      *bytes++ = (unsigned char)(pattern >> 8 * phase);
    }
  }
}

static inline unsigned char fill_of_freed_block(enum wire_placement placement, int32_t options) {
  static const unsigned char fills[WIRE_PLACEMENTS] = {0x6B, 0xEB, 0x5D};
  return (options & WIRE_ZEROES_FREED_BLOCKS) != 0 ? 0 : fills[placement];
}

/* Returns the first byte that differs from `expected`, or NULL. */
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

/* Returns the first changed byte in the margins around `size` bytes of data, or NULL. */
static inline const unsigned char* find_in_margins(const unsigned char* data, size_t size,
                                                   size_t before, size_t after,
                                                   unsigned char fill) {
  const unsigned char* past = find_unfilled(data + size, after, fill);
  return past != NULL ? past : find_unfilled(data - before, before, fill);
}

/* Describes a write at `offset` from the start of a buffer. Returns true, for the convenience of
 * functions that say whether they found damage. */
static inline bool note_bad_write(struct wire_stop* stop, int32_t reason, int32_t buffer,
                                  size_t size, ptrdiff_t offset) {
  stop->reason = reason;
  stop->code = (int32_t)offset;
  stop->buffer = buffer;
  stop->buffer_size = (int32_t)size;
  stop->access = WIRE_WRITE;
  return true;
}
