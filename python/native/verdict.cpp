#include "python/native/verdict.h"

#include "oracle/contract.h"
#include "oracle/error.h"
#include "oracle/layout.h"
#include "python/native/wrong_part.h"

namespace quantcheck::python {
namespace {

constexpr size_t kOutputsToShow = 5;
constexpr size_t kMostCausesToOffer = 3;

void require_answer(const Case& test, const Reference& reference) {
  if (const auto breach = find_breach(widest_contract(test), test, {&reference, 1}))
    throw Error("case: is outside every contract: " + *breach);
}

std::string list_worst_outputs(const Observation& seen) {
  const Output& output = seen.test.output;
  const auto error = [&](size_t i) {
    const double distance = std::abs(seen.got[i] - seen.reference.quantized(i, output));
    return std::isnan(distance) ? HUGE_VAL : distance;
  };
  std::vector<size_t> worst(std::min(seen.wrong.size(), kOutputsToShow));
  const auto is_worse = [&](size_t a, size_t b) {
    return std::pair(error(a), b) > std::pair(error(b), a);
  };
  std::ranges::partial_sort_copy(seen.wrong, worst, is_worse);
  std::string text;
  for (const size_t i : worst) {
    const Shape place = coordinates_of(static_cast<int64_t>(i), seen.reference.shape);
    text += fmt::format("\n  {}: got {:.10g}, and the exact value before any clamp is {:.10g}",
                        to_string(to_layout(seen.test, place)), seen.got[i],
                        seen.reference.in_steps(i, output) + output.zero_point);
  }
  return text;
}

// A small case proves no cause, since several wrong kernels give the same few outputs.
std::string describe_cause(const Observation& whole) {
  const std::optional<Observation> part = small_wrong_part(whole);
  if (!part) return "\nThe case is too large to look for a cause.";
  const Observation& seen = *part;
  const std::string scope = seen.got.size() == whole.got.size()
                                ? ""
                                : fmt::format(" (judged by {} outputs)", seen.got.size());
  const auto line = [](const Hypothesis& one) {
    return fmt::format("{}: {}", name_of(one.cause), one.description);
  };
  const std::vector<const Hypothesis*> exact = exact_hypotheses(seen);
  if (const Hypothesis* cause = proven_cause(seen, exact))
    return "\ncause: " + line(*cause) + scope;
  if (exact.empty() || exact.size() > kMostCausesToOffer) return "";
  std::string text = "\nOne result proves no cause, but each of these would give it" + scope + ":";
  for (const Hypothesis* one : exact) text += "\n  " + line(*one);
  return text;
}

}  // namespace

std::string describe_wrong_outputs(const Case& test, Values got, const Accuracy& accuracy) {
  Reference reference = reference_of(test);
  got = data_from_layout(test, reference.shape, std::move(got));
  const Mismatches mismatches = judge(test, reference, got, accuracy);
  if (mismatches.passed()) return "";
  require_answer(test, reference);
  require(is_achievable(test, test.output, reference),
          "case: its output range is not fitted to the result, so no kernel could pass");
  const Observation seen{test, std::move(reference), accuracy, std::move(got), mismatches.wrong()};
  const std::string how = mismatches.far.empty() ? fmt::format("close, but not what {} gives",
                                                               name_of(accuracy.rounding))
                                                 : "wrong";
  return fmt::format("{} of {} outputs are {}{}{}", seen.wrong.size(), seen.got.size(), how,
                     list_worst_outputs(seen), describe_cause(seen));
}

RightAnswer accepted_answer(const Case& test, const Accuracy& accuracy) {
  const Reference reference = reference_of(test);
  require_answer(test, reference);
  RightAnswer answer = answer_of(test, accuracy);
  if (accuracy.rounding == Rounding::unspecified) return answer;
  // Each end moves inward until the rounding model accepts it too.
  for (const auto& [ends, inward] : {std::pair{&answer.low, 1}, {&answer.high, -1}}) {
    Values tried = data_from_layout(test, reference.shape, *ends);
    for (bool has_moved = true; has_moved;) {
      const std::vector<size_t> misrounded = judge(test, reference, tried, accuracy).misrounded;
      for (const size_t i : misrounded) tried[i] += inward;
      has_moved = !misrounded.empty();
    }
    *ends = data_to_layout(test, reference.shape, std::move(tried));
  }
  for (size_t i = 0; i < answer.expected.size(); ++i)
    answer.expected[i] = std::min(std::max(answer.expected[i], answer.low[i]), answer.high[i]);
  return answer;
}

}  // namespace quantcheck::python
