// These are the terms from which the operators without weights build their error ranges. Each is in
// output steps, and docs/arithmetic.md derives it.
#pragma once

#include "oracle/precision.h"
#include "oracle/reference.h"

namespace quantcheck {

inline Interval either_way(double error) { return {-error, error}; }

// Returns the output steps in one unit of the output's sum.
inline double multiplier_of(const Case& test, const Reference& reference, size_t i) {
  return reference.scaling(i).unit / reference.step(i, test.output);
}

// Bounds the error of float32 arithmetic on terms whose magnitudes add up to `steps`.
double float_error_of(const Case& test, double steps);

// Bounds the errors that a kernel declares for a product of a sum and a multiplier.
double declared_scaling_error(double sum, double multiplier, const Precision& precision);

// Adds up the two above, for an output that is one integer sum times one multiplier.
double scaling_error(const Case& test, const Reference& reference, size_t i,
                     const Precision& precision);

// Magnitudes collects the terms of a sum that a kernel may add up in float32.
class Magnitudes {
 public:
  // A term is `centered` once the zero points are subtracted, and `stored` before that.
  void add(double centered, double stored) {
    ++count_;
    centered_ += std::abs(centered);
    stored_ += std::abs(stored);
  }
  // Bounds the error of the additions, in the terms' own units.
  double sum_error() const;

 private:
  double count_ = 0;
  double centered_ = 0;
  double stored_ = 0;
};

}  // namespace quantcheck
