// A Reference is the right answer to one call, in double precision.
#pragma once

#include <vector>

#include "oracle/case.h"
#include "oracle/rounding.h"

namespace quantcheck {

// A Scaling turns a sum into a real value. A layer has one for each output channel, a concat has
// one for each input, and a softmax has one for each row.
struct Scaling {
  double unit = 1;  // This is the real value of one accumulator unit.
  double integer_bias = 0;
  double real_bias = 0;
  bool power_of_two = false;  // True if `unit` is a power of two.
  // A kernel may scale the codes before it subtracts their zero points, which add up to this.
  double zero_points = 0;

  bool operator==(const Scaling&) const = default;
};

struct Reference {
  Shape shape;               // The shape is channels last.
  std::vector<double> sums;  // The sums leave out the bias. A concat's sum is just x - zx.
  std::vector<Scaling> scalings;
  // This names each output's scaling. It is empty if the scalings go by channel.
  std::vector<uint32_t> scaling_indices;
  // Only float sums have bounds, and their unit is 1. A bound says how far a result may be from
  // real() before its last rounding.
  std::vector<double> bounds;

  size_t size() const { return sums.size(); }
  size_t scaling_index(size_t i) const {
    return scaling_indices.empty() ? i % scalings.size() : scaling_indices[i];
  }
  const Scaling& scaling(size_t i) const { return scalings[scaling_index(i)]; }
  double accumulator(size_t i) const { return sums[i] + scaling(i).integer_bias; }
  double real(size_t i) const { return accumulator(i) * scaling(i).unit + scaling(i).real_bias; }

  // Returns the real value of one output step, or 1 for a float output.
  double step(size_t i, const Output& output) const {
    return output.is_accumulator() ? scaling(i).unit : output.scale.value_or(1.0F);
  }
  // Returns the result in output steps from the zero point, before any rounding or clamp.
  double in_steps(size_t i, const Output& output) const {
    return output.is_accumulator() ? accumulator(i) : real(i) / step(i, output);
  }
  // Returns the ideal output, which is rounded with ties to even and then clamped.
  double quantized(size_t i, const Output& output) const;

  bool operator==(const Reference&) const = default;
};

Reference reference_of(const Case& test);  // This gives the last call's reference.
Reference reference_of(const Case& test, const Tensor& input);

// Returns a reference for each call, in the order in which the calls run.
std::vector<Reference> references_of(const Case& test);

// Returns the least and the greatest sum under each scaling. If a scaling has no sums, its `low` is
// above its `high`.
std::vector<Interval> sum_ranges(const Reference& reference);

// Returns a reference that holds only the ends of sum_ranges(). Every result of the full reference
// lies between two results of this one.
Reference extremes_of(const Reference& reference);

// Returns a multiple of `channels` that is long enough for vector code. Each stretch of this length
// in a channels-last tensor starts at channel 0.
size_t whole_rows_length(size_t channels);

std::vector<Scaling> scalings_of(const Case& test, const Tensor& input);

// Writes each code less the zero point.
void center(const int32_t* codes, int32_t zero_point, double* centered, int64_t count);

// Clamps a real value to the bounds of a float output.
double clamp_real(double real, const Output& output);

bool is_power_of_two(double value);

}  // namespace quantcheck
