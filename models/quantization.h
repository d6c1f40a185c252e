// The type, scale and zero point of a model's activation.
#pragma once

#include "oracle/types.h"

namespace quantcheck {

struct Quantization {
  DType dtype = DType::u8;
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const Quantization&) const = default;
};

}  // namespace quantcheck
