/* Runs a case in each placement, with every guard on. */
#include <string.h>

#include "answer.h"
#include "buffers.h"
#include "heap.h"
#include "origins.h"
#include "overlap.h"
#include "printed.h"
#include "problem.h"
#include "registers.h"
#include "survival.h"
#include "watch.h"

typedef struct {
  Steps* steps;
  struct wire_run asked;
  int64_t last_start_ms; /* No call may start after this time. */
  int32_t held;          /* This many threads were made to overlap. */
  bool is_stopped;
} Run;

static bool has_option(const Run* run, enum wire_option option) {
  return (run->asked.options & option) != 0;
}

/* Returns true if there is a state to release, which can be so even though the run has stopped. */
static bool prepare(Run* run, int32_t call, void** state) {
  Steps* steps = run->steps;
  *state = NULL;
  if (steps->kernel.prepare == NULL) return true;
  steps_begin(steps, WIRE_PREPARING, call);
  const int32_t status =
      steps_call(steps, (uintptr_t)steps->kernel.prepare, problem_call(call), (void*)state);
  run->is_stopped = !steps_went_well(steps, status);
  return status == QC_OK;
}

/* Damage persists and each call has its own buffers, so inspecting after every call would take
 * quadratic time for no gain. */
static bool is_time_to_inspect(int32_t call) {
  return call < 8 || (call & (call - 1)) == 0 || call == problem_call_count() - 1;
}

static void run_call(Run* run, int32_t call, void* state) {
  Steps* steps = run->steps;
  if (run->is_stopped) return;
  const qc_problem* problem = problem_call(call);
  const bool overlaps = run->asked.schedule != WIRE_FREE && call == problem_call_count() - 1;
  steps_begin(steps, WIRE_RUNNING, call);
  if (now_ms() > run->last_start_ms) {
    run->is_stopped = !steps_stop(steps, WIRE_CUT_SHORT, 0, NULL);
    return;
  }
  if (run->asked.operators > 1) buffers_set_retired(problem->output->data, false);
  if (overlaps)
    overlap_begin(run->asked.schedule == WIRE_CLOSED ? 0 : problem->threads,
                  &steps->whereabouts->held);
  const int32_t status = steps_call(steps, (uintptr_t)steps->kernel.run, problem, state);
  if (overlaps) run->held = overlap_end();
  if (status == QC_OK && !is_time_to_inspect(call) && steps->whereabouts->reason == 0) {
    steps_end(steps);
  } else if (!steps_went_well(steps, status)) {
    run->is_stopped = true;
    return;
  }
  problem_put_output(call, steps->reply);
  buffers_set_retired(problem->output->data, true);
}

static void release(Run* run, int32_t call, void* state) {
  Steps* steps = run->steps;
  if (steps->kernel.release == NULL) return;
  /* If the process has survived an overrun and now dies of it, the report keeps the step at which
   * the overrun happened. */
  const struct wire_stop before = *steps->whereabouts;
  steps_begin(steps, WIRE_RELEASING, call);
  if (wire_is_bad_access(before.reason)) *steps->whereabouts = before;
  steps_call(steps, (uintptr_t)steps->kernel.release, state, NULL);
  if (!run->is_stopped) run->is_stopped = !steps_went_well(steps, QC_OK);
}

static void run_one_operator(Run* run) {
  void* state = NULL;
  if (!prepare(run, 0, &state)) return;
  for (int32_t call = 0; call < problem_call_count(); ++call) run_call(run, call, state);
  release(run, problem_call_count() - 1, state);
}

/* Every operator is prepared, and then each one runs. They are released in the same order, and
 * after each release the next operator runs again. */
static void interleave_operators(Run* run) {
  void* states[WIRE_MOST_OPERATORS];
  int32_t count = 0;
  while (count < run->asked.operators && !run->is_stopped && prepare(run, count, &states[count]))
    ++count;
  for (int32_t i = 0; i < count; ++i) run_call(run, i, states[i]);
  for (int32_t i = 0; i < count; ++i) {
    if (i > 0) run_call(run, i, states[i]);
    release(run, i, states[i]);
  }
}

static void run_placement(Run* run, enum wire_placement placement) {
  const struct wire_run* asked = &run->asked;
  if (has_option(run, WIRE_STEPS_TO_DAMAGE) && (int32_t)placement == asked->damage.placement)
    watch_begin(&asked->damage, run->steps->stack);
  steps_place_tensors(run->steps, placement);
  if (has_option(run, WIRE_SURVIVES_OVERRUNS)) survival_begin();
  heap_begin_watch(placement, asked);
  const bool interleaves = asked->operators > 1 && !has_option(run, WIRE_ONE_STATE);
  (interleaves ? interleave_operators : run_one_operator)(run);
  watch_end();
  heap_end_watch();
  survival_end();
}

/* The first placement has filled any cache, so whatever the second placement adds to the heap has
 * leaked. */
static void measure_leak(Run* run, int32_t placement, int64_t* live_bytes) {
  const int64_t before = *live_bytes;
  *live_bytes = heap_live_bytes();
  if (placement == 0 || *live_bytes <= before) return;
  origins_add(run->steps->stack);
  steps_stop(run->steps, WIRE_LEAKED, (int32_t)at_most((size_t)(*live_bytes - before), INT32_MAX),
             NULL);
}

void runs_answer(Steps* steps) {
  Run run = {.steps = steps};
  const struct wire_run* asked = &run.asked;
  memcpy(&run.asked, message_take(steps->request, sizeof run.asked), sizeof run.asked);
  if (asked->operators > WIRE_MOST_OPERATORS) worker_fail("too many operators");
  run.last_start_ms = now_ms() + asked->time_left_ms;
  /* Under any other schedule, overlap.c opens and closes the inputs itself, so they cannot be
   * read-only. */
  buffers_allow(&asked->slack, (uint32_t)asked->unguarded, asked->schedule == WIRE_FREE);
  steps_take_problems(steps, asked->operators);
  if (steps_select(steps) == NULL) {
    steps_stop(steps, WIRE_DECLINED, 0, NULL);
    return;
  }
  steps->longest_ns = 0;
  const bool may_be_parallel = problem_call(0)->threads > 1;
  const int64_t others_before = may_be_parallel ? overlap_others_time().most_ns : 0;
  int64_t live_bytes = 0;
  for (int32_t i = 0; i < asked->placements; ++i) {
    if (i > 0) printed_begin_placement();
    run_placement(&run, asked->first_placement + i);
    if (run.is_stopped) return;
    if (has_option(&run, WIRE_MEASURES_LEAK) && i < 2) measure_leak(&run, i, &live_bytes);
  }
  const bool is_parallel = asked->schedule != WIRE_FREE
                               ? run.held > 1
                               : may_be_parallel && overlap_others_time().least_ns > others_before;
  const struct wire_usage usage = {
      system_peak_megabytes(), steps->longest_ns, is_parallel,
      heap_has_filled(),       heap_is_worn(),    registers_are_checked()};
  message_put_word(steps->reply, WIRE_DONE);
  message_put(steps->reply, &usage, sizeof usage);
  printed_put(steps->reply);
}
