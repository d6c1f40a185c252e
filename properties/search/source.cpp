#include "properties/search/source.h"

#include "generators/explore/growth.h"
#include "generators/values/fill.h"
#include "oracle/describe.h"
#include "oracle/formats/adopt.h"

namespace quantcheck {
namespace {

using Planner = std::function<std::optional<Plan>(Random&, const Ask&, size_t area)>;

// Walks start from the shapes that the explorer is given, so only an ordinary source passes its
// shapes on.
Source planned(double share, const Contract& contract, bool is_ordinary, const Planner& planner) {
  return {.share = [=] { return share; },
          .next = [=, &contract](size_t area) -> Draw {
            return [=, &contract](Random& random, const Ask& ask, int64_t) -> std::optional<Drawn> {
              std::optional<Plan> plan = planner(random, ask, area);
              if (!plan) return std::nullopt;
              std::vector<Reference> answers = fill_and_solve(random, contract, plan->unfilled);
              return Drawn{
                  .solved = std::make_shared<Solved>(std::move(plan->unfilled), std::move(answers)),
                  .shape = is_ordinary ? std::optional(plan->shape) : std::nullopt,
                  .is_conformed = true};
            };
          }};
}

}  // namespace

std::vector<Source> open_sources(const Explorer& explorer, const Contract& contract,
                                 const std::vector<Spot>& bugs) {
  using namespace tuning;
  const auto aimed = [&](double share, Aim aim) {
    Source source = planned(share, contract, true,
                            [&explorer, aim](Random& random, const Ask& ask, size_t area) {
                              return explorer.plan(random, ask, aim, area);
                            });
    source.is_fresh = aim == Aim::anywhere;
    if (!source.is_fresh) source.areas = [&explorer] { return explorer.areas(); };
    // An area with few sizes soon has all of its pairs, and then leaves the time to the others.
    if (aim == Aim::rare)
      source.weight = [&explorer](size_t area) { return 1 + explorer.rarity_in(area); };
    return source;
  };
  const auto large = [&](double share, auto plan, double usual_cost) {
    Source source =
        planned(share, contract, false, [&, plan](Random& random, const Ask& ask, size_t) {
          return plan(random, ask, contract, explorer);
        });
    source.avoids_known = source.is_large = true;
    source.usual_cost *= usual_cost;
    return source;
  };
  Source near = planned(0, contract, true, [&](Random& random, const Ask& ask, size_t) {
    return explorer.near(random, ask, random.element(bugs));
  });
  near.share = [&] {
    return std::min(kShareNearEachBug * static_cast<double>(bugs.size()), kShareNearBugs);
  };
  near.avoids_known = true;
  return {aimed(kFreshShare, Aim::anywhere),
          aimed(kCornerShare, Aim::corner),
          aimed(kRareShare, Aim::rare),
          aimed(kWalkShare, Aim::along),
          aimed(kBorderShare, Aim::border),
          near,
          large(kPastLimitShare, plan_past_limit, kCostOfLargeCase),
          large(kSequenceShare, plan_long_sequence, kCostOfLargeCase),
          large(kGrownShare, plan_past_cache, kCostOfGrownCase)};
}

Source suite_source(const Suite& suite, const Contract& contract, SuiteCases* shared) {
  const Draw draw = [&, shared](Random& random, const Ask& ask,
                                int64_t index) -> std::optional<Drawn> {
    Case unfilled = suite.unfilled(index, random);
    const auto is_taken = [&](const Case& test) { return ask(test).path.has_value(); };
    if (!is_taken(unfilled) && !adopt_arithmetic(contract.formats, is_taken, unfilled))
      return std::nullopt;
    SuiteCases own;
    SuiteCases& cases = shared != nullptr ? *shared : own;
    std::unique_lock table_lock(cases.mutex);
    auto& [mutex, solved] = cases.solutions[{index, describe(unfilled), contract.saturation,
                                             contract.even_weights, contract.narrow_weights}];
    table_lock.unlock();
    const std::lock_guard lock(mutex);
    if (!solved) {
      Case test = unfilled;
      suite.fill(random, contract, test);
      solved = std::make_shared<const Solved>(std::move(test));
    }
    return Drawn{.solved = solved,
                 .is_repaired = solved->test.weights.data != unfilled.weights.data};
  };
  return {.share = [] { return 1; }, .next = [=](size_t) { return draw; }, .is_fresh = true};
}

}  // namespace quantcheck
