#include "libraries/onnxruntime/run_plan.h"

#include <utility>

#include "models/onnx/writer.h"
#include "oracle/contract.h"

namespace quantcheck {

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
