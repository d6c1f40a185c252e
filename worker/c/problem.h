/* Decodes the calls of one request, and presents them as kernel.h defines them. */
#ifndef QUANTCHECK_PROBLEM_H
#define QUANTCHECK_PROBLEM_H

#include <quantcheck/kernel.h>

#include "message.h"

/* The tensors have no data until they are placed, and are valid as long as the request is. */
void problem_take(Message* request);
/* Adds the calls of a further operator. */
void problem_take_another(Message* request);
void problem_place(enum wire_placement placement, size_t alignment);
void problem_put_output(int32_t call, Message* reply);

int32_t problem_call_count(void);
const qc_problem* problem_call(int32_t index);
size_t problem_bytes(void); /* Returns the total size of the request's tensors. */

#endif
