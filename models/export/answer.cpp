#include "models/export/answer.h"

#include <cmath>

#include "oracle/layout.h"

namespace quantcheck {
namespace {

// Returns the farthest value in `direction` that is still right, for each output. Float sums have
// bounds that give it directly. For the others, this bisects with the judge itself, so that an
// export always agrees with quantcheck's verdict.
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

Values values_in_layout(const Case& test, const Tensor& tensor) {
  Values values(tensor.data.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = tensor.stored(i);
  return data_to_layout(test, tensor.shape, std::move(values));
}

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

void allow_float_sums(const Case& test, RightAnswer& answer) {
  Case sizes = test;
  // An s16 magnitude is halved, so that it fits an s16.
  const int32_t halves = test.input().dtype == DType::s16 ? 2 : 1;
  for (Tensor* t : {&sizes.input(), &sizes.weights}) {
    const size_t run = t->data.size() / t->zero_point.size();
    const int32_t by = t == &sizes.input() ? halves : 1;
    for (size_t i = 0; i < t->data.size(); ++i)
      t->data[i] =
          std::min((std::abs(t->data[i] - t->zero_point[i / run]) + by - 1) / by, INT16_MAX);
    if (t->dtype != DType::s16) t->dtype = DType::u8;
    std::ranges::fill(t->zero_point, 0);
  }
  for (size_t c = 0; sizes.bias && c < sizes.bias->data.size(); ++c)
    sizes.bias->data[c] = std::abs(sizes.bias->data[c]);
  const Reference reference = reference_of(sizes);
  Values errors(reference.size());
  const double roundings = static_cast<double>(geometry_of(test).depth() + 8) * 0x1p-24;
  for (size_t i = 0; i < errors.size(); ++i) errors[i] = roundings * halves * reference.real(i);
  errors = data_to_layout(test, reference.shape, errors);
  const Output& output = test.output;
  const auto stored = [&](double real) {
    if (!output.scale) return real;
    return std::clamp<double>(std::round(real / *output.scale) + output.zero_point,
                              output.lower_clamp(), output.upper_clamp());
  };
  for (size_t i = 0; i < errors.size(); ++i) {
    answer.low[i] = std::min(answer.low[i], stored(answer.real[i] - errors[i]));
    answer.high[i] = std::max(answer.high[i], stored(answer.real[i] + errors[i]));
  }
}

std::vector<Case> calls_of(const Case& test) {
  std::vector<Case> calls;
  for (size_t i = 0; i <= test.earlier_calls.size(); ++i) {
    calls.push_back(i < test.earlier_calls.size() ? up_to_earlier_call(test, i) : test);
    calls.back().earlier_calls.clear();
  }
  return calls;
}

}  // namespace quantcheck
