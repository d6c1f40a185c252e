/* WIRE_RUN: a case's calls in each placement, with every guard on. */
#ifndef QUANTCHECK_RUNS_H
#define QUANTCHECK_RUNS_H

#include "steps.h"

void runs_answer(Steps* steps);

#endif
