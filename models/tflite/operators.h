// Facts about TFLite's operators, for the reader and the writer.
#pragma once

#include <string_view>

#include "oracle/case.h"

namespace quantcheck::tflite_facts {

struct OperatorName {
  int32_t code;
  std::string_view type;
  std::string_view kind;
  bool requantizes = true;
};

// Null for an operator that no rule speaks of.
const OperatorName* find_operator(int32_t code);

inline constexpr int kActivations = 4;
// Sets the clamp that TFLite derives from a fused activation's code.
void fuse_activation(int activation, Output& output);

}  // namespace quantcheck::tflite_facts
