// The verdict on one call's output. docs/arithmetic.md derives every bound used here.
#pragma once

#include <span>
#include <vector>

#include "oracle/case.h"
#include "oracle/reference.h"
#include "oracle/rounding.h"

namespace quantcheck {

// Outputs as a kernel wrote them, channels last. A double holds every output type exactly.
using Values = std::vector<double>;

struct Mismatches {
  std::vector<size_t> far;         // Outside the tolerance.
  std::vector<size_t> misrounded;  // Inside it, but not what the rounding model gives.
  double largest_error = 0;        // In output steps; for float sums, of the wrong outputs alone.
  int64_t clamped = 0;             // Outputs whose reference lies past a clamp.
  bool held_to_model = false;

  bool passed() const { return far.empty() && misrounded.empty(); }
  std::vector<size_t> wrong() const;
};

Mismatches judge(const Case& test, const Output& output, const Reference& reference,
                 std::span<const double> got, Rounding rounding);

inline Mismatches judge(const Case& test, const Reference& reference, std::span<const double> got,
                        Rounding rounding) {
  return judge(test, test.output, reference, got, rounding);
}

// Whether two right float32 computations can round this output differently.
bool depends_on_float_error(const Case& test, const Output& output, const Reference& reference,
                            size_t index);

// False where a case claims a fitted output range that even the best rounding cannot meet.
bool is_achievable(const Case& test, const Output& output, const Reference& reference);

}  // namespace quantcheck
