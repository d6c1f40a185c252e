#include "corpus/title.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/known.h"
#include "oracle/operator.h"

namespace quantcheck {
namespace {

constexpr size_t kMostTermsInTitle = 4;
constexpr size_t kLongestSymptom = 110;

// Returns the terms that say most about where the bug is. The layer's kind already names the
// operator, and a term that only rules out an output type or a path says little.
std::string first_terms(const FindingRecord& finding) {
  const std::optional<Condition> condition = learnt_condition(finding);
  if (!condition) return "";
  std::vector<std::string> terms = condition->terms();
  std::erase_if(terms, [](const std::string& term) {
    return term.starts_with("op == ") || term == "depthwise == 1" || term == "true";
  });
  std::ranges::stable_partition(terms, [](const std::string& term) {
    return !term.starts_with("output_type != ") && !term.starts_with("path != ");
  });
  terms.resize(std::min(terms.size(), kMostTermsInTitle));
  return terms.empty() ? "" : fmt::format(" with {}", fmt::join(terms, " and "));
}

std::string symptom_of(const FindingRecord& finding, std::string_view note) {
  // The first sentence of a reason is its summary.
  if (finding.known) return finding.known->reason.substr(0, finding.known->reason.find(". "));
  if (finding.site == kOtherOperatorsSite) return "fails when other operators are alive";
  if (finding.site == kSecondCallSite) return "fails in the second call on one operator";
  if (!finding.symptom.empty()) return finding.symptom;
  if (from_name<Kind>(finding.kind) == Kind::timeout) return "hangs";
  if (!note.empty()) return std::string(note);
  return finding.cause.empty() ? finding.kind : finding.cause;
}

}  // namespace

std::string title_of(const Case& test, const FindingRecord& finding, std::string_view note) {
  std::string symptom = symptom_of(finding, note);
  if (symptom.size() > kLongestSymptom)
    symptom =
        symptom.substr(0, std::min(symptom.rfind(' ', kLongestSymptom), kLongestSymptom)) + " ...";
  if (symptom.ends_with('.') && !symptom.ends_with("...")) symptom.pop_back();
  return fmt::format("{}: {}{}", symptom, operator_of(test).noun(test),
                     finding.known ? "" : first_terms(finding));
}

}  // namespace quantcheck
