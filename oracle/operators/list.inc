// This is the registry of operators. OPERATOR(name) needs name_operator() in oracle/operators/ and
// name_generator() in generators/operators/. Add new ones at the end, because crash-* files and
// kernel.h store an operator's place in this list.
OPERATOR(fully_connected)
OPERATOR(conv)
OPERATOR(conv_transpose)
OPERATOR(concat)
OPERATOR(average_pool)
