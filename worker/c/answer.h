/* Answers one request. This part of the worker is the same on every system. */
#pragma once

#include "steps.h"

/* `request` must have been read up to and including its type. `stop` and `stack` are kept up to
 * date as the kernel runs, so that they can be reported if it dies. */
void answer(int32_t type, Message* request, Message* reply, struct wire_stop* stop, Stack* stack);

/* Answers WIRE_RUN: it makes a case's calls in each placement, with every guard on. */
void runs_answer(Steps* steps);
/* Answers WIRE_TIME: it times prepare() and run() on one call, with an ordinary heap. */
void timing_answer(Steps* steps);
