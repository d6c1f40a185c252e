#include "oracle/operators/errors.h"

namespace quantcheck {

double float_error_of(const Case& test, double steps) {
  return kFloatError * (steps + std::abs(static_cast<double>(test.output.zero_point)));
}

double declared_scaling_error(double sum, double multiplier, const Precision& precision) {
  return (precision.double_rounding > 0 ? double_rounding_error(multiplier) : 0) +
         std::abs(sum) * (multiplier * last_place(precision.multiplier_bits) +
                          last_place(precision.multiplier_fraction_bits) / 2);
}

double scaling_error(const Case& test, const Reference& reference, size_t i,
                     const Precision& precision) {
  const double sum = reference.sums[i];
  const double zeros = reference.scaling(i).zero_points;
  const double multiplier = multiplier_of(test, reference, i);
  const double error = float_error_of(test, (std::abs(sum + zeros) + std::abs(zeros)) * multiplier);
  if (!test.output.scale) return error;
  // A kernel that scales the zero point's term apart multiplies the stored codes.
  const bool is_apart = precision.zero_point_apart > 0 && zeros != 0;
  return error + (is_apart ? 0.5 : 0) +
         declared_scaling_error(is_apart ? sum + zeros : sum, multiplier, precision);
}

// Each addition is off by at most 2^-24 of a partial sum, and the terms' own roundings count as
// eight more. A sum of the stored integers is exact until it passes 2^24.
double Magnitudes::sum_error() const {
  return 0x1p-24 * (count_ + 8) * (stored_ < 0x1p24 ? centered_ : std::max(centered_, stored_));
}

}  // namespace quantcheck
