/* The calls into one kernel during one request. Each is a step, with a deadline of its own.
 *
 * A function that returns false has put the reason into the reply, and the request ends there. */
#ifndef QUANTCHECK_STEPS_H
#define QUANTCHECK_STEPS_H

#include <quantcheck/kernel.h>

#include "message.h"
#include "stack.h"

typedef struct {
  Message* request;
  Message* reply;
  struct wire_stop* whereabouts; /* These two follow the kernel, in case it dies. */
  Stack* stack;
  const qc_kernel* self;
  qc_kernel kernel; /* As plugin_fields() gives it. */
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
/* The last call's path, or NULL if a call is declined. */
const char* steps_select(Steps* steps);

/* Calls prepare(), run() or release(). The first that leaves a register changed is reported, and
 * the run goes on, since that must not hide a wrong result. */
int32_t steps_call(Steps* steps, uintptr_t function, const void* second, void* third);
/* Looks for damage, and then at the status that the step has returned. */
bool steps_went_well(Steps* steps, int32_t status);

static inline int64_t now_ms(void) { return system_now_ns() / 1000000; }

#endif
