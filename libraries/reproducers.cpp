#include "libraries/reproducers.h"

namespace quantcheck {

// The build lists each folder that has a program.cpp in programs.inc.
#define QUANTCHECK_PROGRAM_OF(library) Program library##_program(const Case&, const ProgramTarget&);
#include "programs.inc"
#undef QUANTCHECK_PROGRAM_OF

namespace {

using ProgramMaker = Program (*)(const Case&, const ProgramTarget&);

ProgramMaker maker_for(std::string_view kernel) {
#define QUANTCHECK_PROGRAM_OF(library) \
  if (kernel.starts_with(#library "/")) return library##_program;
#include "programs.inc"
#undef QUANTCHECK_PROGRAM_OF
  return nullptr;
}

}  // namespace

bool has_program(std::string_view kernel) { return maker_for(kernel) != nullptr; }

Export export_program(const CaseFile& file, const ProgramPlace& place) {
  const FindingRecord& finding = file.finding.value();
  const std::string& kernel = finding.kernel;
  require_plain_codes(file.test, "a program");
  require_part(!is_concat(file.test) || kernel.starts_with("onnxruntime/"), kernel, "a concat");
  require_part(file.history.empty(), "a program", "history: it runs one case");
  require_part(finding.kind != "clobber", "a program", "a check of registers");
  const ProgramTarget target{kernel.substr(kernel.find('/') + 1), finding.version};
  return write_program(maker_for(kernel)(file.test, target), file, place);
}

}  // namespace quantcheck
