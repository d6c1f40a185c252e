// Any text must give a condition or an Error. A condition must evaluate on any case.
#include "oracle/conditions/condition.h"

#include "generators/cases.h"
#include "oracle/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace quantcheck;
  static Random random(1);
  static const Case tests[] = {draw_case(random, {.op = Op::conv}),
                               draw_case(random, {.op = Op::concat})};
  static const Reference references[] = {reference_of(tests[0]), reference_of(tests[1])};
  std::optional<Condition> condition;
  try {
    condition = Condition::parse({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  const KernelIdentity kernel{"acme/avx2", "1.4.2", "avx2"};
  for (size_t i = 0; i < std::size(tests); ++i) {
    condition->evaluate({kernel, tests[i], "gemm", &references[i]});
    condition->unmet_terms({kernel, tests[i], std::nullopt, nullptr});
  }
  return 0;
}
