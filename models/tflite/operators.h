// Facts about TFLite's operators, for the reader and the writer.
#pragma once

#include <string_view>

#include "oracle/case.h"

namespace quantcheck::tflite_facts {

// How the shape of the result comes about.
enum class Rule : uint8_t {
  none,
  same,
  broadcast,
  conv,
  pool,
  given,  // An operand holds it.
  product,
  join,
  reshape,
  reduce,
  per_axis,  // An operand holds an entry or two for each axis.
  image,
  strided_slice,
  gather,
  split,
  shape
};

struct OperatorName {
  int32_t code;
  std::string_view type;
  std::string_view kind;
  Rule rule;
  bool requantizes = true;
};

// Null for an operator that no rule speaks of.
const OperatorName* find_operator(int32_t code);
const OperatorName& find_operator(Form::Operator op);

// How the reference kernel quantizes a float input. `is_asymmetric` is the option that only
// FULLY_CONNECTED and BATCH_MATMUL have.
Quantizer quantizer_of(const Case& layer, Form::Operator op, bool is_asymmetric);

// The first release of TFLite that runs this version of the operator, as the converter records it.
std::string_view first_release(Form::Operator op, int32_t version);

}  // namespace quantcheck::tflite_facts
