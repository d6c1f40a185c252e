// The right answer to one call, in double precision.
#pragma once

#include <vector>

#include "oracle/case.h"
#include "oracle/rounding.h"

namespace quantcheck {

// What turns a sum into a real value: one per output channel, or per concat input.
struct Scaling {
  double unit = 1;  // The real value of one accumulator unit.
  double integer_bias = 0;
  double real_bias = 0;
  bool power_of_two = false;  // Every scale that makes up `unit` is one.

  bool operator==(const Scaling&) const = default;
};

struct Reference {
  Shape shape;               // Channels last.
  std::vector<double> sums;  // Without bias. For concat, x - zx.
  std::vector<Scaling> scalings;
  std::vector<uint32_t>
      scaling_indices;  // Per output, for a concat; empty where they go by channel.
  // For float sums, whose unit is 1: how far from real() a result may be before its last rounding.
  std::vector<double> bounds;

  size_t size() const { return sums.size(); }
  size_t scaling_index(size_t i) const {
    return scaling_indices.empty() ? i % scalings.size() : scaling_indices[i];
  }
  const Scaling& scaling(size_t i) const { return scalings[scaling_index(i)]; }
  double accumulator(size_t i) const { return sums[i] + scaling(i).integer_bias; }
  double real(size_t i) const { return accumulator(i) * scaling(i).unit + scaling(i).real_bias; }

  // The real value of one output step; 1 for a float output.
  double step(size_t i, const Output& output) const {
    return output.is_accumulator() ? scaling(i).unit : output.scale.value_or(1.0F);
  }
  // The result in output steps from the zero point, before any rounding or clamp.
  double in_steps(size_t i, const Output& output) const {
    return output.is_accumulator() ? accumulator(i) : real(i) / step(i, output);
  }
  // What a right kernel writes: rounded with ties to even, and clamped.
  double quantized(size_t i, const Output& output) const;

  bool operator==(const Reference&) const = default;
};

Reference reference_of(const Case& test);  // The last call.
Reference reference_of(const Case& test, const Tensor& input);

// One per call, in the order in which they run.
std::vector<Reference> references_of(const Case& test);

// The least and the greatest sum under each scaling; low is above high where there is none.
std::vector<Interval> sum_ranges(const Reference& reference);

// Just those sums. Every result of the whole lies between two of its results.
Reference extremes_of(const Reference& reference);

// A stretch of a channels-last tensor that is long enough for vector code, and starts at channel 0.
size_t whole_rows_length(size_t channels);

std::vector<Scaling> scalings_of(const Case& test, const Tensor& input);

// A real value between the bounds of a float output.
double clamp_real(double real, const Output& output);

bool is_power_of_two(double value);

}  // namespace quantcheck
