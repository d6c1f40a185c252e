#include "corpus/signature.h"

#include <algorithm>

#include "oracle/contract.h"

namespace quantcheck {
namespace {

// Migrates a finding of an earlier release. 98a26f0 wrote no site, and neither it nor 3477137 wrote
// an overrun's access or the step that hangs. Their notes have these facts, unless someone has
// rewritten the note.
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
  // An endless loop that allocates meets whichever limit comes first.
  if (site == "memory") return {Kind::timeout, ""};
  // Shared state gives wrong values, an overrun or a crash, as the operators' sizes happen to fall.
  if (site == kOtherOperatorsSite && kind != Kind::timeout) return {Kind::mismatch, site};
  return {kind, site, access};
}

Signature signature_of(const CaseFile& file) {
  if (!file.finding) return {Kind::mismatch};
  const FindingRecord& record = *file.finding;
  Signature signature = signature_of(from_name<Kind>(record.kind).value_or(Kind::mismatch),
                                     record.site, record.access);
  complete_from_note(file.note, signature);
  return signature;
}

std::string_view buffer_in(std::string_view site) {
  const auto name = std::ranges::find_if(
      kBufferNames, [&](std::string_view buffer) { return site.ends_with(buffer); });
  return name == std::end(kBufferNames) ? "" : *name;
}

}  // namespace quantcheck
