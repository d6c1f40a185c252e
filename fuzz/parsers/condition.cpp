// Any text must give a condition or an Error. A condition must evaluate on any case.
#include "oracle/conditions/condition.h"

#include "generators/cases.h"
#include "oracle/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace quantcheck;
  static Random random(1);
  static const std::vector<Case> tests = [] {
    std::vector<Case> all;
    for (const Op op : all_operators()) all.push_back(draw_case(random, {.op = op}));
    return all;
  }();
  std::optional<Condition> condition;
  try {
    condition = Condition::parse({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  const KernelIdentity kernel{"acme/avx2", "1.4.2", "avx2"};
  for (const Case& test : tests) {
    const Reference reference = reference_of(test);
    condition->evaluate({kernel, test, "gemm", &reference});
    condition->unmet_terms({kernel, test, std::nullopt, nullptr});
  }
  return 0;
}
