#include "models/export/program.h"

#include <map>

#include "corpus/signature.h"
#include "models/export/program_runtime.h"
#include "models/reading.h"
#include "oracle/layout.h"

namespace quantcheck {
namespace {

constexpr int kRunsOfRace = 20'000;
constexpr int kSecondsOfHang = 10;

std::string values_literal(const Values& values) {
  std::map<double, size_t> counts;
  for (const double value : values) ++counts[value];
  const auto usual = std::ranges::max_element(counts, {}, [](auto entry) { return entry.second; });
  if (values.size() <= 8 || 5 * usual->second < 4 * values.size())
    return "{" + number_list(values, "      ") + "}";
  std::vector<std::string> others;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != usual->first) others.push_back(fmt::format("{{{}, {}}}", i, values[i]));
  }
  return fmt::format("mostly({}, {}{})", values.size(), usual->first + 0.0,
                     others.empty() ? "" : ", {" + wrapped_list(others, "      ") + "}");
}

// Escapes the text as one word for a shell, which cannot end the comment that it stands in.
std::string comment_safe_word(const std::string& text) {
  std::string word;
  for (const char c : safe_text(text, SIZE_MAX)) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = byte > 127 || std::isalnum(byte) != 0 ||
                          std::string_view("/._-,").find(c) != std::string_view::npos;
    word += is_plain ? std::string(1, c) : std::string{'\\', c};
  }
  return word;
}

std::string declaration(const std::string& variable, const char* name, DType type,
                        const std::string& values, int64_t slack = 0) {
  return fmt::format("auto* {} = constant<{}>(\"{}\", {}{});\n", variable, element_type_of(type),
                     name, values, slack > 0 ? fmt::format(", {}", slack) : "");
}

std::string stored_values(const Case& test, const Tensor& tensor, int64_t gap = 0) {
  const std::string values = values_literal(values_in_layout(test, tensor));
  const int64_t row = tensor.shape.back();
  return gap == 0 ? values : fmt::format("spaced({}, {}, {})", values, row, row + gap);
}

std::string call_text(const Program& program, const Case& call, int runs) {
  std::string text;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    text += declaration(has_input_list(call) ? fmt::format("x{}", i) : "x", "input",
                        call.inputs[i].dtype, stored_values(call, call.inputs[i], call.gaps.input),
                        program.input_slack);
  const RightAnswer answer = program.answer(call);
  const int64_t size = size_of(call.output.dtype);
  const int64_t gap = call.gaps.output;
  text += fmt::format("auto* y = ({}*)guarded(\"output\", {}, {}{});\n",
                      element_type_of(call.output.dtype),
                      memory_extent(spaced_rows(answer.shape, gap)) * size, size,
                      program.output_slack > 0 ? fmt::format(", {}", program.output_slack) : "");
  const std::string got = gap == 0
                              ? "y"
                              : fmt::format("dense(y, {}, {}, {}).data()", answer.expected.size(),
                                            answer.shape.back(), answer.shape.back() + gap);
  const std::string bounds = answer.low == answer.high
                                 ? ""
                                 : fmt::format(",\n    {},\n    {}", values_literal(answer.low),
                                               values_literal(answer.high));
  const std::string run = program.call(call) + fmt::format("compare({}, {}{});\n", got,
                                                           values_literal(answer.expected), bounds);
  if (runs == 1) return text + run;
  return text +
         fmt::format(
             "for (int i = 0; i < {}; ++i) {{  // It fails only now and then.\n{}}}\n", runs,
             indented((has_input_list(call) ? "" : "if (i < 500) hold_threads(x, y);\n") + run));
}

std::string body_of(const Program& program, int runs) {
  const Case& test = program.test;
  std::string text;
  if (test.has_weights() && !program.holds_weights) {
    text += declaration("w", "weights", test.weights.dtype, stored_values(test, test.weights),
                        program.weight_slack);
    text += program.bias ? declaration("bias", "bias", program.bias->dtype,
                                       values_literal(program.bias->data))
                         : "[[maybe_unused]] int32_t* bias = nullptr;\n";
  }
  text += program.prepare;
  for (const Case& call : calls_of(test)) {
    const std::string one = call_text(program, call, runs);
    text += test.earlier_calls.empty() ? "\n" + one : "{\n" + indented(one) + "}\n";
  }
  return indented(text);
}

}  // namespace

std::string_view element_type_of(DType type) {
  if (is_half(type)) return type == DType::f16 ? "Half<10>" : "Half<7>";
  return c_type_of(type);
}

Export write_program(Program program, const CaseFile& file, const ProgramPlace& place) {
  using namespace program_runtime;
  const FindingRecord& finding = file.finding.value();
  if (failed_run_of(file) == FailedRun::comparison)
    program.notes.emplace_back(
        "two runs differ in the finding, and the program compares only one, with the oracle");
  const bool races = file.test.threads > 1 && (finding.rate < 1 || !finding.reproducible ||
                                               failed_run_of(file) == FailedRun::overlapped);
  const std::string body = body_of(program, races ? kRunsOfRace : 1);
  const std::string site = signature_of(file).site;
  const bool guards_heap = buffer_in(site) == kBufferNames[kHeapBlock] || site == kFreedBlockSite ||
                           site == kZeroedHeapSite || finding.cause == "use-after-free";

  std::string text = heading_of(file, "//");
  std::string flags;
  for (const std::string& flag : place.flags) flags += comment_safe_word(flag) + " ";
  if (flags.empty()) text += "// Add -I and -L if the compiler does not find the library.\n";
  text += fmt::format("// Build: c++ -std=c++20 {}{} -o repro {}{}\n",
                      place.name.starts_with('-') ? "./" : "", comment_safe_word(place.name), flags,
                      program.flags);
  text += kLastCommentOfProgram + program.head + std::string(kFrame);
  if (body.find("mostly(") != std::string::npos) text += kMostly;
  if (body.find("Half<") != std::string::npos) text += kHalf;
  if (file.test.gaps != RowGaps{}) text += kSpacedRows;
  if (races) text += kHeldThreads;
  if (guards_heap) text += kGuardedHeap;
  text += fmt::format(
      R"(
void run() {{
{}}}

int main() {{
  std::setbuf(stdout, nullptr);
  struct sigaction action = {{}};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO;
  for (int number : {{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM}}) sigaction(number, &action, 0);
  mallopt(M_PERTURB, 0x6B);  // Fresh memory is zero, which would hide a read of it.
{}{}  for (bool second : {{false, true}}) {{
    at_start = second;
{}  }}
  std::puts("ok");
}}
)",
      body, finding.kind == "timeout" ? fmt::format("  alarm({});\n", kSecondsOfHang) : "",
      indented(program.start),
      guards_heap ? "    const int first = buffer_count;\n    guards_heap = true;\n    run();\n    "
                    "guards_heap = false;\n    check_gaps(first);\n"
                  : "    run();\n");
  return {text, program.notes};
}

}  // namespace quantcheck
