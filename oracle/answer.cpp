#include "oracle/answer.h"

#include <cmath>

#include "oracle/error.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

// Returns the farthest value in `direction` that is still right, for each output. Float sums have
// bounds that give it directly. For the others, this bisects with the judge itself, so that the
// answer always agrees with quantcheck's verdict.
Values accepted_end(const Case& test, const Reference& reference, Values inside,
                    const Accuracy& accuracy, double direction) {
  const DType type = test.output.dtype;
  if (test.has_float_sums()) {
    for (size_t i = 0; i < inside.size(); ++i) {
      const double end = reference.real(i) + direction * reference.bounds[i];
      inside[i] = round_to(type, clamp_real(end, test.output));
      require(std::isfinite(inside[i]), "output: a result may not fit {}", name_of(type));
    }
    return inside;
  }
  const bool is_float = quantcheck::is_float(type);
  Values outside(inside.size(), direction + (direction < 0 ? lowest(type) : highest(type)));
  for (size_t i = 0; i < inside.size() && is_float; ++i) {
    const Scaling& scaling = reference.scaling(i);
    const double terms = std::abs(reference.sums[i]) + std::abs(scaling.integer_bias) +
                         std::abs(scaling.zero_points) + 1;
    outside[i] = inside[i] + direction * (terms * scaling.unit + std::abs(scaling.real_bias));
  }
  Values tried(inside.size());
  for (int round = 0; round < (is_float ? 60 : 8 * size_of(type) + 1); ++round) {
    for (size_t i = 0; i < tried.size(); ++i) {
      const double half = (outside[i] - inside[i]) / 2;
      tried[i] = is_float ? round_to(type, inside[i] + half) : inside[i] + std::trunc(half);
    }
    if (tried == inside) break;
    Values accepted = tried;
    for (const size_t i : judge(test, reference, tried, accuracy).far) {
      outside[i] = tried[i];
      accepted[i] = inside[i];
    }
    inside = std::move(accepted);
  }
  return inside;
}

}  // namespace

RightAnswer answer_of(const Case& test, const Accuracy& accuracy) {
  const Reference reference = reference_of(test);
  require(is_achievable(test, test.output, reference),
          "tolerance: the output range is not fitted to the result, so no kernel could pass");
  RightAnswer answer{to_layout(test, reference.shape), {}, {}, {}, {}};
  for (size_t i = 0; i < reference.size(); ++i) {
    answer.real.push_back(reference.real(i));
    answer.expected.push_back(reference.quantized(i, test.output));
    require(std::isfinite(answer.expected.back()), "output: a result does not fit {}",
            name_of(test.output.dtype));
  }
  answer.low = accepted_end(test, reference, answer.expected, accuracy, -1);
  answer.high = accepted_end(test, reference, answer.expected, accuracy, 1);
  for (Values* values : {&answer.real, &answer.expected, &answer.low, &answer.high})
    *values = data_to_layout(test, reference.shape, std::move(*values));
  return answer;
}

}  // namespace quantcheck
