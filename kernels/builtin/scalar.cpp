#include "kernels/builtin/scalar.h"

#include <algorithm>
#include <cmath>

namespace quantcheck::kernels {
namespace {

double round_fixed_point(int32_t accumulator, double multiplier, bool twice) {
  int exponent = 0;
  int64_t mantissa = std::llround(std::frexp(multiplier, &exponent) * 0x1p31);
  if (mantissa == 0x80000000LL) {
    mantissa >>= 1;
    ++exponent;
  }
  const int64_t product = accumulator * mantissa;
  if (exponent >= 31) return std::ldexp(static_cast<double>(product), exponent - 31);
  if (exponent < -31) return 0;
  const int shift = twice && exponent < 0 ? 31 : 31 - exponent;
  const int64_t high = ((product >> (shift - 1)) + 1) >> 1;
  if (!twice || exponent >= 0) return static_cast<double>(high);
  const int64_t magnitude = ((std::abs(high) >> (-exponent - 1)) + 1) >> 1;
  return static_cast<double>(high < 0 ? -magnitude : magnitude);
}

void run_concat(const qc_problem& problem) {
  const qc_tensor& output = *problem.output;
  int64_t start = 0;
  for (const qc_tensor* input : std::span(problem.inputs, problem.input_count)) {
    const double ratio = double{scale_of(*input)} / scale_of(output);
    for (int64_t i = 0, count = element_count(*input); i < count; ++i) {
      int64_t from = 0;
      int64_t to = start * output.strides[problem.axis];
      int64_t rest = i;
      for (int axis = input->rank - 1; axis >= 0; rest /= input->shape[axis--]) {
        from += rest % input->shape[axis] * input->strides[axis];
        to += rest % input->shape[axis] * output.strides[axis];
      }
      const double steps = std::rint((qc_load(input, from) - zero_point_of(*input)) * ratio);
      store(output, to,
            std::clamp<double>(steps + zero_point_of(output), problem.output_min,
                               problem.output_max));
    }
    start += input->shape[problem.axis];
  }
}

}  // namespace

double round_as(qc_rounding model, int32_t accumulator, double multiplier) {
  if (model == QC_ROUND_FIXED_HALF_UP || model == QC_ROUND_FIXED_DOUBLE) {
    return round_fixed_point(accumulator, multiplier, model == QC_ROUND_FIXED_DOUBLE);
  }
  if (accumulator == 0) return 0;  // The multiplier may be infinite as a float.
  const float product = static_cast<float>(accumulator) * static_cast<float>(multiplier);
  return model == QC_ROUND_F32_HALF_AWAY ? std::round(product) : std::rint(product);
}

Operands::Operands(const qc_problem& problem, qc_rounding model)
    : layer(problem),
      rounding(model),
      input(unpack(*problem.inputs[0], layer.channels_first)),
      input_scale(scale_of(*problem.inputs[0])),
      input_zero(zero_point_of(*problem.inputs[0])),
      padding(input_zero),
      weights(unpack(*problem.weights, layer.channels_first)),
      weight_scale(channel_scales(problem)),
      weight_zero(channel_zero_points(problem)),
      bias(layer.outputs()),
      output_type(problem.output->dtype),
      requantizes(problem.output->qparam_count > 0),
      output_scale(scale_of(*problem.output)),
      output_zero(zero_point_of(*problem.output)),
      output_min(problem.output_min),
      output_max(problem.output_max) {
  if (has_bias(problem, QC_F32)) float_bias = real_bias(problem);
  if (has_bias(problem, QC_S32)) {
    std::copy_n(static_cast<const int32_t*>(problem.bias->data), bias.size(), bias.begin());
  }
}

int32_t Operands::accumulate(std::span<const int16_t> patch, int64_t channel) const {
  const int16_t* values = &weights[channel * patch.size()];
  const auto x_zero = static_cast<int16_t>(input_zero);
  const auto w_zero = static_cast<int16_t>(weight_zero[channel]);
  // The sum is unsigned, because a partial sum may wrap even though the whole fits.
  auto sum = static_cast<uint32_t>(bias[channel]);
  for (size_t k = 0; k < patch.size(); ++k) {
    sum += static_cast<int16_t>(patch[k] - x_zero) * static_cast<int16_t>(values[k] - w_zero);
  }
  return static_cast<int32_t>(sum);
}

double Operands::scale(int32_t accumulator, int64_t channel) const {
  if (output_type == QC_S32 && !requantizes) return accumulator;
  const double unit = double{input_scale} * weight_scale[channel];
  const double extra = float_bias.empty() ? 0 : float_bias[channel];
  if (output_type == QC_F32) return accumulator * unit + extra;
  if (float_bias.empty()) return round_as(rounding, accumulator, multiplier(channel));
  // Libraries treat a float bias in two ways: they round it to accumulator units, or add it in
  // float32.
  if (rounding == QC_ROUND_FIXED_HALF_UP || rounding == QC_ROUND_FIXED_DOUBLE) {
    const double biased =
        std::clamp<double>(accumulator + std::round(extra / unit), INT32_MIN, INT32_MAX);
    return round_as(rounding, static_cast<int32_t>(biased), multiplier(channel));
  }
  const float biased = static_cast<float>(accumulator) + static_cast<float>(extra / unit);
  return std::rint(biased * multiplier(channel));
}

double Operands::finish(double scaled) const {
  if (output_type == QC_F32) return scaled;
  return std::clamp<double>(scaled + output_zero, output_min, output_max);
}

void run_scalar(const qc_problem& problem, qc_rounding model) {
  if (problem.op == QC_CONCAT) return run_concat(problem);
  const Operands operands(problem, model);
  for_each_output(operands, [&](int64_t row, int64_t channel, std::span<const int16_t> patch) {
    store(*problem.output, operands.layer.output_offset(row, channel),
          operands.result(operands.accumulate(patch, channel), channel));
  });
}

Kernel scalar_kernel(std::string name, qc_rounding model) {
  return {.name = std::move(name),
          .rounding = model,
          .flags = QC_REUSE_ACROSS_SHAPES | QC_REUSE_ACROSS_QPARAMS,
          .isa = "scalar",
          .select = [](const qc_problem&) { return "scalar"; },
          .prepare = unprepared([model](const qc_problem& p) { run_scalar(p, model); })};
}

}  // namespace quantcheck::kernels
