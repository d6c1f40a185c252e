#pragma once

// Builds a function of plain loops once per instruction set, and picks one when the program loads.
// Eigen cannot be built this way: see inner_loops.cpp.
#if defined(__x86_64__) && !defined(__clang__)
#define QUANTCHECK_VECTORIZED [[gnu::target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4")]]
#else
#define QUANTCHECK_VECTORIZED
#endif
