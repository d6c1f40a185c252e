#include "answer.h"

#include "plugin.h"
#include "printed.h"
#include "trace.h"

static void answer_select(Steps* steps) {
  steps_take_problems(steps, 1);
  const char* path = steps_select(steps);
  message_put_word(steps->reply, path == NULL ? WIRE_NO_PATH : WIRE_PATH);
  message_put_text(steps->reply, path);
}

static void answer_list(Message* reply) {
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
    message_put_text(reply, k.accuracy);
    const int32_t words[] = {k.select != NULL, k.prepare != NULL, k.rounding, k.saturation,
                             (int32_t)k.flags, k.overread_bytes,  k.alignment};
    message_put(reply, words, sizeof words);
    message_put(reply, &k.overread, sizeof k.overread);
    message_put(reply, &k.underread, sizeof k.underread);
    /* The name's pointer differs in size between targets, so the fields around it travel apart. */
    message_put(reply, &k.formats, offsetof(qc_formats, encodings));
    message_put_text(reply, k.formats.encodings);
    const int32_t rest[] = {(int32_t)k.formats.input_scales, k.formats.input_blocks,
                            (int32_t)k.formats.sums};
    message_put(reply, rest, sizeof rest);
  }
}

static const char* load(Steps* steps) {
  /* Loading a large library from a cold disk is slow, and must not count as a hang. */
  steps->timeout_ms = 120 * 1000;
  steps_begin(steps, WIRE_LOADING, 0);
  return system_load_plugin();
}

void answer(int32_t type, Message* request, Message* reply, struct wire_stop* stop, Stack* stack) {
  Steps steps = {.request = request, .reply = reply, .whereabouts = stop, .stack = stack};
  stack->count = 0;
  if (type == WIRE_RESTART) {
    message_put_word(reply, WIRE_DONE);
    return;
  }
  printed_clear();
  const size_t index = (size_t)message_take_word(request);
  const char* flaw = plugin_is_loaded() ? NULL : load(&steps);
  steps.timeout_ms = message_take_word(request);
  if (flaw != NULL || index >= plugin_kernel_count()) {
    steps_stop(&steps, WIRE_WORKER_ERROR, 0, flaw != NULL ? flaw : "the plugin has changed");
    return;
  }
  steps.self = plugin_kernel(index);
  steps.kernel = plugin_fields(index);
  if (type == WIRE_LIST) {
    answer_list(reply);
  } else if (type == WIRE_TRACE) {
    message_put_word(reply, WIRE_DONE);
    trace_put(reply);
  } else if (type == WIRE_TIME) {
    timing_answer(&steps);
  } else if (type == WIRE_SELECT) {
    answer_select(&steps);
  } else {
    runs_answer(&steps);
  }
}
