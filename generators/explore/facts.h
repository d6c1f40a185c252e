// A fact says which class of values one feature of a case is in, such as "batch is 3", "the layout
// is NCHW" or "in_w is a multiple of stride_w". Most rare bugs need a few ordinary facts at once,
// so coverage.h counts their combinations.
//
// Each operator has a list of factors, and a case has one fact for each factor that applies to its
// rank. There are three kinds of factor:
//
//   - An option has a fact for each of its choices. A zero point is either 0 or not.
//   - A size has a fact for each value up to 8. A larger size is short, medium or long, and it is
//     a multiple of 8 or has a tail. A stride, a dilation, a pad or a number of threads has one
//     fact for all values over 4.
//   - A relation says whether two sizes are equal or one apart, or whether the larger one is a
//     multiple of the smaller or leaves a remainder of 1.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "oracle/conditions/features.h"

namespace quantcheck {

// The facts of an operator are numbered from 0, and a case's facts are in ascending order.
class Facts {
 public:
  static constexpr size_t kMostFactors = 80;
  static constexpr size_t kMostOfOperator = 1024;

  Facts() = default;
  // An empty batch runs almost no code, so it has no facts.
  static Facts of(const Subject& subject) { return {subject, true}; }
  // Leaves out the options, which come last.
  static Facts of_sizes(const Subject& subject) { return {subject, false}; }

  std::span<const uint16_t> all() const { return {numbers_.data(), size_}; }

 private:
  Facts(const Subject& subject, bool with_options);

  std::array<uint16_t, kMostFactors> numbers_;
  size_t size_ = 0;
};

// Returns how many facts the operator's cases can have among them.
size_t count_facts(Op op);

}  // namespace quantcheck
