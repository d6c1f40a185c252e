#include "properties/failure.h"

#include <fmt/core.h>
#include <quantcheck/kernel.h>

#include <algorithm>
#include <csignal>
#include <cstring>

namespace quantcheck {
namespace {

using Outcome = Verdict::Outcome;

Failure memory_failure(const Stop& stop, std::string_view step) {
  constexpr std::string_view kVerbs[] = {"touches", "reads", "writes"};
  const std::string_view buffer = kBufferNames[stop.buffer];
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

// Numbers in a message are those of the case, and say nothing of the fault.
std::string without_numbers(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isdigit(c) != 0; });
  return text.substr(0, 60);
}

}  // namespace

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

Failure failure_of(const Stop& stop) {
  constexpr std::string_view kSteps[] = {"",      "select()",  "prepare()",
                                         "run()", "release()", "between calls, the kernel"};
  const std::string step(kSteps[stop.step]);
  const std::string last_words =
      stop.text.substr(stop.text.size() > 300 ? stop.text.size() - 300 : 0);
  const std::string said = stop.text.empty() ? "" : ": " + last_words;
  const auto incomplete = [&](Kind kind, const std::string& what, std::string site) {
    return Failure{kind, Property::completes, fmt::format("{} {}{}", step, what, said),
                   std::move(site), static_cast<size_t>(stop.call)};
  };
  switch (stop.reason) {
    case WIRE_KERNEL_ERROR:
      return incomplete(
          Kind::error,
          stop.code == QC_ERROR ? "returns QC_ERROR" : fmt::format("returns {}", stop.code),
          without_numbers(stop.text));
    case WIRE_SIGNALLED: {
      const std::string place(stop.place, strnlen(stop.place, sizeof stop.place));
      const std::string where = place.empty() ? "" : " in " + place;
      if (stop.is_null != 0)
        return incomplete(Kind::crash, "follows a null pointer" + where, "null" + where);
      Failure crash = incomplete(
          Kind::crash,
          fmt::format("dies of signal {} ({}){}", stop.code, strsignal(stop.code), where),
          fmt::format("signal {}{}", stop.code, where));
      crash.is_wild_access = stop.code == SIGSEGV;
      return crash;
    }
    case WIRE_EXITED:
      // A sanitizer's summary names the fault and its line.
      return incomplete(
          Kind::crash, fmt::format("exits the process with status {}", stop.code),
          stop.text.starts_with("SUMMARY: ") ? last_words : fmt::format("exit {}", stop.code));
    case WIRE_OUT_OF_MEMORY:
      return incomplete(Kind::crash, fmt::format("takes more than {} MiB of memory", stop.code),
                        "memory");
    case WIRE_TIMED_OUT:
      return incomplete(Kind::timeout,
                        fmt::format("does not return within {} ms", stop.timeout.count()), "");
    default: {
      Failure overrun = memory_failure(stop, step);
      overrun.call = stop.call;
      return overrun;
    }
  }
}

void record_stop(const Stop& stop, Verdict& verdict) {
  if (stop.reason == WIRE_DECLINED) {
    verdict.outcome = Outcome::declined;
    verdict.reason = "select() does not take it";
  } else if (stop.reason == WIRE_REFUSED) {
    verdict.outcome = Outcome::refused;
    verdict.reason = stop.text.empty() ? "QC_UNSUPPORTED" : stop.text;
  } else if (stop.reason == WIRE_CUT_SHORT) {
    verdict.outcome = Outcome::cut_short;
  } else {
    fail(verdict, failure_of(stop));
  }
}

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

}  // namespace quantcheck
