#include "models/export/answer.h"

#include <cmath>

#include "oracle/layout.h"

namespace quantcheck {
Values values_in_layout(const Case& test, const Tensor& tensor) {
  Values values(tensor.data.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = tensor.stored(i);
  return data_to_layout(test, tensor.shape, std::move(values));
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
