#include "properties/check/baseline.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "properties/check/failure.h"

namespace quantcheck {
namespace {

// A double keeps the sign of a zero and the bits of a NaN, which == would lose.
std::vector<size_t> find_other_bits(const Values& a, const Values& b) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < a.size(); ++i) {
    if (std::bit_cast<uint64_t>(a[i]) != std::bit_cast<uint64_t>(b[i])) indices.push_back(i);
  }
  return indices;
}

// It counts the outputs, since one vast error would outweigh all others in a sum.
std::string which_is_closer(const Output& output, const Reference& reference, const Values& own,
                            const Values& theirs, std::span<const size_t> different,
                            const std::string& baseline) {
  size_t own_wins = 0;
  size_t their_wins = 0;
  for (const size_t i : different) {
    double exact = reference.in_steps(i, output) + output.zero_point;
    if (output.min || !is_float(output.dtype))
      exact = std::max<double>(exact, output.lower_clamp());
    if (output.max || !is_float(output.dtype))
      exact = std::min<double>(exact, output.upper_clamp());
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

// Nothing, with the reason in the verdict, unless the baseline takes the case and completes it.
std::optional<RunOutput> run_baseline(Worker& worker, const Case& test,
                                      std::span<const Reference> references, RunOptions options,
                                      Verdict& verdict) {
  Worker& baseline = *worker.baseline();
  Contract contract = baseline.contract();
  // The search for a saturating pair costs as much as the oracle.
  if (contract.saturation <= worker.contract().saturation) contract.saturation = Saturation::none;
  if (const auto breach = find_breach(contract, test, references)) {
    verdict.not_compared = *breach;
    return std::nullopt;
  }
  if (baseline.has_hung()) options.wait = Wait::brief;
  RunOutput execution = baseline.run(test, options);
  if (!execution.stop) return execution;
  Verdict theirs;
  record_stop(*execution.stop, theirs);
  verdict.has_baseline_failed = theirs.failure.has_value();
  verdict.not_compared = theirs.failure ? theirs.failure->detail : theirs.reason;
  return std::nullopt;
}

}  // namespace

void compare_with_baseline(Worker& worker, const Case& test, std::span<const Reference> references,
                           const RunOutput& own, RunOptions options, Verdict& verdict) {
  std::optional<Failure>& failure = verdict.failure;
  if (worker.baseline() == nullptr ||
      (failure && (!failure->has_wrong_values() || failure->equivalent)))
    return;
  const std::optional<RunOutput> other = run_baseline(worker, test, references, options, verdict);
  if (!other) return;
  if (references.back().size() > 0) mark(verdict, {Property::same_as_baseline});
  const std::string& name = worker.baseline()->kernel().name;
  for (size_t call = 0; call < references.size(); ++call) {
    if (failure ? call != failure->call : own.outputs[call] == other->outputs[call]) continue;
    const Reference& reference = references[call];
    const Output& output = output_of(test, call);
    const Values got =
        failure ? failure->got : decode_output(test, reference.shape, own.outputs[call]);
    const Values theirs = decode_output(test, reference.shape, other->outputs[call]);
    const std::vector<size_t> different = find_other_bits(got, theirs);
    const std::string closer = which_is_closer(output, reference, got, theirs, different, name);
    if (failure) {
      failure->detail += different.empty()
                             ? fmt::format("; {} gives the same", name)
                             : fmt::format("; {} gives other outputs, and {}", name, closer);
      return;
    }
    const bool is_wrong = !judge(test, output, reference, theirs, Rounding::unspecified).passed();
    return fail(
        verdict,
        {Kind::mismatch, Property::same_as_baseline,
         fmt::format("{} of {} outputs differ from those of {}{}, and {}", different.size(),
                     got.size(), name, is_wrong ? ", which are wrong" : "", closer),
         std::string(is_wrong ? kWrongBaselineSite : kBaselineSite), call, got, theirs, different});
  }
}

}  // namespace quantcheck
