#include "answer.h"

#include <stdlib.h>
#include <string.h>

#include "buffers.h"
#include "heap.h"
#include "overlap.h"
#include "plugin.h"
#include "printed.h"
#include "problem.h"
#include "registers.h"
#include "trace.h"
#include "watch.h"

enum { FEWEST_SAMPLES = 3 };

static Message* request;
static Message* reply;
static struct wire_stop* whereabouts;
static Stack* noted_stack;
static int32_t timeout_ms;
static int64_t step_start_ns;
static int64_t longest_ns;
static int64_t last_start_ms; /* Of any call of this request. */
static bool has_clobbered;

static void begin_step(enum wire_step step, int32_t call) {
  whereabouts->step = step;
  whereabouts->call = call;
  step_start_ns = system_now_ns();
  system_begin_step(step_start_ns / 1000000 + timeout_ms);
}

static int64_t end_step(void) {
  const int64_t elapsed = system_now_ns() - step_start_ns;
  if (elapsed > longest_ns) longest_ns = elapsed;
  return elapsed;
}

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

static bool stop(enum wire_reason reason, int32_t code, const char* text) {
  struct wire_stop stopped = *whereabouts;
  stopped.reason = reason;
  stopped.code = code;
  put_stop(reply, &stopped, text, noted_stack);
  return false;
}

static void take_problem(void) {
  problem_take(request);
  system_allow_for(problem_bytes());
}

static void place_tensors(enum wire_placement placement, size_t index) {
  whereabouts->placement = placement;
  problem_place(placement, (size_t)plugin_fields(index).alignment);
}

static bool buffers_intact(void) {
  struct wire_stop damage = *whereabouts;
  if (!buffers_find_damage(&damage) && !heap_find_overrun(&damage)) return true;
  put_stop(reply, &damage, NULL, noted_stack);
  return false;
}

/* Puts the stop in the reply and returns false unless the step went well. */
static bool went_well(size_t index, int32_t status) {
  end_step();
  if (!buffers_intact()) return false;
  if (status == QC_OK) return true;
  const qc_kernel kernel = plugin_fields(index);
  if (status != QC_UNSUPPORTED)
    stack_note_function(noted_stack, whereabouts->step == WIRE_PREPARING ? (uintptr_t)kernel.prepare
                                                                         : (uintptr_t)kernel.run);
  return stop(status == QC_UNSUPPORTED ? WIRE_REFUSED : WIRE_KERNEL_ERROR, status,
              kernel.last_error == NULL ? NULL : kernel.last_error(plugin_kernel(index)));
}

/* Calls prepare(), run() or release(). The first that leaves a register changed is reported, and
 * the run goes on, since that must not hide a wrong result. */
static int32_t call_kernel(size_t index, uintptr_t function, const void* second, void* third) {
  const bool may_set_modes = (plugin_fields(index).flags & QC_SETS_FLOAT_MODES) != 0;
  Clobber clobber;
  const int32_t status =
      registers_call(function, plugin_kernel(index), second, third, may_set_modes, &clobber);
  if (clobber.name == NULL || has_clobbered) return status;
  has_clobbered = true;
  stack_note_function(noted_stack, function);
  stop(WIRE_CLOBBERED, clobber.is_float_mode, clobber.name);
  noted_stack->count = 0;
  return status;
}

/* Damage stays, and each call has buffers of its own: a look after every call would be quadratic.
 */
static bool is_time_to_inspect(int32_t call) {
  return call < 8 || (call & (call - 1)) == 0 || call == problem_call_count() - 1;
}

/* `held` counts the threads that were made to overlap. */
static bool run_calls(size_t index, enum wire_schedule schedule, int32_t* held) {
  const qc_kernel kernel = plugin_fields(index);
  void* state = NULL;
  bool ok = true;
  if (kernel.prepare != NULL) {
    begin_step(WIRE_PREPARING, 0);
    const int32_t status =
        call_kernel(index, (uintptr_t)kernel.prepare, problem_call(0), (void*)&state);
    ok = went_well(index, status);
    if (status != QC_OK) return false;
  }
  for (int32_t i = 0; ok && i < problem_call_count(); ++i) {
    const bool overlaps = schedule != WIRE_FREE && i == problem_call_count() - 1;
    begin_step(WIRE_RUNNING, i);
    if (now_ms() > last_start_ms) ok = stop(WIRE_CUT_SHORT, 0, NULL);
    if (!ok) break;
    if (overlaps)
      overlap_begin(schedule == WIRE_CLOSED ? 0 : problem_call(i)->threads, &whereabouts->held);
    const int32_t status = call_kernel(index, (uintptr_t)kernel.run, problem_call(i), state);
    if (overlaps) *held = overlap_end();
    if (status == QC_OK && !is_time_to_inspect(i)) {
      end_step();
    } else {
      ok = went_well(index, status);
    }
    if (!ok) break;
    problem_put_output(i, reply);
    buffers_retire(problem_call(i)->output->data);
  }
  if (kernel.release == NULL) return ok;
  begin_step(WIRE_RELEASING, problem_call_count() - 1);
  call_kernel(index, (uintptr_t)kernel.release, state, NULL);
  end_step();
  return ok && buffers_intact();
}

/* The last call's path, or NULL if a call is declined. */
static const char* select_calls(size_t index) {
  const char* path = "";
  buffers_reset(WIRE_AT_END);
  for (int32_t i = 0; i < problem_call_count() && plugin_fields(index).select != NULL; ++i) {
    begin_step(WIRE_SELECTING, i);
    path = plugin_fields(index).select(plugin_kernel(index), problem_call(i));
    if (path == NULL) break;
  }
  return path;
}

static void answer_select(size_t index) {
  for (int32_t left = message_take_word(request); left > 0; --left) {
    take_problem();
    const char* path = select_calls(index);
    message_put_word(reply, path == NULL ? WIRE_NO_PATH : WIRE_PATH);
    if (path != NULL) message_put_text(reply, path);
  }
  message_put_word(reply, WIRE_DONE);
}

static void answer_run(size_t index) {
  struct wire_run run;
  memcpy(&run, message_take(request, sizeof run), sizeof run);
  last_start_ms = now_ms() + run.time_left_ms;
  buffers_allow(&run.slack, (uint32_t)run.unguarded);
  has_clobbered = false;
  take_problem();
  if (select_calls(index) == NULL) {
    stop(WIRE_DECLINED, 0, NULL);
    return;
  }
  longest_ns = 0;
  const bool may_be_parallel = problem_call(0)->threads > 1;
  const int64_t others_before = may_be_parallel ? overlap_others_time().most_ns : 0;
  int32_t held = 0;
  for (int32_t placement = 0; placement < run.placements; ++placement) {
    if (placement > 0) printed_clear();
    if (run.watched.reason != 0 && placement == run.watched.placement)
      watch_begin(&run.watched, noted_stack);
    place_tensors(placement, index);
    heap_begin_watch(placement, &run);
    const bool is_complete = run_calls(index, run.schedule, &held);
    watch_end();
    heap_end_watch();
    if (!is_complete) return;
  }
  const bool is_parallel = run.schedule != WIRE_FREE
                               ? held > 1
                               : may_be_parallel && overlap_others_time().least_ns > others_before;
  const struct wire_usage usage = {system_peak_megabytes(), longest_ns, is_parallel, heap_is_worn(),
                                   registers_are_checked()};
  message_put_word(reply, WIRE_DONE);
  message_put(reply, &usage, sizeof usage);
  printed_put(reply);
}

static int compare_times(const void* a, const void* b) {
  return (*(const int64_t*)a > *(const int64_t*)b) - (*(const int64_t*)a < *(const int64_t*)b);
}

static int64_t median(int64_t* times, size_t count) {
  qsort(times, count, sizeof *times, compare_times);
  return times[count / 2];
}

static bool wants_sample(size_t count, int64_t until_ms) {
  return count < FEWEST_SAMPLES || (count < MOST_SAMPLES && now_ms() < until_ms);
}

/* A third of the time goes to prepare(), and the rest to run() on the state prepared last. */
static void answer_time(size_t index) {
  static int64_t samples[MOST_SAMPLES];
  const qc_kernel kernel = plugin_fields(index);
  const qc_kernel* self = plugin_kernel(index);
  struct wire_slack slack;
  memcpy(&slack, message_take(request, sizeof slack), sizeof slack);
  const int32_t budget_ms = message_take_word(request);
  take_problem();
  buffers_allow(&slack, 0);
  place_tensors(WIRE_AT_START, index);
  struct wire_times times = {0, 0};
  void* state = NULL;
  int32_t status = QC_OK;
  size_t count = 0;
  for (int64_t until = now_ms() + budget_ms / 3; kernel.prepare && wants_sample(count, until);) {
    if (count > 0 && kernel.release != NULL) kernel.release(self, state);
    begin_step(WIRE_PREPARING, 0);
    status = kernel.prepare(self, problem_call(0), &state);
    samples[count++] = end_step();
    if (status != QC_OK) {
      went_well(index, status);
      return;
    }
  }
  if (count > 0) times.prepare = median(samples, count);
  count = 0;
  for (int64_t until = now_ms() + budget_ms * 2 / 3;
       status == QC_OK && wants_sample(count, until);) {
    begin_step(WIRE_RUNNING, 0);
    status = kernel.run(self, problem_call(0), state);
    samples[count++] = end_step();
  }
  times.run = median(samples, count);
  const bool ok = went_well(index, status);
  if (ok) problem_put_output(0, reply);
  if (kernel.release != NULL) kernel.release(self, state);
  if (!ok) return;
  message_put_word(reply, WIRE_DONE);
  message_put(reply, &times, sizeof times);
}

static void answer_list(void) {
  const struct wire_room room = system_room();
  message_put_word(reply, WIRE_DONE);
  message_put(reply, &room, sizeof room);
  message_put_word(reply, (int32_t)plugin_kernel_count());
  for (size_t i = 0; i < plugin_kernel_count(); ++i) {
    const qc_kernel k = plugin_fields(i);
    message_put_text(reply, k.name);
    message_put_text(reply, k.version);
    message_put_text(reply, k.isa);
    message_put_text(
        reply, k.unavailable != NULL && k.unavailable[0] == '\0' ? "unavailable" : k.unavailable);
    message_put_text(reply, k.domain);
    const int32_t words[] = {k.select != NULL, k.rounding,       k.saturation,
                             (int32_t)k.flags, k.overread_bytes, k.alignment};
    message_put(reply, words, sizeof words);
    message_put(reply, &k.overread, sizeof k.overread);
    message_put(reply, &k.underread, sizeof k.underread);
    message_put(reply, &k.formats, sizeof k.formats);
  }
}

static const char* load(void) {
  /* Loading a large library from a cold disk is no hang of the kernel's. */
  timeout_ms = 120 * 1000;
  begin_step(WIRE_LOADING, 0);
  return system_load_plugin();
}

void answer(int32_t type, Message* asked, Message* answered, struct wire_stop* where,
            Stack* stack) {
  request = asked;
  reply = answered;
  whereabouts = where;
  noted_stack = stack;
  stack->count = 0;
  if (type == WIRE_RESTART) {
    message_put_word(reply, WIRE_DONE);
    return;
  }
  printed_clear();
  const size_t index = (size_t)message_take_word(request);
  const char* flaw = plugin_is_loaded() ? NULL : load();
  timeout_ms = message_take_word(request);
  if (flaw != NULL || index >= plugin_kernel_count()) {
    stop(WIRE_WORKER_ERROR, 0, flaw != NULL ? flaw : "the plugin has changed");
  } else if (type == WIRE_LIST) {
    answer_list();
  } else if (type == WIRE_TRACE) {
    message_put_word(reply, WIRE_DONE);
    trace_put(reply);
  } else if (type == WIRE_TIME) {
    answer_time(index);
  } else if (type == WIRE_SELECT) {
    answer_select(index);
  } else {
    answer_run(index);
  }
}
