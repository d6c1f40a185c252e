#include <fmt/ranges.h>

#include "oracle/operator.h"
#include "properties/triage/diagnosis.h"

namespace quantcheck {

std::string locate_errors(const Case& test, const Failure& failure) {
  if (failure.wrong.empty()) return "";
  const bool is_earlier = failure.call < test.earlier_calls.size();
  const std::vector<std::string> phrases = operator_of(test).locate(
      is_earlier ? up_to_earlier_call(test, failure.call) : test, failure.wrong);
  if (!phrases.empty()) return fmt::format("{}", fmt::join(phrases, "; "));
  return failure.wrong.size() == failure.got.size() ? "every output" : "scattered";
}

}  // namespace quantcheck
