// With --against, a kernel's outputs must be those of its baseline, bit for bit.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "properties/check/checker.h"

namespace quantcheck {
namespace {

// This counts outputs, since in a sum one huge error would outweigh all others.
std::string which_is_closer(const Output& output, const Reference& reference, const Values& own,
                            const Values& theirs, std::span<const size_t> different,
                            const std::string& baseline) {
  size_t own_wins = 0;
  size_t their_wins = 0;
  for (const size_t i : different) {
    double exact = reference.in_steps(i, output) + output.zero_point;
    exact = is_float(output.dtype)
                ? clamp_real(exact, output)
                : std::clamp<double>(exact, output.lower_clamp(), output.upper_clamp());
    const auto error = [&](double value) {
      return std::isnan(value) ? HUGE_VAL : std::abs(value - exact);
    };
    own_wins += error(own[i]) < error(theirs[i]) ? 1 : 0;
    their_wins += error(theirs[i]) < error(own[i]) ? 1 : 0;
  }
  if (own_wins > 0 && their_wins > 0)
    return fmt::format("this kernel is closer to the oracle in {} and {} in {}", own_wins, baseline,
                       their_wins);
  if (own_wins + their_wins == 0) return "neither is closer to the oracle";
  return (own_wins > 0 ? "this kernel" : baseline) + " is closer to the oracle";
}

// Returns nothing unless the baseline takes the case and completes it. The verdict gets the reason.
std::optional<RunOutput> run_baseline(Checker& checker) {
  Worker& baseline = *checker.worker.baseline();
  Verdict& verdict = checker.verdict;
  Contract contract = baseline.contract();
  // The search for a saturating pair costs as much as the oracle, so it is not repeated.
  if (contract.saturation <= checker.worker.contract().saturation)
    contract.saturation = Saturation::none;
  if (const auto breach = find_breach(contract, checker.test, checker.references)) {
    verdict.not_compared = *breach;
    return std::nullopt;
  }
  RunOptions options = checker.complete({});
  if (baseline.has_hung()) options.wait = Wait::brief;
  RunOutput ran = baseline.run(checker.test, options);
  if (!ran.stop) return ran;
  Verdict theirs;
  record_stop(*ran.stop, theirs);
  verdict.has_baseline_failed = theirs.failure.has_value();
  verdict.not_compared = theirs.failure ? theirs.failure->detail : theirs.reason;
  return std::nullopt;
}

}  // namespace

void compare_with_baseline(Checker& checker, const RunOutput& own) {
  const Case& test = checker.test;
  const std::span<const Reference> references = checker.references;
  std::optional<Failure>& failure = checker.verdict.failure;
  if (checker.worker.baseline() == nullptr ||
      (failure && (!failure->has_wrong_values() || failure->equivalent)))
    return;
  const std::optional<RunOutput> other = run_baseline(checker);
  if (!other) return;
  if (references.back().size() > 0) checker.verdict.mark({Property::same_as_baseline});
  const std::string& name = checker.worker.baseline()->kernel().name;
  for (size_t call = 0; call < references.size(); ++call) {
    if (failure ? call != failure->call : own.outputs[call] == other->outputs[call]) continue;
    const Reference& reference = references[call];
    const Output& output = output_of(test, call);
    const Values got =
        failure ? failure->got : decode_output(test, reference.shape, own.outputs[call]);
    const Values theirs = decode_output(test, reference.shape, other->outputs[call]);
    // The operator == would ignore the sign of a zero and the bits of a NaN.
    const std::vector<size_t> different = indices_where(got.size(), [&](size_t i) {
      return std::bit_cast<uint64_t>(got[i]) != std::bit_cast<uint64_t>(theirs[i]);
    });
    const std::string closer = which_is_closer(output, reference, got, theirs, different, name);
    if (failure) {
      failure->detail += different.empty()
                             ? fmt::format("; {} gives the same", name)
                             : fmt::format("; {} gives other outputs, and {}", name, closer);
      return;
    }
    const bool is_wrong = !judge(test, output, reference, theirs, Rounding::unspecified).passed();
    checker.verdict.fail(
        mismatch(Property::same_as_baseline, is_wrong ? kWrongBaselineSite : kBaselineSite,
                 "differ from those of " + name + (is_wrong ? ", which are wrong" : ""), call, got,
                 theirs, different));
    failure->detail += ", and " + closer;
    failure->run = FailedRun::comparison;
    return;
  }
}

}  // namespace quantcheck
