/* Records where each watched heap block was allocated and freed. Unwinding takes microseconds, so
 * it is done only when a failure is run again to name its block. A block is identified by the index
 * of its record in heap.c. */
#pragma once

#include "stack.h"

enum { MOST_BLOCKS = 1 << 15, ORIGIN_FRAMES = 16 };

typedef struct {
  void* frames[ORIGIN_FRAMES];
  int count;
} Origin;

void origins_begin(bool are_wanted);
/* Returns the calling thread's stack, or NULL if no origins are wanted. The result is valid until
 * that thread's next call. The caller must hold no lock, since the unwinder may allocate. */
const Origin* origins_here(void);
void origins_keep(size_t block, enum wire_stack kind, const Origin* origin);

/* Chooses the block that origins_add() reports. */
void origins_blame(size_t block);
void origins_add(Stack* stack);
