#include "properties/modes.h"

namespace quantcheck {

Modes modes_of(const Case& test) {
  return {!test.earlier_calls.empty(), test.threads > 1, test.layout == Layout::nchw};
}

Modes modes_needed(const Experiments& experiments, Case test, const Failure& failure) {
  const auto try_without = [&](const auto& turn_off) {
    Case plainer = test;
    turn_off(plainer);
    if (modes_of(plainer) == modes_of(test)) return;
    const std::optional<Result> result = experiments.run(plainer);
    if (result && result->verdict.failure && is_same_family(failure, *result->verdict.failure))
      test = std::move(plainer);
  };
  try_without([](Case& t) { t.earlier_calls.clear(); });
  try_without([](Case& t) { t.threads = 1; });
  try_without([](Case& t) { t.layout = Layout::nhwc; });
  return modes_of(test);
}

}  // namespace quantcheck
