// Wraps the generators as rapidcheck generators. They shrink a case by deleting slices, which keeps
// the data that made the case fail.
#pragma once

#include <rapidcheck.h>

#include <ostream>

#include "generators/cases.h"
#include "generators/shrink/shrinker.h"
#include "oracle/describe.h"

namespace quantcheck {

// rapidcheck looks for this name.
inline void showValue(const Case& test, std::ostream& stream) { stream << describe(test); }

namespace gen {

inline rc::Gen<Case> cases(const CaseOptions& options = {}) {
  // At rapidcheck's small sizes there would be only a handful of seeds.
  const auto seeds = rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint64_t>());
  const auto drawn = rc::gen::map(rc::gen::noShrink(seeds), [=](uint64_t seed) {
    Random random(seed);
    return draw_case(random, options);
  });
  const Contract contract = options.provoke_overflow ? Contract{} : options.contract;
  return rc::gen::shrink(drawn, [=](const Case& test) {
    std::vector<Case> smaller = smaller_cases(test, contract);
    if (options.takes) std::erase_if(smaller, std::not_fn(options.takes));
    return rc::seq::fromContainer(std::move(smaller));
  });
}

inline rc::Gen<Case> cases_of(Op op, const Contract& contract = {}) {
  return cases({.contract = contract, .op = op});
}

}  // namespace gen
}  // namespace quantcheck
