// Writes a case as a TFLite model of one operator, for `export` and for the TFLite adapter. The
// model is laid out as TensorFlow's converter lays it out.
#pragma once

#include "models/writing.h"

namespace quantcheck {

// Every function here throws Error, naming the part of the case that TFLite cannot express.

// Returns the operator that the model would have. This reads neither the data nor the output's
// parameters, so a kernel's select() can call it.
Form::Operator tflite_operator_for(const Case& test);

// Returns the activation that the case names, or else the first one that gives its clamp.
Form::Activation tflite_activation_for(const Case& test);

struct TfliteOptions {
  // TensorFlow 2.19's reference resolver refuses newer operator versions, although its kernels
  // never look at the version. This lowers the version to the newest that the resolver loads.
  bool is_for_reference = false;
  // An s16 operator names its quantized_bias_type if the bias is s32. This names s64 too.
  bool names_s64_bias = false;
};

// The model's inputs are its first tensors, in the case's order.
Export write_tflite(Case test, const TfliteOptions& options);
// These two serve the operators beyond qc_op. The first names the builtin operator, as in "ADD".
std::string_view tflite_builtin_for(const Case& test);
Export write_tflite_operator(Case test, const TfliteOptions& options);
inline Export export_tflite(const Case& test) { return write_tflite(test, {}); }

}  // namespace quantcheck
