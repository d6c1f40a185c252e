#include "properties/check/check.h"

#include <fmt/format.h>

#include <algorithm>

#include "properties/check/checker.h"

namespace quantcheck {
namespace {

// Returns what an output holds before the call, in each placement.
Values fills_of(const Case& test) {
  constexpr std::array<unsigned char, WIRE_PLACEMENTS> kFills WIRE_FILLS;
  Values fills;
  Case flat;
  flat.output = test.output;
  for (const unsigned char fill : kFills)
    fills.push_back(decode_output(flat, {}, std::string(4, static_cast<char>(fill))).front());
  return fills;
}

// Judges one call of a run that has completed in every placement.
void judge_placements(Checker& checker, const RunOutput& ran, size_t call) {
  const Case& test = checker.test;
  const Reference& reference = checker.references[call];
  const Accuracy& accuracy = checker.worker.contract().accuracy;
  Verdict& verdict = checker.verdict;
  const auto bytes = [&](size_t placement) -> const std::string& {
    return ran.outputs[placement * checker.references.size() + call];
  };
  verdict.got = decode_output(test, reference.shape, bytes(0));
  if (reference.size() > 0)
    verdict.mark({Property::every_output_written, Property::same_at_any_address});
  if (bytes(0) == bytes(1) && bytes(0) == bytes(2))
    return judge_call(test, call, reference, verdict.got, accuracy, verdict);
  std::vector<Values> placements{verdict.got};
  for (size_t i = 1; i < WIRE_PLACEMENTS; ++i)
    placements.push_back(decode_output(test, reference.shape, bytes(i)));
  // The fills differ, so a written value cannot equal the fill in every placement.
  const Values fills = fills_of(test);
  const std::vector<size_t> unwritten = indices_where(reference.size(), [&](size_t i) {
    return std::ranges::equal(placements, fills, {}, [&](const Values& got) { return got[i]; });
  });
  if (!unwritten.empty()) {
    verdict.fail(mismatch(Property::every_output_written, "unwritten", "are never written", call,
                          verdict.got, right_values(output_of(test, call), reference), unwritten));
    return;
  }
  constexpr std::string_view kPlaces[] = {"end at a page border", "start at a page border",
                                          "are misaligned"};
  for (size_t i = 0; i < placements.size(); ++i) {
    judge_call(test, call, reference, placements[i], accuracy, verdict);
    if (!verdict.failure) continue;
    verdict.failure->detail +=
        fmt::format(" in the run whose buffers {}; another run gives another result", kPlaces[i]);
    return;
  }
  for (size_t i = 1; i < placements.size() && !verdict.failure; ++i)
    checker.compare(Property::same_at_any_address, "another run at other addresses", call,
                    placements[i]);
}

// Judges each output by itself. If the kernel refuses a later call, its earlier outputs still
// count.
void judge_each_output(Checker& checker, const RunOutput& ran) {
  Verdict& verdict = checker.verdict;
  if (ran.stop && !ran.has_failed()) record_stop(*ran.stop, verdict);
  for (size_t i = 0; i < ran.outputs.size() && !verdict.failure; ++i) {
    const size_t call = i % checker.references.size();
    const Reference& reference = checker.references[call];
    verdict.got = decode_output(checker.test, reference.shape, ran.outputs[i]);
    judge_call(checker.test, call, reference, verdict.got, checker.worker.contract().accuracy,
               verdict);
  }
  if (!ran.has_failed()) return;
  verdict.before_stop = std::exchange(verdict.failure, {});
  record_stop(*ran.stop, verdict);
}

RunOutput run_steps(Checker& checker);

// A wrong output that equals the fill may never have been written. Only the other placements can
// tell, so the case gets a full check. If that passes, the first failure stands.
void recheck_if_unwritten(Checker& checker) {
  Verdict& verdict = checker.verdict;
  const double fill = fills_of(checker.test).front();
  const auto is_fill = [&](size_t i) { return verdict.failure->got[i] == fill; };
  if (std::ranges::none_of(verdict.failure->wrong, is_fill)) return;
  CheckOptions options = checker.options;
  options.depth = Depth::full;
  options.is_thorough = false;
  Checker in_full(checker.worker, checker.test, checker.references, options);
  run_steps(in_full);
  Verdict again = in_full.conclude();
  if (again.failure && again.failure->kind != Kind::clobber)
    std::swap(verdict.failure, again.failure);
  if (verdict.failure->kind != Kind::mismatch) verdict.before_stop = std::move(again.failure);
  std::ranges::move(again.runs, std::back_inserter(verdict.runs));
}

// Makes steps 1 to 4 of check.h, and returns the first run.
RunOutput run_steps(Checker& checker) {
  const CheckOptions& options = checker.options;
  Verdict& verdict = checker.verdict;
  const bool is_full = options.depth == Depth::full;
  RunOutput first =
      checker.run({.placements = is_full ? WIRE_PLACEMENTS : 1, .options = options.worker_options});
  verdict.printed = first.printed;
  if (first.leak) verdict.leak = std::make_shared<const Stop>(*first.leak);
  if (first.stop || !is_full) {
    judge_each_output(checker, first);
  } else {
    for (size_t call = 0; call <= checker.last_call() && !verdict.failure; ++call)
      judge_placements(checker, first, call);
  }
  if (first.has_overrun()) checker.find_overruns_behind(*first.stop);
  if (first.stop) return first;
  verdict.mark({Property::completes, Property::stays_in_bounds, Property::inputs_unchanged});
  if (!is_full && verdict.failure) recheck_if_unwritten(checker);
  if (options.depth == Depth::once) return first;

  const auto without_charge = [&](void (*step)(Checker&)) {
    const ptrdiff_t before = std::ssize(verdict.runs);
    step(checker);
    verdict.uncharged_runs += std::ssize(verdict.runs) - before;
  };
  if (first.is_parallel && (is_full || checker.test.threads <= tuning::kFewThreads))
    without_charge(check_overlapping_threads);
  check_equivalent_cases(checker);
  if (!is_full || !options.is_thorough) return first;
  if (first.uses_heap) without_charge(check_on_zeroed_heap);
  without_charge(check_as_second_call);
  without_charge(check_beside_other_operators);
  return first;
}

}  // namespace

Verdict check(Worker& worker, const Case& test, std::span<const Reference> references,
              const CheckOptions& options) {
  Contract in_doubt = worker.contract();
  if (options.is_conformed) in_doubt.saturation = Saturation::none;
  std::optional<std::string> breach = find_breach(in_doubt, test, references);
  if (!breach) {
    Checker checker(worker, test, references, options);
    if (const RunOutput first = run_steps(checker); !first.stop)
      compare_with_baseline(checker, first);
    Verdict verdict = checker.conclude();
    if (verdict.failure && options.is_conformed)
      breach = find_breach(worker.contract(), test, references);
    if (!breach) return verdict;
  }
  if (!find_domain_breach(worker.contract(), test) && !worker.select(test))
    return {Verdict::State::declined, "select() does not take it"};
  return {Verdict::State::outside_contract, std::move(*breach)};
}

}  // namespace quantcheck
