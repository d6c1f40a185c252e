/* What a worker does with a request, on any system. */
#ifndef QUANTCHECK_ANSWER_H
#define QUANTCHECK_ANSWER_H

#include "steps.h"

/* `request` has been read up to its type. `stop` and `stack` follow the kernel, for whoever has to
 * answer if it dies. */
void answer(int32_t type, Message* request, Message* reply, struct wire_stop* stop, Stack* stack);

#endif
