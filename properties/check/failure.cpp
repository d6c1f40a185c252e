#include "properties/check/failure.h"

#include <fmt/format.h>
#include <quantcheck/kernel.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>

#include "properties/check/printed.h"
#include "worker/sanitizers.h"

namespace quantcheck {
namespace {

Failure memory_failure(const Stop& stop, std::string_view step) {
  constexpr std::string_view kVerbs[] = {"touches", "reads", "writes"};
  const std::string_view buffer = kBufferNames[stop.buffer];
  if (stop.reason == WIRE_USED_AFTER_FREE) {
    return {Kind::out_of_bounds, Property::stays_in_bounds,
            fmt::format("{} {} byte {} of a heap block that it has freed ({} bytes)", step,
                        kVerbs[stop.access], stop.code, stop.buffer_size),
            std::string(kFreedBlockSite)};
  }
  if (stop.reason == WIRE_CHANGED_INPUT) {
    return {Kind::out_of_bounds, Property::inputs_unchanged,
            fmt::format("{} writes byte {} of the {}", step, stop.code, buffer),
            std::string(buffer)};
  }
  if (stop.reason == WIRE_CHANGED_GAP) {
    return {Kind::out_of_bounds, Property::stays_in_bounds,
            fmt::format("{} writes byte {} of the {}, between two of its rows", step, stop.code,
                        buffer),
            fmt::format("between rows of {}", buffer)};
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

Failure death_of(const Stop& stop, const std::string& step) {
  const SanitizerReport report = find_sanitizer_report(stop.printed).value_or(SanitizerReport{});
  const Stack& stack = stop.stacks.stopped;
  // With no frame of the kernel's, a bare address is the worker's, as it looks at the output.
  const std::string place = !stack.empty()                  ? stack.place()
                            : report.place.starts_with('(') ? ""
                                                            : report.place;
  const std::string where = place.empty() ? "" : " in " + place;
  const std::string words = report.sanitizer.empty() ? last_words(stop.printed) : "";
  const auto crash = [&](const std::string& what, const std::string& how) {
    return Failure{Kind::crash, Property::completes,
                   fmt::format("{} {}{}{}", step, what, where, words.empty() ? "" : ": " + words),
                   how + where};
  };
  if (!report.sanitizer.empty())
    return crash(fmt::format("trips {} ({})", report.sanitizer, report.fault), report.fault);
  if (stop.reason == WIRE_EXITED)
    return crash(stop.code < 0 ? "exits the process"
                               : fmt::format("exits the process with status {}", stop.code),
                 fmt::format("exit {}", stop.code));
  if (stop.is_null != 0) return crash("follows a null pointer", "null");
  Failure failure = crash(
      stop.text.empty() ? fmt::format("dies of signal {} ({})", stop.code, strsignal(stop.code))
                        : "dies of " + stop.text,
      fmt::format("signal {}", stop.code));
  failure.is_wild_access = stop.code == SIGSEGV;
  if (stop.code == SIGILL && stop.has_runner)
    failure.detail += "; if the runner is an emulator, it may lack this instruction";
  return failure;
}

Failure clobber_of(const Stop& stop, const std::string& step) {
  const bool is_register = stop.code == WIRE_SAVED_REGISTER;
  return {Kind::clobber, Property::keeps_registers,
          fmt::format("{} leaves {}{}{}", step, is_register ? "the callee-saved " : "", stop.text,
                      stop.code == WIRE_CPU_STATE ? "" : " changed"),
          is_register ? "callee-saved registers" : stop.text};
}

Failure failure_in_words(const Stop& stop) {
  constexpr std::string_view kSteps[] = {"",      "select()",  "prepare()",
                                         "run()", "release()", "between calls, the kernel"};
  const std::string step(kSteps[stop.step]);
  switch (stop.reason) {
    case WIRE_KERNEL_ERROR:
      return {Kind::error, Property::completes,
              fmt::format("{} returns {}{}", step,
                          stop.code == QC_ERROR ? "QC_ERROR" : std::to_string(stop.code),
                          stop.text.empty() ? "" : ": " + stop.text.substr(0, 300)),
              without_numbers(stop.text)};
    case WIRE_SIGNALLED:
    case WIRE_EXITED:
      return death_of(stop, step);
    case WIRE_OUT_OF_MEMORY:
      return {Kind::crash, Property::completes,
              fmt::format("{} takes more than {} MiB of memory", step, stop.code), "memory"};
    case WIRE_TIMED_OUT:
      return {Kind::timeout, Property::completes,
              fmt::format("{} does not return within {} ms", step, stop.timeout.count()),
              stop.step == WIRE_RUNNING ? "" : step};
    case WIRE_CLOBBERED:
      return clobber_of(stop, step);
    default:
      return memory_failure(stop, step);
  }
}

// A NaN has no distance from the right value, so NaNs are counted apart.
std::string describe_errors(const Failure& failure, double largest_error, bool is_real) {
  size_t nans = 0;
  double largest_of_numbers = 0;
  for (const size_t i : failure.wrong) {
    nans += std::isnan(failure.got[i]) ? 1 : 0;
    largest_of_numbers =
        std::fmax(largest_of_numbers, std::abs(failure.got[i] - failure.expected[i]));
  }
  const size_t numbers = failure.wrong.size() - nans;
  if (nans == 0)
    return fmt::format("{} of {} outputs are wrong, by up to {:.4g}{}", numbers, failure.got.size(),
                       largest_error, is_real ? "" : " steps");
  const std::string text = fmt::format("{} of {} outputs are NaN", nans, failure.got.size());
  if (numbers == 0) return text;
  return fmt::format("{}, and {} more are wrong, by up to {:.4g}", text, numbers,
                     largest_of_numbers);
}

}  // namespace

void fail(Verdict& verdict, Failure failure) {
  verdict.state = Verdict::State::failed;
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
  Failure failure = failure_in_words(stop);
  failure.call = stop.call;
  if (failure.kind == Kind::out_of_bounds && stop.access != WIRE_UNKNOWN_ACCESS)
    failure.access = stop.access == WIRE_READ ? Access::read : Access::write;
  failure.stop = std::make_shared<Stop>(stop);
  return failure;
}

void record_stop(const Stop& stop, Verdict& verdict) {
  if (stop.reason == WIRE_DECLINED) {
    verdict.state = Verdict::State::declined;
    verdict.reason = "select() does not take it";
  } else if (stop.reason == WIRE_REFUSED) {
    verdict.state = Verdict::State::refused;
    verdict.reason = stop.text.empty() ? "QC_UNSUPPORTED" : stop.text;
  } else if (stop.reason == WIRE_CUT_SHORT) {
    verdict.state = Verdict::State::cut_short;
  } else {
    fail(verdict, failure_of(stop));
  }
}

void judge_call(const Case& test, size_t call, const Reference& reference, const Values& got,
                Rounding rounding, Verdict& verdict) {
  const Output& output = output_of(test, call);
  const Mismatches mismatches = judge(test, output, reference, got, rounding);
  verdict.outputs += std::ssize(got);
  verdict.clamped += mismatches.clamped;
  if (is_8_bit(output.dtype) && !got.empty()) {
    verdict.has_8_bit_outputs = true;
    verdict.largest_error = std::max(verdict.largest_error, mismatches.largest_error);
  }
  if (!got.empty()) mark(verdict, {Property::close_to_oracle});
  if (!got.empty() && mismatches.held_to_model) mark(verdict, {Property::exact_rounding});
  if (mismatches.passed()) return;

  Failure failure{Kind::mismatch,
                  Property::close_to_oracle,
                  "",
                  "",
                  call,
                  got,
                  right_values(output, reference),
                  mismatches.wrong()};
  failure.detail = describe_errors(failure, mismatches.largest_error, is_float(output.dtype));
  if (mismatches.far.empty()) {
    failure.property = Property::exact_rounding;
    failure.detail = fmt::format("{} of {} outputs are close, but not what {} gives",
                                 failure.wrong.size(), got.size(), name_of(rounding));
  }
  for (const size_t i : mismatches.held_to_model ? failure.wrong : std::vector<size_t>{}) {
    const double steps = apply_rounding(rounding, static_cast<int32_t>(reference.accumulator(i)),
                                        reference.scaling(i).unit / reference.step(i, output));
    failure.expected[i] =
        std::clamp<double>(steps + output.zero_point, output.lower_clamp(), output.upper_clamp());
  }
  fail(verdict, std::move(failure));
}

}  // namespace quantcheck
