/* WIRE_TIME: how long prepare() and run() take on one call, with an ordinary heap. */
#ifndef QUANTCHECK_TIMING_H
#define QUANTCHECK_TIMING_H

#include "steps.h"

void timing_answer(Steps* steps);

#endif
