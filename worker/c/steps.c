#include "steps.h"

#include "buffers.h"
#include "heap.h"
#include "origins.h"
#include "printed.h"
#include "problem.h"
#include "registers.h"

void put_stop(Message* message, const struct wire_stop* stop, const char* text,
              const Stack* stack) {
  const int32_t count = stack->count;
  message_put_word(message, WIRE_STOPPED);
  message_put(message, stop, sizeof *stop);
  message_put_text(message, text);
  printed_put(message);
  message_put_word(message, count);
  message_put(message, stack->frames, (size_t)count * sizeof *stack->frames);
}

void steps_begin(Steps* steps, enum wire_step step, int32_t call) {
  steps->whereabouts->step = step;
  steps->whereabouts->call = call;
  steps->step_start_ns = system_now_ns();
  system_begin_step(steps->step_start_ns / 1000000 + steps->timeout_ms);
}

int64_t steps_end(Steps* steps) {
  const int64_t elapsed = system_now_ns() - steps->step_start_ns;
  if (elapsed > steps->longest_ns) steps->longest_ns = elapsed;
  return elapsed;
}

bool steps_stop(Steps* steps, enum wire_reason reason, int32_t code, const char* text) {
  struct wire_stop stopped = *steps->whereabouts;
  stopped.reason = reason;
  stopped.code = code;
  put_stop(steps->reply, &stopped, text, steps->stack);
  steps->stack->count = 0;
  return false;
}

void steps_take_problems(Steps* steps, int32_t operators) {
  problem_take(steps->request);
  while (--operators > 0) problem_take_another(steps->request);
  system_allow_for(problem_bytes());
}

void steps_place_tensors(Steps* steps, enum wire_placement placement) {
  steps->whereabouts->placement = placement;
  problem_place(placement, (size_t)steps->kernel.alignment);
}

const char* steps_select(Steps* steps) {
  const char* path = "";
  buffers_reset(WIRE_AT_END);
  for (int32_t i = 0; i < problem_call_count() && steps->kernel.select != NULL; ++i) {
    steps_begin(steps, WIRE_SELECTING, i);
    path = steps->kernel.select(steps->self, problem_call(i));
    if (path == NULL) break;
  }
  return path;
}

int32_t steps_call(Steps* steps, uintptr_t function, const void* second, void* third) {
  const bool may_set_modes = (steps->kernel.flags & QC_SETS_FLOAT_MODES) != 0;
  Clobber clobber;
  const int32_t status =
      registers_call(function, steps->self, second, third, may_set_modes, &clobber);
  /* The stack may already describe an overrun that the process has survived, and must then be
   * kept. */
  if (clobber.name == NULL || steps->has_clobbered || steps->stack->count > 0) return status;
  steps->has_clobbered = true;
  stack_note_function(steps->stack, function);
  steps_stop(steps, WIRE_CLOBBERED, clobber.kind, clobber.name);
  return status;
}

bool steps_went_well(Steps* steps, int32_t status) {
  steps_end(steps);
  struct wire_stop damage = *steps->whereabouts;
  if (wire_is_bad_access(damage.reason) || buffers_find_damage(&damage) ||
      heap_find_damage(&damage)) {
    if (damage.buffer == WIRE_HEAP_BLOCK) origins_add(steps->stack);
    put_stop(steps->reply, &damage, NULL, steps->stack);
    return false;
  }
  if (status == QC_OK) return true;
  const qc_kernel* kernel = &steps->kernel;
  if (status != QC_UNSUPPORTED) {
    system_look_for_shortage();
    stack_note_function(steps->stack, damage.step == WIRE_PREPARING ? (uintptr_t)kernel->prepare
                                                                    : (uintptr_t)kernel->run);
  }
  return steps_stop(steps, status == QC_UNSUPPORTED ? WIRE_REFUSED : WIRE_KERNEL_ERROR, status,
                    kernel->last_error == NULL ? NULL : kernel->last_error(steps->self));
}
