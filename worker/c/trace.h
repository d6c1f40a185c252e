/* The worker's half of SanitizerCoverage. It exports the hooks that -fsanitize=fuzzer-no-link and
 * -fsanitize-coverage call, so such a plugin loads for every command, and its coverage reaches a
 * fuzzer in another process. */
#pragma once

#include "message.h"

/* Adds the trace to the reply, as wire.h lays it out, and starts a new one. */
void trace_put(Message* reply);
