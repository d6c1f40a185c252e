// Runs all the code that reads a model's untrusted bytes, for fuzzers and tests.
#pragma once

#include "models/audit.h"

namespace quantcheck {

// Parses ONNX, TFLite or GGUF, extracts the layers, audits them, and returns their number. It
// touches no file, refuses external data and throws only Error. If the first line is "--shape
// TEXT", that line is read as the option.
inline size_t read_and_audit(std::string_view bytes) {
  constexpr std::string_view kOption = "--shape ";
  Shapes shapes;
  if (bytes.starts_with(kOption)) {
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    shapes = parse_shapes({std::string(line.substr(kOption.size()))});
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
  }
  const QuantizedModel model = parse_model(bytes, {}, shapes);
  audit(model, can_saturate);
  return model.layers().size();
}

}  // namespace quantcheck
