#include "properties/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>

#include "oracle/form.h"

namespace quantcheck {
namespace {

using Outcome = Verdict::Outcome;

constexpr std::array<unsigned char, WIRE_PLACEMENTS> kFills WIRE_FILLS;
// Making threads overlap means waiting for each, and few of them are enough for most races.
constexpr int64_t kFewThreads = 4;

void fail(Verdict& verdict, Failure failure) {
  verdict.outcome = Outcome::failed;
  verdict.failure = std::move(failure);
}

void mark(Verdict& verdict, std::initializer_list<Property> properties) {
  for (const Property property : properties) verdict.exercised.set(static_cast<size_t>(property));
}

const Output& output_of(const Case& test, size_t call) {
  return call < test.earlier_calls.size() ? test.earlier_calls[call].output : test.output;
}

Values right_values(const Output& output, const Reference& reference) {
  Values values(reference.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = reference.quantized(i, output);
  return values;
}

Failure memory_failure(const Stop& stop, std::string_view step) {
  constexpr std::string_view kBuffers[] = {"input",       "weights", "bias",      "scales",
                                           "zero points", "output",  "heap block"};
  constexpr std::string_view kVerbs[] = {"touches", "reads", "writes"};
  const std::string_view buffer = kBuffers[stop.buffer];
  if (stop.reason == WIRE_CHANGED_INPUT) {
    return {Kind::out_of_bounds, Property::inputs_unchanged,
            fmt::format("{} changes byte {} of the {}", step, stop.code, buffer),
            std::string(buffer)};
  }
  if (stop.code >= 0 && stop.code < stop.buffer_size) {
    return {Kind::out_of_bounds, Property::stays_in_bounds,
            fmt::format("{} writes the output of a call that has returned", step),
            "earlier output"};
  }
  const bool before = stop.code < 0;
  return {Kind::out_of_bounds, Property::stays_in_bounds,
          fmt::format("{} {} byte {} {} {} {} ({} bytes)", step, kVerbs[stop.access],
                      before ? -stop.code : stop.code - stop.buffer_size + 1,
                      before ? "before the start of" : "past the end of",
                      stop.buffer == WIRE_HEAP_BLOCK ? "its own" : "the", buffer, stop.buffer_size),
          fmt::format("{} {}", before ? "before" : "after", buffer)};
}

Failure failure_of(const Stop& stop, Duration timeout) {
  constexpr std::string_view kSteps[] = {"", "select()", "prepare()", "run()", "release()"};
  const std::string step(kSteps[stop.step]);
  const std::string_view last_words =
      std::string_view(stop.text).substr(stop.text.size() > 300 ? stop.text.size() - 300 : 0);
  const std::string said = stop.text.empty() ? "" : fmt::format(": {}", last_words);
  const auto incomplete = [&](Kind kind, const std::string& what, const char* site = "") {
    return Failure{kind, Property::completes, fmt::format("{} {}{}", step, what, said), site};
  };
  switch (stop.reason) {
    case WIRE_KERNEL_ERROR:
      return incomplete(Kind::error,
                        stop.code == 2 ? "returns QC_ERROR" : fmt::format("returns {}", stop.code));
    case WIRE_SIGNALLED: {
      if (stop.is_null != 0) return incomplete(Kind::crash, "follows a null pointer", "null");
      Failure crash = incomplete(
          Kind::crash, fmt::format("dies of signal {} ({})", stop.code, strsignal(stop.code)));
      crash.is_wild_access = stop.code == SIGSEGV;
      return crash;
    }
    case WIRE_EXITED:
      return incomplete(Kind::crash, fmt::format("exits the process with status {}", stop.code));
    case WIRE_OUT_OF_MEMORY:
      return {Kind::crash, Property::completes,
              fmt::format("{} takes more than {} MiB of memory", step, stop.code), "memory"};
    case WIRE_TIMED_OUT:
      return incomplete(Kind::timeout,
                        fmt::format("does not return within {} ms", timeout.count()));
    default:
      return memory_failure(stop, step);
  }
}

void record_stop(const Stop& stop, Duration timeout, Verdict& verdict) {
  if (stop.reason == WIRE_DECLINED) {
    verdict.outcome = Outcome::declined;
    verdict.reason = "select() does not take it";
  } else if (stop.reason == WIRE_REFUSED) {
    verdict.outcome = Outcome::refused;
    verdict.reason = stop.text.empty() ? "QC_UNSUPPORTED" : stop.text;
  } else {
    Failure failure = failure_of(stop, timeout);
    failure.call = stop.call;
    fail(verdict, std::move(failure));
  }
}

std::vector<size_t> differences(const Values& a, const Values& b) {
  std::vector<size_t> indices;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) indices.push_back(i);
  }
  return indices;
}

// What an output holds before the call, in each placement.
Values fills_of(const Case& test) {
  Values fills;
  Case flat;
  flat.output = test.output;
  for (const unsigned char fill : kFills) {
    fills.push_back(decode_output(flat, {}, std::string(4, static_cast<char>(fill))).front());
  }
  return fills;
}

bool may_be_unwritten(const Case& test, const Failure& failure) {
  const double fill = fills_of(test).front();
  return std::ranges::any_of(failure.wrong, [&](size_t i) { return failure.got[i] == fill; });
}

// The outputs that hold each placement's fill, which no written value can do.
std::vector<size_t> find_unwritten(const Case& test, const std::vector<Values>& placements) {
  const Values fills = fills_of(test);
  std::vector<size_t> unwritten;
  for (size_t i = 0; i < placements[0].size(); ++i) {
    const auto value = [&](const Values& values) { return values[i]; };
    if (std::ranges::equal(placements, fills, {}, value)) unwritten.push_back(i);
  }
  return unwritten;
}

class Checker {
 public:
  Checker(Worker& worker, const Case& test, std::span<const Reference> references)
      : worker_(worker), test_(test), references_(references) {}

  enum class Threads : uint8_t { as_given, varied };

  Verdict run_once(const Avoid& avoid_twin, Threads threads) {
    const Execution execution = worker_.run(test_, 1);
    judge_as_answered(execution);
    if (execution.stop) return std::move(verdict_);
    mark(verdict_, {Property::completes, Property::stays_in_bounds, Property::inputs_unchanged});
    if (verdict_.failure && may_be_unwritten(test_, *verdict_.failure))
      return Checker(worker_, test_, references_).run(avoid_twin);
    if (threads == Threads::varied && test_.threads > 1) {
      got_ = verdict_.got;
      if (execution.is_parallel && test_.threads <= kFewThreads) judge_overlapping();
      // Threads make a kernel cut its blocks smaller, which hides the faults of large ones.
      compare_with_one_thread(avoid_twin);
    }
    return std::move(verdict_);
  }

  Verdict run(const Avoid& avoid_twin) {
    const Execution execution = worker_.run(test_, WIRE_PLACEMENTS);
    if (execution.stop) {
      judge_as_answered(execution);
      return std::move(verdict_);
    }
    mark(verdict_, {Property::completes, Property::stays_in_bounds, Property::inputs_unchanged});
    for (size_t call = 0; call < references_.size() && !verdict_.failure; ++call) {
      judge_placements(execution, call);
    }
    if (execution.is_parallel) judge_overlapping();
    if (!test_.earlier_calls.empty()) {
      compare(Property::same_when_reused, "a fresh operator", avoid_twin,
              [](Case& t) { t.earlier_calls.clear(); });
    }
    if (test_.layout == Layout::nchw) {
      compare(Property::same_in_both_layouts, "NHWC", avoid_twin,
              [](Case& t) { t.layout = Layout::nhwc; });
    }
    if (test_.threads > 1) compare_with_one_thread(avoid_twin);
    run_other_operator(avoid_twin);
    verdict_.got = std::move(got_);
    return std::move(verdict_);
  }

 private:
  // Of the first placement. A refusal takes back nothing that the kernel has already answered.
  void judge_as_answered(const Execution& execution) {
    if (execution.stop) record_stop(*execution.stop, worker_.timeout_for(test_), verdict_);
    const size_t answered = std::min(execution.outputs.size(), references_.size());
    for (size_t call = 0; call < answered && !verdict_.failure; ++call) {
      verdict_.got = decode_output(test_, references_[call].shape, execution.outputs[call]);
      judge_call(test_, call, references_[call], verdict_.got, worker_.contract().rounding,
                 verdict_);
    }
  }

  void judge_placements(const Execution& execution, size_t call) {
    const Reference& reference = references_[call];
    const Rounding rounding = worker_.contract().rounding;
    const auto bytes = [&](size_t placement) -> const std::string& {
      return execution.outputs[placement * references_.size() + call];
    };
    got_ = decode_output(test_, reference.shape, bytes(0));
    if (reference.size() > 0)
      mark(verdict_, {Property::every_output_written, Property::same_at_any_address});
    if (bytes(0) == bytes(1) && bytes(0) == bytes(2)) {
      return judge_call(test_, call, reference, got_, rounding, verdict_);
    }
    std::vector<Values> placements{got_};
    for (size_t i = 1; i < WIRE_PLACEMENTS; ++i)
      placements.push_back(decode_output(test_, reference.shape, bytes(i)));
    if (std::vector<size_t> unwritten = find_unwritten(test_, placements); !unwritten.empty()) {
      return fail(
          verdict_,
          {Kind::mismatch, Property::every_output_written,
           fmt::format("{} of {} outputs are never written", unwritten.size(), reference.size()),
           "", call, got_, right_values(output_of(test_, call), reference), unwritten});
    }
    constexpr std::string_view kPlaces[] = {"end at a page border", "start at a page border",
                                            "are misaligned"};
    for (size_t i = 0; i < placements.size(); ++i) {
      judge_call(test_, call, reference, placements[i], rounding, verdict_);
      if (!verdict_.failure) continue;
      verdict_.failure->detail +=
          fmt::format(" when the buffers {}; elsewhere the result is another", kPlaces[i]);
      return;
    }
    for (size_t i = 1; i < placements.size() && !verdict_.failure; ++i) {
      report_differences(Property::same_at_any_address, "another run at other addresses", call,
                         placements[i]);
    }
  }

  void judge_overlapping() {
    if (verdict_.failure || got_.empty()) return;
    const std::optional<std::string> bytes = worker_.run_overlapping(test_);
    if (!bytes) return;
    mark(verdict_, {Property::right_when_threads_overlap});
    const Values other = decode_output(test_, references_.back().shape, *bytes);
    if (other == got_) return;
    Verdict alone;
    judge_call(test_, references_.size() - 1, references_.back(), other,
               worker_.contract().rounding, alone);
    if (!alone.failure) return;
    // A kernel that reads stale memory may have gone wrong by now, whatever its threads do.
    const Execution after = worker_.run(test_, 1);
    if (!after.stop &&
        decode_output(test_, references_.back().shape, after.outputs.back()) == got_) {
      alone.failure->property = Property::right_when_threads_overlap;
      alone.failure->detail += " when the threads overlap";
    }
    fail(verdict_, std::move(*alone.failure));
  }

  void report_differences(Property property, std::string_view other_name, size_t call,
                          const Values& other) {
    std::vector<size_t> wrong = differences(got_, other);
    // The other run may take other code, whatever select() says, and order its floats differently.
    std::erase_if(wrong, [&](size_t i) {
      return depends_on_float_error(test_, output_of(test_, call), references_[call], i);
    });
    if (wrong.empty()) return;
    const Values right = right_values(output_of(test_, call), references_[call]);
    const bool is_others_fault =
        std::ranges::all_of(wrong, [&](size_t i) { return got_[i] == right[i]; });
    fail(verdict_,
         {Kind::mismatch, property,
          fmt::format("{} of {} outputs differ from those of {}{}", wrong.size(), got_.size(),
                      other_name,
                      is_others_fault ? ", and it is those that the oracle disagrees with" : ""),
          "", call, got_, other, wrong});
  }

  template <class Edit>
  void compare(Property property, std::string_view twin_name, const Avoid& avoid,
               const Edit& edit) {
    if (verdict_.failure || got_.empty()) return;
    Case twin = test_;
    edit(twin);
    if (avoid && avoid(twin)) return;
    const Reference& reference = references_.back();
    const Execution execution = worker_.run(twin, 1);
    Verdict alone;
    Values other;
    if (execution.stop) {
      record_stop(*execution.stop, {}, alone);
    } else {
      other = decode_output(twin, reference.shape, execution.outputs.back());
      if (other != got_)
        judge_call(twin, twin.earlier_calls.size(), reference, other, worker_.contract().rounding,
                   alone);
    }
    if (alone.failure) verdict_.failing_twin = twin;
    if (alone.outcome != Outcome::passed) return;
    mark(verdict_, {property});
    report_differences(property, twin_name, references_.size() - 1, other);
  }

  // Two operators may round differently, so this twin is held to the oracle alone.
  void run_other_operator(const Avoid& avoid) {
    const std::optional<Form::Operator> other = other_operator(test_);
    if (verdict_.failure || !other) return;
    Case twin = test_;
    twin.form.op = *other;
    if (worker_.select(twin) == worker_.select(test_) || (avoid && avoid(twin))) return;
    if (Checker(worker_, twin, references_).run_once(avoid, Threads::as_given).failure)
      verdict_.failing_twin = twin;
  }

  void compare_with_one_thread(const Avoid& avoid) {
    compare(Property::same_at_any_thread_count, "one thread", avoid,
            [](Case& t) { t.threads = 1; });
  }

  Worker& worker_;
  const Case& test_;
  std::span<const Reference> references_;
  Values got_;  // Of the call judged last.
  Verdict verdict_;
};

// Nothing if the case is within the kernel's contract.
std::optional<Verdict> excuse(Worker& worker, const Case& test,
                              std::span<const Reference> references) {
  std::optional<std::string> breach = find_breach(worker.contract(), test, references);
  if (!breach) return std::nullopt;
  if (!worker.select(test)) return Verdict{Outcome::declined, "select() does not take it"};
  return Verdict{Outcome::outside_contract, std::move(*breach)};
}

}  // namespace

void judge_call(const Case& test, size_t call, const Reference& reference, const Values& got,
                Rounding rounding, Verdict& verdict) {
  const Output& output = output_of(test, call);
  const Judgement judgement = judge(test, output, reference, got, rounding);
  verdict.outputs += std::ssize(got);
  verdict.clamped += judgement.clamped;
  if (is_8_bit(output.dtype) && !got.empty()) {
    verdict.has_8_bit_outputs = true;
    verdict.largest_error = std::max(verdict.largest_error, judgement.largest_error);
  }
  if (!got.empty()) mark(verdict, {Property::close_to_oracle});
  if (!got.empty() && judgement.held_to_model) mark(verdict, {Property::exact_rounding});
  if (judgement.passed()) return;

  Failure failure{Kind::mismatch,
                  Property::close_to_oracle,
                  "",
                  "",
                  call,
                  got,
                  right_values(output, reference),
                  judgement.wrong()};
  failure.detail =
      fmt::format("{} of {} outputs are wrong, by up to {:.4g}{}", failure.wrong.size(), got.size(),
                  judgement.largest_error, output.dtype == DType::f32 ? "" : " steps");
  if (judgement.far.empty()) {
    failure.property = Property::exact_rounding;
    failure.detail = fmt::format("{} of {} outputs are close, but not what {} gives",
                                 failure.wrong.size(), got.size(), name_of(rounding));
  }
  for (const size_t i : judgement.held_to_model ? failure.wrong : std::vector<size_t>{}) {
    const double steps = apply_rounding(rounding, static_cast<int32_t>(reference.accumulator(i)),
                                        reference.scaling(i).unit / reference.step(i, output));
    failure.expected[i] =
        std::clamp<double>(steps + output.zero_point, output.lower_clamp(), output.upper_clamp());
  }
  fail(verdict, std::move(failure));
}

Verdict check(Worker& worker, const Case& test, std::span<const Reference> references,
              const Avoid& avoid_twin) {
  std::optional<Verdict> excused = excuse(worker, test, references);
  return excused ? std::move(*excused) : Checker(worker, test, references).run(avoid_twin);
}

std::optional<Verdict> check_if_only_slow(Worker& worker, const Case& test, const Failure& failure,
                                          const Avoid& avoid_twin) {
  constexpr double kMostWorkOfClearHang = 20'000;
  if (failure.kind != Kind::timeout || worker.timeout() || work_of(test) <= kMostWorkOfClearHang)
    return std::nullopt;
  worker.refresh();
  const ScopedTimeout longer(worker, 10 * worker.timeout_for(test));
  Verdict verdict = check(worker, test, avoid_twin);
  if (verdict.failure && verdict.failure->kind == Kind::timeout) return std::nullopt;
  return verdict;
}

Verdict check_once(Worker& worker, const Case& test, std::span<const Reference> references,
                   const Avoid& avoid_twin) {
  if (std::optional<Verdict> excused = excuse(worker, test, references)) return std::move(*excused);
  return Checker(worker, test, references).run_once(avoid_twin, Checker::Threads::as_given);
}

Verdict check_briefly(Worker& worker, const Case& test, std::span<const Reference> references,
                      const Avoid& avoid_twin) {
  if (std::optional<Verdict> excused = excuse(worker, test, references)) return std::move(*excused);
  return Checker(worker, test, references).run_once(avoid_twin, Checker::Threads::varied);
}

}  // namespace quantcheck
