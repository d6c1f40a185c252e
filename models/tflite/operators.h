// Lists the facts about TFLite's operators that the reader and the writer share.
#pragma once

#include <string_view>

#include "oracle/case.h"

namespace quantcheck::tflite_facts {

// Says how the shape of an operator's result follows from its operands.
enum class Rule : uint8_t {
  none,
  same,
  broadcast,
  conv,
  pool,
  given,  // An operand holds the shape.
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

// Returns null for an operator that quantcheck does not know.
const OperatorName* find_operator(int32_t code);
const OperatorName& find_operator(std::string_view type);
inline const OperatorName& find_operator(Form::Operator op) { return find_operator(name_of(op)); }

// Returns the quantizer that the reference kernel applies to a float input. `is_asymmetric` is the
// option that only FULLY_CONNECTED and BATCH_MATMUL have.
Quantizer quantizer_of(const Case& layer, Form::Operator op, bool is_asymmetric);

// Returns the first release of TFLite that runs this version of the operator, as the converter
// records it.
std::string_view first_release(Form::Operator op, int32_t version);

}  // namespace quantcheck::tflite_facts
