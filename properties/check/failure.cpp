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

// The details in this namespace lack their subject. failure_of() adds the step, such as "run()".
Failure memory_failure(const Stop& stop) {
  constexpr std::string_view kVerbs[] = {"touches", "reads", "writes"};
  const std::string buffer(kBufferNames[stop.buffer]);
  const std::string size = fmt::format(" ({} bytes)", stop.buffer_size);
  const auto inside = [&](std::string_view verb, const std::string& what, std::string_view site,
                          const std::string& more = "") {
    return Failure{Kind::out_of_bounds, Property::stays_in_bounds,
                   fmt::format("{} byte {} of {}{}", verb, stop.code, what, more),
                   std::string(site),
                   fmt::format("{}{} {}", verb, verb == "writes" ? " to" : "", what)};
  };
  if (stop.reason == WIRE_USED_AFTER_FREE)
    return inside(kVerbs[stop.access], "a heap block that it has freed", kFreedBlockSite, size);
  if (stop.reason == WIRE_CHANGED_GAP)
    return inside("writes", "the " + buffer + ", between two of its rows",
                  "between rows of " + buffer);
  if (stop.reason == WIRE_CHANGED_INPUT) {
    Failure failure = inside("writes", "the " + buffer, buffer);
    failure.property = Property::inputs_unchanged;
    return failure;
  }
  if (stop.code >= 0 && stop.code < stop.buffer_size)
    return {Kind::out_of_bounds, Property::stays_in_bounds,
            "writes the output of a call that has returned", "earlier output"};
  const bool before = stop.code < 0;
  const std::string where =
      fmt::format("{} {} {}", before ? "before the start of" : "past the end of",
                  stop.buffer == WIRE_HEAP_BLOCK ? "its own" : "the", buffer);
  return {Kind::out_of_bounds, Property::stays_in_bounds,
          fmt::format("{} byte {} {}{}", kVerbs[stop.access],
                      before ? -stop.code : stop.code - stop.buffer_size + 1, where, size),
          (before ? "before " : "after ") + buffer,
          fmt::format("{} {}", kVerbs[stop.access], where)};
}

// The numbers in a kernel's message come from the case, so they do not identify the bug.
std::string without_numbers(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isdigit(c) != 0; });
  return text.substr(0, 60);
}

Failure death_of(const Stop& stop) {
  const SanitizerReport report = find_sanitizer_report(stop.printed).value_or(SanitizerReport{});
  const Stack& stack = stop.stacks.stopped;
  // If the stack has no frame of the kernel, a bare address in the report is in the worker, which
  // was reading the output.
  const std::string place = !stack.empty()                  ? stack.place()
                            : report.place.starts_with('(') ? ""
                                                            : report.place;
  const std::string where = place.empty() ? "" : " in " + place;
  const std::string words = report.sanitizer.empty() ? last_words(stop.printed) : "";
  const auto crash = [&](const std::string& what, const std::string& how) {
    return Failure{Kind::crash, Property::completes,
                   what + where + (words.empty() ? "" : ": " + words), how + where, what + where};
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

Failure failure_in_words(const Stop& stop, const std::string& step) {
  switch (stop.reason) {
    case WIRE_KERNEL_ERROR:
      return {Kind::error, Property::completes,
              fmt::format("returns {}{}",
                          stop.code == QC_ERROR ? "QC_ERROR" : std::to_string(stop.code),
                          stop.text.empty() ? "" : ": " + stop.text.substr(0, 300)),
              without_numbers(stop.text)};
    case WIRE_SIGNALLED:
    case WIRE_EXITED:
      return death_of(stop);
    case WIRE_OUT_OF_MEMORY:
      return {Kind::crash, Property::completes,
              fmt::format("takes more than {} MiB of memory", stop.code), "memory"};
    case WIRE_TIMED_OUT:
      return {Kind::timeout, Property::completes,
              fmt::format("does not return within {} ms", stop.timeout.count()),
              stop.step == WIRE_RUNNING ? "" : step, "hangs"};
    case WIRE_CLOBBERED:
      if (stop.code == WIRE_SAVED_REGISTER)
        return {Kind::clobber, Property::keeps_registers,
                "leaves the callee-saved " + stop.text + " changed", "callee-saved registers"};
      return {Kind::clobber, Property::keeps_registers,
              "leaves " + stop.text + (stop.code == WIRE_CPU_STATE ? "" : " changed"), stop.text};
    default:
      return memory_failure(stop);
  }
}

// A NaN has no distance from the right value, so NaNs are counted apart.
void describe_errors(Failure& failure, double largest_error, bool is_real) {
  size_t nans = 0;
  double largest_of_numbers = 0;
  for (const size_t i : failure.wrong) {
    nans += std::isnan(failure.got[i]) ? 1 : 0;
    largest_of_numbers =
        std::fmax(largest_of_numbers, std::abs(failure.got[i] - failure.expected[i]));
  }
  if (nans == 0) {
    failure.detail += fmt::format(", by up to {:.4g}{}", largest_error, is_real ? "" : " steps");
    return;
  }
  failure.symptom = "outputs are NaN";
  failure.detail = fmt::format("{} of {} {}", nans, failure.got.size(), failure.symptom);
  if (nans < failure.wrong.size())
    failure.detail += fmt::format(", and {} more are wrong, by up to {:.4g}",
                                  failure.wrong.size() - nans, largest_of_numbers);
}

}  // namespace

const Output& output_of(const Case& test, size_t call) {
  return call < test.earlier_calls.size() ? test.earlier_calls[call].output : test.output;
}

Values right_values(const Output& output, const Reference& reference) {
  Values values(reference.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = reference.quantized(i, output);
  return values;
}

Failure mismatch(Property property, std::string_view site, const std::string& how, size_t call,
                 const Values& got, const Values& expected, const std::vector<size_t>& wrong) {
  const std::string symptom = "outputs " + how;
  const std::string detail = fmt::format("{} of {} {}", wrong.size(), got.size(), symptom);
  return {Kind::mismatch, property, detail, std::string(site), symptom, call, got, expected, wrong};
}

Failure failure_of(const Stop& stop) {
  constexpr std::string_view kSteps[] = {"",      "select()",  "prepare()",
                                         "run()", "release()", "between calls, the kernel"};
  const std::string step(kSteps[stop.step]);
  Failure failure = failure_in_words(stop, step);
  if (failure.symptom.empty()) failure.symptom = failure.detail;
  if (stop.step == WIRE_IDLE) failure.symptom = step + " " + failure.symptom;
  failure.detail = step + " " + failure.detail;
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
    verdict.fail(failure_of(stop));
  }
}

void judge_call(const Case& test, size_t call, const Reference& reference, const Values& got,
                const Accuracy& accuracy, Verdict& verdict) {
  const Output& output = output_of(test, call);
  const Mismatches mismatches = judge(test, output, reference, got, accuracy);
  verdict.outputs += std::ssize(got);
  verdict.clamped += mismatches.clamped;
  if (is_8_bit(output.dtype) && !got.empty()) {
    verdict.has_8_bit_outputs = true;
    verdict.largest_error = std::max(verdict.largest_error, mismatches.largest_error);
  }
  if (!got.empty()) verdict.mark({Property::close_to_oracle});
  if (!got.empty() && mismatches.held_to_model) verdict.mark({Property::exact_rounding});
  if (mismatches.passed()) return;

  const bool is_close = mismatches.far.empty();
  Failure& failure = verdict.fail(mismatch(
      is_close ? Property::exact_rounding : Property::close_to_oracle, "",
      is_close ? fmt::format("are close, but not what {} gives", name_of(accuracy.rounding))
               : "are wrong",
      call, got, right_values(output, reference), mismatches.wrong()));
  if (!is_close) describe_errors(failure, mismatches.largest_error, is_float(output.dtype));
  for (const size_t i : mismatches.held_to_model ? failure.wrong : std::vector<size_t>{}) {
    const double steps =
        apply_rounding(accuracy.rounding, static_cast<int32_t>(reference.accumulator(i)),
                       reference.scaling(i).unit / reference.step(i, output));
    failure.expected[i] =
        std::clamp<double>(steps + output.zero_point, output.lower_clamp(), output.upper_clamp());
  }
}

Verdict judge_run(const Case& test, const Reference& reference, const RunOutput& ran,
                  const Accuracy& accuracy) {
  Verdict verdict;
  if (ran.stop) {
    record_stop(*ran.stop, verdict);
  } else {
    verdict.got = decode_output(test, reference.shape, ran.outputs.back());
    judge_call(test, test.earlier_calls.size(), reference, verdict.got, accuracy, verdict);
  }
  return verdict;
}

}  // namespace quantcheck
