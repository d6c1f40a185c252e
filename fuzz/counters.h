/* How many counters libFuzzer reads. feedback.h says what they stand for. */
#ifndef QUANTCHECK_COUNTERS_H
#define QUANTCHECK_COUNTERS_H

enum { FEEDBACK_COUNTERS = 1 << 16 };

#endif
