/* Times prepare() and run(). */
#include <stdlib.h>
#include <string.h>

#include "answer.h"
#include "buffers.h"
#include "problem.h"

enum { FEWEST_PREPARES = 3, FEWEST_RUNS = 5 };

static int64_t samples[MOST_SAMPLES];

static int compare_times(const void* a, const void* b) {
  return (*(const int64_t*)a > *(const int64_t*)b) - (*(const int64_t*)a < *(const int64_t*)b);
}

static bool wants_sample(size_t count, size_t fewest, int64_t until_ms) {
  return count < fewest || (count < MOST_SAMPLES && now_ms() < until_ms);
}

/* The state that was prepared last is left in `state`, for time_run(). */
static int32_t time_prepare(Steps* steps, int64_t until_ms, void** state,
                            struct wire_times* times) {
  const qc_kernel* kernel = &steps->kernel;
  size_t count = 0;
  while (kernel->prepare != NULL && wants_sample(count, FEWEST_PREPARES, until_ms)) {
    if (count > 0 && kernel->release != NULL) kernel->release(steps->self, *state);
    steps_begin(steps, WIRE_PREPARING, 0);
    const int32_t status = kernel->prepare(steps->self, problem_call(0), state);
    samples[count++] = steps_end(steps);
    if (status != QC_OK) return status;
  }
  qsort(samples, count, sizeof *samples, compare_times);
  times->prepare = count > 0 ? samples[count / 2] : 0;
  return QC_OK;
}

static int32_t time_run(Steps* steps, int64_t until_ms, bool is_cold, void* state,
                        struct wire_times* times) {
  size_t count = 0;
  int32_t status = QC_OK;
  while (status == QC_OK && wants_sample(count, FEWEST_RUNS, until_ms)) {
    /* In a network, the last layer has just written the input, and weights come from memory. */
    if (is_cold) {
      system_begin_step(0);
      system_empty_caches();
      buffers_warm(WIRE_INPUT);
      buffers_warm(WIRE_RESULT);
    }
    steps_begin(steps, WIRE_RUNNING, 0);
    status = steps->kernel.run(steps->self, problem_call(0), state);
    samples[count++] = steps_end(steps);
  }
  qsort(samples, count, sizeof *samples, compare_times);
  times->run = samples[count / 2];
  times->run_first_quartile = samples[count / 4];
  times->run_third_quartile = samples[count - 1 - count / 4];
  times->run_samples = (int64_t)count;
  return status;
}

/* A third of the time goes to prepare(), and the rest to run(). */
void timing_answer(Steps* steps) {
  struct wire_timing asked;
  memcpy(&asked, message_take(steps->request, sizeof asked), sizeof asked);
  steps_take_problems(steps, 1);
  /* The inputs stay writable, since read-only buffers are shared memory, which gets no huge
   * pages. */
  buffers_allow(&asked.slack, 0, false);
  steps_place_tensors(steps, WIRE_AT_START);
  struct wire_times times = {0};
  void* state = NULL;
  int32_t status = time_prepare(steps, now_ms() + asked.budget_ms / 3, &state, &times);
  if (status != QC_OK) {
    steps_went_well(steps, status);
    return;
  }
  status = time_run(steps, now_ms() + asked.budget_ms * 2 / 3, asked.is_cold != 0, state, &times);
  const bool went_well = steps_went_well(steps, status);
  if (went_well) problem_put_output(0, steps->reply);
  if (steps->kernel.release != NULL) steps->kernel.release(steps->self, state);
  if (!went_well) return;
  message_put_word(steps->reply, WIRE_DONE);
  message_put(steps->reply, &times, sizeof times);
}
