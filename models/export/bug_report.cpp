// Writes a finding as a bug report in Markdown.
#include <algorithm>

#include "corpus/title.h"
#include "models/export/export.h"
#include "models/export/source_text.h"
#include "models/reading.h"
#include "oracle/describe.h"

namespace quantcheck {
namespace {

// Returns more backticks than any run in the text has, so that the text cannot end its quote.
std::string ticks_for(std::string_view text, size_t least) {
  std::string ticks(least, '`');
  while (text.find(ticks) != std::string_view::npos) ticks += '`';
  return ticks;
}

std::string code_span(const std::string& text) {
  const std::string ticks = ticks_for(text, 1);
  return fmt::format("{0}{1}{2}{1}{0}", ticks, ticks.size() > 1 ? " " : "",
                     safe_text(text, SIZE_MAX));
}

std::string markdown_text(const std::string& text) {
  std::string escaped;
  for (const char c : safe_text(text, SIZE_MAX)) {
    if (std::string_view("\\`*_[]<>&#|~@$").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace

Export export_bug_report(const CaseFile& file, const ReproducerProgram& reproducer) {
  const FindingRecord& finding = file.finding.value();
  std::string text = fmt::format("{}# {}\n\n", kFirstLineOfReport, markdown_text(title_of(file)));
  const auto add = [&](std::string_view label, const std::string& value, bool is_code = false) {
    if (!value.empty())
      text +=
          fmt::format("- **{}:** {}\n", label, is_code ? code_span(value) : markdown_text(value));
  };
  add("Version", finding.version);
  add("Instruction set", finding.isa);
  add("Code path", finding.path, true);
  add("Layer", describe(file.test), true);
  add("What happens", file.note);
  if (finding.known) add("Why", finding.known->reason);
  const std::string& where = finding.known ? finding.known->where : finding.condition;
  add("Where it has been seen to fail", where == "true" ? "" : where, true);
  if (finding.rate < 1)
    add("How often", fmt::format("in about {:.2g}% of runs", 100 * finding.rate));
  if (!finding.reproducible) add("How often", "rarely");
  const std::string fence = ticks_for(reproducer.file.bytes, 3);
  text += fmt::format(
      "\n## To reproduce\n\nSave this as {}. {}\n\n{}{}\n{}{}\n\n"
      "The expected values come from a reference in double precision. quantcheck found this on its "
      "kernel {}.\n",
      code_span(reproducer.name), reproducer.how_to_run, fence,
      reproducer.name.substr(reproducer.name.rfind('.') + 1), reproducer.file.bytes, fence,
      code_span(finding.kernel));
  return {text, reproducer.file.notes};
}

}  // namespace quantcheck
