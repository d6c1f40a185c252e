// The C++ half of the TFLite adapter, which quantcheck_tflite/model.py loads. It says which
// operator takes a problem, and writes the model with the writer that `export` uses.
#include "libraries/problem_case.h"
#include "models/tflite/writer.h"
#include "oracle/contract.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

// A model can only ask for a symmetric or an asymmetric quantizer by rows. A delegate may have
// another one of its own, and the Python half checks that the case names that one.
Case with_models_quantizer(Case test) {
  if (!test.has_float_sums()) return test;
  const bool is_asymmetric = test.quantizer == Quantizer::row_asymmetric || test.weights.block > 0;
  test.quantizer = is_asymmetric ? Quantizer::row_asymmetric : Quantizer::row_symmetric;
  return test;
}

// The file format can hold more than TFLite's kernels run. These are the checks that the operators
// make as they are prepared or run, and the parts of the quantization specification that the writer
// leaves open. A model's own layer need not follow the specification.
bool kernels_take(const Case& test, Form::Operator op) {
  using enum Form::Operator;
  if (op == concatenation) return std::ranges::all_of(test.inputs, is_contiguous);
  // The writer would convert these, but the adapter passes the tensors on as they are.
  if (is_conv(test) && (test.layout != Layout::nhwc || test.windows.size() != 2)) return false;
  const Tensor& x = test.input();
  const Tensor& w = test.weights;
  const bool is_models_layer = is_layer_of(test, Format::tflite);
  // TensorFlow 2.19 has blocks only in its schema.
  if (w.block > 0) {
    return is_models_layer && w.scale_type == DType::f16 && w.zero_point[0] == 0 &&
           are_all_equal(w.zero_point);
  }
  if (op == batch_matmul) {
    return x.dtype != DType::s16 && w.dtype == DType::s8 &&
           (is_models_layer || x.dtype == DType::f32 || w.scale.size() == 1);
  }
  if (x.dtype == DType::s16)
    return x.zero_point[0] == 0 && (op != depthwise_conv_2d || !test.has_bias(DType::s32));
  if (x.dtype != DType::f32 || op == fully_connected) return true;
  return x.shape[0] > 0 && (op != depthwise_conv_2d || w.dtype == DType::s8);
}

// Does the same for the operators beyond qc_op, some of which lack a type.
bool kernels_take(const Case& test) {
  if (!test.windows.empty() && (test.layout != Layout::nhwc || test.windows.size() != 2))
    return false;
  const DType type = test.input().dtype;
  if (test.op == Op::batch_matmul) return type != DType::u8;
  if (test.op == Op::requantize) return type != DType::s16 || test.output.dtype != DType::u8;
  if (type != DType::s16) return true;
  if (test.op == Op::softmax) return test.input().shape.size() <= 4;
  return test.op != Op::hard_swish && test.op != Op::gelu &&
         (test.op != Op::sum || keeps_parameters(test));
}

// A report counts refusals by their text, so these two have none of the writer's numbers.
Form::Activation activation_for(const Case& test) try {
  return tflite_activation_for(test);
} catch (const Error&) {
  throw Error(test.form.activation == Form::Activation::none
                  ? "the clamp is none of TFLite's fused activations"
                  : "TFLite refuses an activation whose bound leaves int32");
}

std::string model_for(const qc_problem& problem, bool is_for_reference, bool is_delegated) {
  Case test = with_models_quantizer(case_with_constants_of(problem));
  const bool is_further = is_further_operator(test.op);
  require(is_further || test.output.dtype != DType::s16 || test.output.zero_point == 0,
          "an int16 output needs a zero point of 0");
  const Form::Activation activation =
      test.op == Op::relu ? Form::Activation::relu6 : activation_for(test);
  // A delegate may round a bound of half a step the other way than TFLite does. If the case does
  // not name its activation, only one of the two clamps is right.
  require(!is_delegated || test.form.activation != Form::Activation::none ||
              clamps_of(activation, test.output).size() == 1,
          "the clamp needs a bound of half a step, which may round either way");
  return write_tflite(std::move(test), {is_for_reference, /*names_s64_bias=*/true}).bytes;
}

}  // namespace

// Returns the name of the operator that runs the problem, or null.
extern "C" const char* quantcheck_tflite_operator(const qc_problem* problem) try {
  const Case test = with_models_quantizer(unfilled_case_of(*problem));
  if (is_further_operator(test.op))
    return kernels_take(test) ? tflite_builtin_for(test).data() : nullptr;  // NOLINT: a literal
  const Form::Operator op = tflite_operator_for(test);
  return kernels_take(test, op) ? name_of(op).data() : nullptr;  // NOLINT: each name is a literal.
} catch (const Error&) {
  return nullptr;
}

// Gives `take` the model, or the reason why there is none. Returns a qc_status.
extern "C" int32_t quantcheck_tflite_model(const qc_problem* problem, bool is_for_reference,
                                           bool is_delegated,
                                           void (*take)(const char*, size_t)) try {
  const std::string model = model_for(*problem, is_for_reference, is_delegated);
  take(model.data(), model.size());
  return QC_OK;
} catch (const std::exception& error) {
  take(error.what(), std::strlen(error.what()));
  return dynamic_cast<const Error*>(&error) != nullptr ? QC_UNSUPPORTED : QC_ERROR;
}

}  // namespace quantcheck
