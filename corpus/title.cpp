#include "corpus/title.h"

#include <fmt/core.h>

#include <algorithm>

#include "oracle/geometry.h"

namespace quantcheck {
namespace {

constexpr int kMostTermsInTitle = 3;
constexpr size_t kLongestSymptom = 110;

std::string_view layer_kind(const Case& test) {
  if (test.op != Op::conv)
    return test.is_concat() ? "concat" : test.is_conv() ? "transposed conv" : "FC";
  if (test.groups == 1) return "conv";
  return geometry_of(test).group_inputs == 1 ? "depthwise" : "grouped conv";
}

std::string first_terms(const std::string& condition) {
  size_t end = 0;
  for (int i = 0; i < kMostTermsInTitle && end != std::string::npos; ++i)
    end = condition.find(" and ", end + 1);
  return end == std::string::npos ? condition : condition.substr(0, end) + " and more";
}

std::string_view before(std::string_view text, std::initializer_list<std::string_view> ends) {
  for (const std::string_view end : ends) text = text.substr(0, text.find(end));
  return text;
}

std::string_view after(std::string_view text, std::string_view start) {
  const size_t at = text.find(start);
  return at == std::string_view::npos ? text : text.substr(at + start.size());
}

// Less the counts and offsets, which are the case's and not the fault's.
std::string symptom_of(const FindingRecord& finding, std::string_view note) {
  if (finding.known) return std::string(before(finding.known->reason, {". "}));
  if (note.empty()) return finding.cause.empty() ? finding.kind : finding.cause;
  note = before(note, {" (found in "});
  if (!finding.cause.empty()) return std::string(before(after(note, ": "), {": "}));
  const std::optional<Kind> kind = from_name<Kind>(finding.kind);
  if (kind == Kind::timeout) return "hangs";
  if (kind == Kind::error) return std::string(after(note, "() "));
  if (kind == Kind::crash) return std::string(before(after(note, "() "), {": "}));
  if (kind == Kind::mismatch && note.find(" outputs ") != std::string_view::npos)
    return "outputs " +
           std::string(before(after(note, " outputs "), {", by up to", " (", ", and"}));
  std::string text(before(after(note, "() "), {" ("}));
  if (const size_t at = text.find(" byte "); at != std::string::npos) {
    text.erase(at, text.find(' ', at + 6) - at);
    if (text.compare(at, 4, " of ") == 0) text.erase(at, 3);
  }
  return text;
}

}  // namespace

std::string title_of(const Case& test, const FindingRecord& finding, std::string_view note) {
  std::string symptom = symptom_of(finding, note);
  if (symptom.size() > kLongestSymptom)
    symptom =
        symptom.substr(0, std::min(symptom.rfind(' ', kLongestSymptom), kLongestSymptom)) + " ...";
  const bool has_terms =
      !finding.known && !finding.condition.empty() && finding.condition != "true";
  return fmt::format("{}{}: {}", layer_kind(test),
                     has_terms ? ", " + first_terms(finding.condition) : "", symptom);
}

}  // namespace quantcheck
