#include "origins.h"

#include <stdatomic.h>

typedef struct {
  Origin allocated;
  Origin freed;
} Origins;

static Origins origins[MOST_BLOCKS];
static Origins blamed;
static atomic_bool is_recording;

void origins_begin(bool are_wanted) {
  is_recording = are_wanted;
  blamed.allocated.count = blamed.freed.count = 0;
}

const Origin* origins_here(void) {
  static _Thread_local Origin here;
  static _Thread_local volatile bool is_unwinding;
  if (!is_recording || is_unwinding) return NULL;
  is_unwinding = true;
  here.count = stack_unwind(here.frames, ORIGIN_FRAMES);
  is_unwinding = false;
  return &here;
}

void origins_keep(size_t block, enum wire_stack kind, const Origin* origin) {
  if (!is_recording) return;
  origins[block].freed.count = 0;
  Origin* kept = kind == WIRE_FREED_AT ? &origins[block].freed : &origins[block].allocated;
  *kept = origin != NULL ? *origin : (Origin){.count = 0};
}

void origins_blame(size_t block) {
  if (is_recording) blamed = origins[block];
}

void origins_add(Stack* stack) {
  stack_add(stack, WIRE_ALLOCATED_AT, blamed.allocated.frames, blamed.allocated.count);
  stack_add(stack, WIRE_FREED_AT, blamed.freed.frames, blamed.freed.count);
}
