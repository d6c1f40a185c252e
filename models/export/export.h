// Writes a case as a file that needs no quantcheck.
#pragma once

#include "corpus/case_file.h"
#include "models/onnx/writer.h"
#include "models/tflite/writer.h"
#include "oracle/accuracy.h"

namespace quantcheck {

// Both throw Error for a case that they cannot hold.
Export export_npz(const Case& test, const Accuracy& accuracy = {});
Export export_c(const CaseFile& file, const Accuracy& accuracy = {});

struct ReproducerProgram {
  std::string name;
  std::string how_to_run;  // This is Markdown.
  Export file;
};
Export export_bug_report(const CaseFile& file, const ReproducerProgram& reproducer);

// True if `quantcheck export` wrote these bytes, in any format.
bool is_export(std::string_view bytes);

}  // namespace quantcheck
