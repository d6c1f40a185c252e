/* What a worker does with a request, on any system. */
#ifndef QUANTCHECK_ANSWER_H
#define QUANTCHECK_ANSWER_H

#include "steps.h"

/* `request` has been read up to its type. `stop` and `stack` follow the kernel, for whoever has to
 * answer if it dies. */
void answer(int32_t type, Message* request, Message* reply, struct wire_stop* stop, Stack* stack);

/* Answers WIRE_RUN: it makes a case's calls in each placement, with every guard on. */
void runs_answer(Steps* steps);
/* Answers WIRE_TIME: it times prepare() and run() on one call, with an ordinary heap. */
void timing_answer(Steps* steps);

#endif
