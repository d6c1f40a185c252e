#include "corpus/title.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/signature.h"
#include "oracle/conditions/condition.h"
#include "oracle/error.h"
#include "oracle/operators/geometry.h"

namespace quantcheck {
namespace {

constexpr size_t kMostTermsInTitle = 4;
constexpr size_t kLongestSymptom = 110;

std::string_view layer_kind(const Case& test) {
  if (test.op != Op::conv)
    return test.is_concat() ? "concat" : test.is_conv() ? "transposed conv" : "FC";
  if (test.groups == 1) return "conv";
  return geometry_of(test).group_inputs == 1 ? "depthwise" : "grouped conv";
}

// The terms that say most. Each is true of every case in the condition, so a title can leave some
// out. The kind of layer has said the operator. An output type or a path that is ruled out says
// little of where the fault is.
std::string first_terms(const std::string& condition) {
  std::vector<std::string> terms;
  try {
    if (!condition.empty()) terms = Condition::parse(condition).terms();
  } catch (const Error&) {
    return "";  // The condition is only a proposal, which anyone may have edited.
  }
  std::erase_if(terms, [](const std::string& term) {
    return term.starts_with("op == ") || term == "depthwise == 1" || term == "true";
  });
  std::ranges::stable_partition(terms, [](const std::string& term) {
    return !term.starts_with("output_type != ") && !term.starts_with("path != ");
  });
  terms.resize(std::min(terms.size(), kMostTermsInTitle));
  return terms.empty() ? "" : fmt::format(" with {}", fmt::join(terms, " and "));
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
  if (finding.site == kOtherOperatorsSite) return "fails when other operators are alive";
  if (note.empty()) return finding.cause.empty() ? finding.kind : finding.cause;
  note = before(note, {" (found in "});
  if (!finding.cause.empty()) return std::string(before(after(note, ": "), {": "}));
  const std::optional<Kind> kind = from_name<Kind>(finding.kind);
  if (kind == Kind::timeout) return "hangs";
  if (kind == Kind::error) return std::string(after(note, "() "));
  if (kind == Kind::crash) return std::string(before(after(note, "() "), {": "}));
  if (kind == Kind::mismatch && note.find(" outputs ") != std::string_view::npos)
    return "outputs " +
           std::string(before(after(note, " outputs "), {", by up to", " (", ", and", "; "}));
  std::string text(before(after(note, "() "), {" ("}));
  if (const size_t at = text.find(" byte "); at != std::string::npos) {
    text.erase(at, text.find(' ', at + 6) - at);
    if (text.compare(at, 4, " of ") == 0)
      text.replace(at, 3, text.starts_with("writes") ? " to" : "");
  }
  return text;
}

}  // namespace

std::string title_of(const Case& test, const FindingRecord& finding, std::string_view note) {
  std::string symptom = symptom_of(finding, note);
  if (symptom.size() > kLongestSymptom)
    symptom =
        symptom.substr(0, std::min(symptom.rfind(' ', kLongestSymptom), kLongestSymptom)) + " ...";
  if (symptom.ends_with('.') && !symptom.ends_with("...")) symptom.pop_back();
  return fmt::format("{}: {}{}", symptom, layer_kind(test),
                     finding.known ? "" : first_terms(finding.condition));
}

}  // namespace quantcheck
