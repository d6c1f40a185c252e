// A case as a file that needs no quantcheck.
#pragma once

#include <string>
#include <vector>

#include "corpus/case_file.h"

namespace quantcheck {

struct Export {
  std::string bytes;
  std::vector<std::string> notes;  // What changed on the way. The arithmetic never does.
};

// Each throws Error, naming the part of the case that the format cannot express.
Export export_onnx(const Case& test);
Export export_tflite(const Case& test);
Export export_npz(const Case& test);
Export export_c(const CaseFile& file);
Export export_onnxruntime_script(const CaseFile& file);
Export export_torch_script(const CaseFile& file);
Export export_tflite_script(const CaseFile& file);

// For the line that builds a program.
struct ProgramPlace {
  std::string name;        // Of its source file.
  std::string frameworks;  // The folder of ./run frameworks; may be empty.
};
bool has_program(std::string_view kernel);
// On the library of the file's finding, which must have one.
Export export_program(const CaseFile& file, const ProgramPlace& place);

struct Reproducer {
  std::string name;
  std::string how_to_run;  // In Markdown.
  Export file;
};
Export export_bug_report(const CaseFile& file, const Reproducer& reproducer);

// Whether one of the above wrote these bytes.
bool is_export(std::string_view bytes);

}  // namespace quantcheck
