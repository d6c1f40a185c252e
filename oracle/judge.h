// The judge decides whether one call's output is right. docs/arithmetic.md derives every bound that
// it uses.
#pragma once

#include <span>
#include <vector>

#include "oracle/accuracy.h"
#include "oracle/case.h"
#include "oracle/reference.h"
#include "oracle/rounding.h"

namespace quantcheck {

// Values holds the outputs that a kernel wrote, in channels-last order. A double holds every output
// type exactly.
using Values = std::vector<double>;

struct Mismatches {
  std::vector<size_t> far;         // These outputs are outside the tolerance.
  std::vector<size_t> misrounded;  // These are inside it, but break the rounding model.
  // This is measured in output steps. For float sums, it covers only the wrong outputs.
  double largest_error = 0;
  int64_t clamped = 0;  // This counts the outputs whose reference lies past a clamp.
  bool held_to_model = false;

  bool passed() const { return far.empty() && misrounded.empty(); }
  std::vector<size_t> wrong() const;
};

template <class Holds>
std::vector<size_t> indices_where(size_t size, const Holds& holds) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < size; ++i) {
    if (holds(i)) indices.push_back(i);
  }
  return indices;
}

Mismatches judge(const Case& test, const Output& output, const Reference& reference,
                 std::span<const double> got, const Accuracy& accuracy);

inline Mismatches judge(const Case& test, const Reference& reference, std::span<const double> got,
                        const Accuracy& accuracy) {
  return judge(test, test.output, reference, got, accuracy);
}

// True if two correct float32 computations can round this output differently.
bool depends_on_float_error(const Case& test, const Output& output, const Reference& reference,
                            size_t index);

// False if the case claims a fitted output range that even the best rounding cannot meet.
bool is_achievable(const Case& test, const Output& output, const Reference& reference);

}  // namespace quantcheck
