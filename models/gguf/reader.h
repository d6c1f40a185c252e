// Reads the quantized matrices of a GGUF file as FC layers.
#pragma once

#include "models/model.h"

namespace quantcheck {

inline bool is_gguf(std::string_view bytes) { return bytes.starts_with("GGUF"); }

// This touches only the file's header and the rows that it takes, so `bytes` may be a mapped file
// of any size. Throws Error for a damaged file.
QuantizedModel read_gguf(std::string_view bytes, const Shapes& shapes);

}  // namespace quantcheck
