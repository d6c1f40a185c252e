// The frame of a Python script that runs a case on a runtime, and compares it with the right
// answer. Each runtime's folder in libraries/ writes the body.
#pragma once

#include "models/export/common.h"

namespace quantcheck {

std::string python_list(const Values& values);
// NumPy's and PyTorch's name for the type.
std::string python_type(DType type);
// Quoted lines for bytes.fromhex().
std::string hex_literal(std::string_view bytes);
// Statements that append each input of the case to the list `xs`.
std::string numpy_inputs(const Case& test);
// Statements that compare the array `y` with the answer.
std::string python_comparison(const RightAnswer& answer);

// Puts the whole text into `script`, which keeps its notes.
Export finish_script(const CaseFile& file, const std::string& imports, const std::string& body,
                     Export script);

}  // namespace quantcheck
