/* Where each watched heap block was allocated and freed. Unwinding takes microseconds, so it is
 * done only when a failure is run again to name its block. Blocks go by the numbers that heap.c
 * gives. */
#ifndef QUANTCHECK_ORIGINS_H
#define QUANTCHECK_ORIGINS_H

#include "stack.h"

enum { MOST_BLOCKS = 1 << 15, ORIGIN_FRAMES = 16 };

typedef struct {
  void* frames[ORIGIN_FRAMES];
  int count;
} Origin;

void origins_begin(bool are_wanted);
/* The calling thread's stack, valid until its next call; NULL if none is wanted. The caller must
 * hold no lock, since the unwinder may allocate. */
const Origin* origins_here(void);
void origins_keep(size_t block, enum wire_stack kind, const Origin* origin);

/* Chooses the block that origins_add() reports. */
void origins_blame(size_t block);
void origins_add(Stack* stack);

#endif
