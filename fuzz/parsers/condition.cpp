// Any text must give a condition or an Error, and likewise the clauses of an accuracy. Both must
// evaluate on any case.
#include "oracle/conditions/condition.h"

#include "generators/cases.h"
#include "oracle/accuracy.h"
#include "oracle/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace quantcheck;
  static Random random(1);
  static const std::vector<Case> tests = [] {
    std::vector<Case> all;
    for (const Op op : all_operators()) all.push_back(draw_case(random, {.op = op}));
    return all;
  }();
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const auto parsed = [](const auto& parse) -> std::optional<decltype(parse())> {
    try {
      return parse();
    } catch (const Error&) {
      return std::nullopt;
    }
  };
  const auto condition = parsed([&] { return Condition::parse(text); });
  const auto accuracy = parsed([&] { return Accuracy(Rounding::unspecified, text); });
  if (!condition && !accuracy) return 0;
  const KernelIdentity kernel{"acme/avx2", "1.4.2", "avx2"};
  for (const Case& test : tests) {
    const Reference reference = reference_of(test);
    if (accuracy) accuracy->precision_of(test, reference);
    if (!condition) continue;
    condition->evaluate({kernel, test, "gemm", &reference});
    condition->unmet_terms({kernel, test, std::nullopt, nullptr});
  }
  return 0;
}
