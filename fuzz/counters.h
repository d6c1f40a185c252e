/* A campaign and the chooser of its inputs must agree on these numbers. */
#ifndef QUANTCHECK_COUNTERS_H
#define QUANTCHECK_COUNTERS_H

/* How many counters libFuzzer reads. feedback.h says what they stand for. */
enum { FEEDBACK_COUNTERS = 1 << 16 };

/* A case of more bytes than this still runs, but it is neither stored nor mutated. */
enum { LARGEST_FUZZ_INPUT = 1 << 19 };

#endif
