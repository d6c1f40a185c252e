// Writes the frame of a Python script that runs a case on a runtime, and compares the result with
// the right answer. Each runtime's folder in libraries/ writes the body.
#pragma once

#include "models/export/answer.h"
#include "models/export/source_text.h"

namespace quantcheck {

template <class List>
std::string python_list(const List& values) {
  return "[" + number_list(values) + "]";
}
// Returns the name that NumPy and PyTorch have for the type.
std::string python_type(DType type);
// Returns quoted lines for bytes.fromhex().
std::string hex_literal(std::string_view bytes);
// Returns statements that append each input of the case to the list `xs`.
std::string numpy_inputs(const Case& test);
// Returns statements that compare the array `y` with the answer.
std::string python_comparison(const RightAnswer& answer);

// Puts the whole text into `script`, which keeps its notes.
Export finish_script(const CaseFile& file, const std::string& imports, const std::string& body,
                     Export script);

}  // namespace quantcheck
