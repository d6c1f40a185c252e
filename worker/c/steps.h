/* A step is one call into the kernel, and has a deadline of its own. Steps holds the state of all
 * the steps of one request.
 *
 * A function here that returns false has put the reason into the reply, and the request ends
 * there. */
#pragma once

#include <quantcheck/kernel.h>

#include "message.h"
#include "stack.h"

typedef struct {
  Message* request;
  Message* reply;
  /* `whereabouts` and `stack` are kept up to date, to be reported if the kernel dies. */
  struct wire_stop* whereabouts;
  Stack* stack;
  const qc_kernel* self;
  qc_kernel kernel; /* This is the copy from plugin_fields(). */
  int32_t timeout_ms;
  int64_t step_start_ns;
  int64_t longest_ns;
  bool has_clobbered;
} Steps;

void put_stop(Message* message, const struct wire_stop* stop, const char* text, const Stack* stack);

void steps_begin(Steps* steps, enum wire_step step, int32_t call);
int64_t steps_end(Steps* steps); /* Returns the step's nanoseconds. */
bool steps_stop(Steps* steps, enum wire_reason reason, int32_t code, const char* text);

/* Reads the problems of that many operators from the request. */
void steps_take_problems(Steps* steps, int32_t operators);
void steps_place_tensors(Steps* steps, enum wire_placement placement);
/* Returns the path of the last call, or NULL if the kernel declines any call. */
const char* steps_select(Steps* steps);

/* Calls prepare(), run() or release(). The first call that leaves a register changed is reported.
 * The run then goes on, so that a changed register cannot hide a wrong result. */
int32_t steps_call(Steps* steps, uintptr_t function, const void* second, void* third);
/* Checks for damage, and then checks the status that the step has returned. */
bool steps_went_well(Steps* steps, int32_t status);

static inline int64_t now_ms(void) { return system_now_ns() / 1000000; }
