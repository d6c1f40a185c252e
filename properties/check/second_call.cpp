// Looks for what a prepared operator keeps from one call to the next by mistake, such as an
// accumulator that only prepare() clears, or the address of the first input.
//
// A case with weights can list earlier calls, and the search varies those. Any other case cannot,
// so it runs as the second call of an operator whose first call had other data at other addresses.
#include "properties/check/companions.h"

namespace quantcheck {

void check_as_second_call(Checker& checker) {
  if (checker.test.has_weights() || !Companions::are_worth_running(checker)) return;
  Companions companions(checker);
  const SharedCase first =
      companions.with_other_data(checker.test, Companions::Parameters::same, 1);
  if (!first) return;
  checker.verdict.mark({Property::same_when_reused});
  if (std::optional<Blamed> blamed = companions.call_twice(first, companions.own()))
    companions.report(std::move(*blamed));
}

}  // namespace quantcheck
