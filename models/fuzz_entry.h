// All that reads a model's untrusted bytes, for fuzzers and tests.
#pragma once

#include "models/audit.h"

namespace quantcheck {

// Parses ONNX or TFLite, extracts the layers and audits them. Touches no file, refuses external
// data and throws only Error. Gives the number of layers.
inline size_t read_and_audit(std::string_view bytes) {
  const QuantizedModel model = parse_model(bytes);
  audit(model);
  return model.layers().size();
}

}  // namespace quantcheck
