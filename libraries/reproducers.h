// Writes a case as a program or a script that needs only the library that it runs on. Each function
// throws Error, naming the part of the case that the library cannot express.
#pragma once

#include "models/export/export.h"
#include "models/export/program.h"

namespace quantcheck {

Export export_onnxruntime_script(const CaseFile& file);
Export export_torch_script(const CaseFile& file);
Export export_tflite_script(const CaseFile& file);

// Returns all that one of TFLite's back ends declares: "reference", "optimized" or "xnnpack".
Accuracy tflite_accuracy(const std::string& back_end);

bool has_program(std::string_view kernel);
// Writes the program for the kernel of the file's finding. has_program() must be true of it.
Export export_program(const CaseFile& file, const ProgramPlace& place);

}  // namespace quantcheck
