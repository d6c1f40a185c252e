#include "corpus/signature.h"

#include <algorithm>

#include "oracle/contract.h"

namespace quantcheck {
namespace {

// Files of earlier releases may lack the site, an overrun's access, and the step that hangs. Their
// notes hold these facts, unless someone has rewritten the note.
void complete_from_note(const std::string& note, Signature& signature) {
  const auto says = [&](const std::string& words) { return note.find(words) != std::string::npos; };
  for (const std::string step : {"select()", "prepare()", "release()"}) {
    if (signature.kind == Kind::timeout && note.starts_with(step + " does not return"))
      signature.site = step;
  }
  if (signature.kind != Kind::out_of_bounds) return;
  if (signature.access == Access::unknown && says(" reads byte ")) signature.access = Access::read;
  if (signature.access == Access::unknown && (says("() writes ") || says("() changes byte ")))
    signature.access = Access::write;
  for (const std::string_view name : kBufferNames) {
    const std::string buffer(name);
    if (!signature.site.empty() || !(says("of the " + buffer) || says("its own " + buffer)))
      continue;
    signature.site = says("past the end")       ? "after " + buffer
                     : says("before the start") ? "before " + buffer
                                                : buffer;
  }
}

}  // namespace

Signature signature_of(Kind kind, const std::string& site, Access access) {
  // An endless loop that allocates may reach the limit on memory or on time first, so both are a
  // hang.
  if (site == "memory") return {Kind::timeout, ""};
  // Shared state gives wrong values, an overrun or a crash, depending on the operators' sizes.
  if (site == kOtherOperatorsSite && kind != Kind::timeout) return {Kind::mismatch, site};
  return {kind, site, access};
}

Signature signature_of(const CaseFile& file) {
  const FindingRecord& record = record_of(file);
  Signature signature = signature_of(from_name<Kind>(record.kind).value_or(Kind::mismatch),
                                     record.site, record.access);
  if (record.symptom.empty()) complete_from_note(file.note, signature);
  return signature;
}

FailedRun failed_run_of(const CaseFile& file) {
  const FindingRecord& record = record_of(file);
  if (!record.symptom.empty() || record.run != FailedRun::ordinary) return record.run;
  // A file of an earlier release has no symptom, and only its note names the run.
  const auto says = [&](const char* words) { return file.note.find(words) != std::string::npos; };
  if (says("when the threads overlap")) return FailedRun::overlapped;
  if (says(" differ from ")) return FailedRun::comparison;
  return says(" that follows)") ? FailedRun::equivalent : FailedRun::ordinary;
}

std::string_view buffer_in(std::string_view site) {
  const auto name = std::ranges::find_if(
      kBufferNames, [&](std::string_view buffer) { return site.ends_with(buffer); });
  return name == std::end(kBufferNames) ? "" : *name;
}

}  // namespace quantcheck
