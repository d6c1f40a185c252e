// Writes a case as an ONNX model of one layer, for `export` and for the ONNX Runtime adapter.
#pragma once

#include "models/writing.h"

namespace quantcheck {

// Returns the case's own operator if it names one that fits, or else a quantized operator that ONNX
// Runtime has for it, or else the float operator of the QDQ form.
Form::Operator onnx_operator_for(const Case& test);

struct OnnxOptions {
  Form::Operator op;
  int64_t opset = 13;  // A model's layer keeps its own opset. A newer type may raise either.
  std::optional<int64_t>
      accuracy_level;  // Overrides the one that MatMulNBits gets by its quantizer.
  // The adapter wants a model that reaches as much of the library as it can, where `export` wants
  // one that is portable and exact. A model for the adapter differs in four ways:
  // - Every extent is open, so that one session serves other shapes.
  // - An NHWC QLinearConv stays NHWC, which only ONNX Runtime's own domain can say.
  // - The QDQ form starts and ends with floats, so that the optimizer finds a QuantizeLinear and a
  //   DequantizeLinear on each side, as it does between the layers of a real model.
  // - A float32 zero point of MatMulNBits may be rounded, since the oracle's bound allows for that.
  bool is_for_adapter = false;
};

// Both throw Error, naming the part of the case that ONNX cannot express.
Export write_onnx(Case test, const OnnxOptions& options);
// `kernel` names the kernel that the case is a finding on, if it is one.
Export export_onnx(const Case& test, std::string_view kernel = {});

// An operator beyond qc_op is written in one of two styles. `qdq` is a float operator between
// DequantizeLinear and QuantizeLinear. `on_codes` is one of ONNX Runtime's QLinear operators, or a
// standard operator that only moves codes.
enum class OnnxStyle : uint8_t { qdq, on_codes };

// Returns the style in which a kernel of this name runs its cases.
inline OnnxStyle onnx_style_for(std::string_view kernel) {
  return kernel == "onnxruntime/operators" ? OnnxStyle::on_codes : OnnxStyle::qdq;
}

// Both throw Error too. The first names the model's main node, and reads no data.
std::string onnx_node_for(const Case& test, OnnxStyle style);
Export write_onnx_operator(Case test, OnnxStyle style);
// Returns the layout of that model's tensors.
Layout onnx_layout_for(const Case& test, OnnxStyle style);

}  // namespace quantcheck
