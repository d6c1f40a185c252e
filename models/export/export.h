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

struct ReproducerProgram {
  std::string name;
  std::string how_to_run;  // In Markdown.
  Export file;
};
Export export_bug_report(const CaseFile& file, const ReproducerProgram& reproducer);

// Whether one of the above wrote these bytes.
bool is_export(std::string_view bytes);

}  // namespace quantcheck
