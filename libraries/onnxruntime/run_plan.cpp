#include "libraries/onnxruntime/run_plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/onnx/writer.h"
#include "oracle/contract.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

// A runtime may compute the QDQ form in float32, where a sum of n products can be off by n
// roundings of the sum of their magnitudes.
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

}  // namespace

OnnxRuntimeRun plan_onnxruntime_run(Case test, std::string_view kernel) {
  test.threads = 1;
  if (is_further_operator(test.op)) {
    const OnnxStyle style = onnx_style_for(kernel);
    const Export model = write_onnx_operator(test, style);
    test.layout = onnx_layout_for(test, style);
    return {test, model, style == OnnxStyle::qdq, answer_of(test)};
  }
  // Only the optimizer fuses the QDQ form into an integer kernel, or picks an NHWC kernel.
  const bool was_nchw = !is_conv(test) || std::exchange(test.layout, Layout::nchw) == Layout::nchw;
  const Export model = export_onnx(test);
  const Form::Operator op = onnx_operator_for(test);
  const bool is_qdq = Form{op}.is_qdq();
  if (op == Form::Operator::matmul_nbits) {
    const int bits = bits_of(test.weights.dtype);
    require_part(bits == 4 || test.weights.offset.empty(), "ONNX Runtime",
                 "weights.offset with {} bits", bits);
    require_part(bits != 2 || test.output.dtype != DType::f16, "ONNX Runtime",
                 "2-bit weights in f16");
  }
  const bool can_fuse = test.op != Op::conv || are_all_equal(test.weights.zero_point);
  require_part(can_fuse || (!test.output.is_accumulator() && test.quantizer == Quantizer::none),
               "ONNX Runtime",
               "weights.zero_point per channel with an s32 output or a quantizer: its ConvInteger "
               "takes one");
  require_part(test.output.dtype != DType::bf16, "ONNX Runtime", "bf16 on a CPU");
  // For a case that is not static 8-bit, the optimizer may add a quantizer that the case does not
  // have.
  const bool optimizes = can_fuse && (is_qdq || !was_nchw) && is_static_8_bit(test);
  RightAnswer answer = answer_of(test);
  if (is_qdq && !is_concat(test) && !test.has_float_sums()) allow_float_sums(test, answer);
  return {test, model, optimizes, answer};
}

}  // namespace quantcheck
