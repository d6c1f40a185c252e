#include "properties/sampler.h"

#include "generators/generator.h"
#include "generators/values/fill.h"
#include "oracle/validate.h"
#include "properties/tuning.h"

namespace quantcheck {

Sampler::Sampler(Worker& worker, KernelIdentity identity, const Case& example, uint64_t seed)
    : worker_(worker),
      identity_(std::move(identity)),
      random_(seed),
      most_seconds_(tuning::kSecondsPerCheck + tuning::kSecondsOfOrdinaryCase +
                    4 * (modelled_seconds(example) - tuning::kSecondsPerCheck)),
      start_(case_shape_of(example)),
      shape_(start_) {}

bool Sampler::is_inside(const Condition& condition, const Trial& trial) const {
  return trial.any_call([&](const Subject& call) {
    return condition.holds({identity_, call.test, call.path, call.reference});
  });
}

// Draws new dimensions, mostly with the types and options that the kernel is known to take.
CaseShape Sampler::fresh_shape() {
  const std::optional<Op> op =
      random_.chance(0.6) ? std::optional(shape_.geometry.op) : std::nullopt;
  CaseShape shape = draw_shape(random_, op, worker_.contract());
  const OperatorGenerator& generator = generator_of(shape.op());
  if (random_.chance(0.8)) {
    shape.choices = (random_.chance(0.8) ? shape_ : start_).choices;
    // A sample has its choices built in, so it must be drawn again.
    if (shape.sample) redraw_dimensions(random_, shape, false);
  }
  const double choice = random_.fraction();
  if (choice < 0.15) push_into_any_corners(3, random_, shape);
  if (choice < 0.15 || choice >= 0.3) return shape;
  CaseShape grown = shape;
  const bool has_grown = choice < 0.25 ? generator.grow_past_limit(random_, grown)
                                       : generator.grow_past_cache(random_, grown);
  return has_grown ? grown : shape;
}

CaseShape Sampler::nearby_shape() {
  CaseShape shape = shape_;
  if (random_.chance(0.4)) {
    mutate_shape(random_, worker_.contract().formats, shape);
    return shape;
  }
  CaseShape donor = shape;
  const OperatorGenerator& generator = generator_of(shape.op());
  generator.draw(random_, false, donor);
  generator.blend_dimensions(random_, donor, 0.25, shape);
  return shape;
}

std::optional<Case> Sampler::unfilled_case_of(const CaseShape& shape) {
  if (generator_of(shape.op()).work(shape) * tuning::kSecondsPerMultiplyAdd > most_seconds_)
    return std::nullopt;
  Case unfilled = draw_unfilled_case(random_, shape, worker_.contract());
  if (find_shape_flaw(unfilled) || !is_affordable(unfilled)) return std::nullopt;
  return unfilled;
}

// The distance is the number of false terms. select() costs a message, so it is asked only if the
// walk could take this step.
int Sampler::distance_to(const Condition& condition, const Case& unfilled) {
  if (const int unmet = unmet_domain_terms(worker_.contract(), unfilled))
    return tuning::kDistanceOfDeclined + unmet;
  const int unmet = condition.unmet_terms({identity_, unfilled, std::nullopt, nullptr});
  if (unmet > distance_) return unmet;
  const std::optional<std::string> path = worker_.select(unfilled);
  return path ? condition.unmet_terms({identity_, unfilled, path, nullptr})
              : tuning::kDistanceOfDeclined + unmet;
}

// The walk takes any step that leads no farther from the condition. Returns true if the step ends
// inside the condition.
bool Sampler::moves_to(const Condition& condition, const CaseShape& shape) {
  std::optional<Case> unfilled = unfilled_case_of(shape);
  const int distance = unfilled ? distance_to(condition, *unfilled) : INT32_MAX;
  if (!unfilled || distance > distance_) return false;
  shape_ = shape;
  distance_ = distance;
  if (distance == 0) unfilled_ = std::move(unfilled);
  return distance == 0;
}

std::optional<Trial> Sampler::filled(const Case& unfilled, const Condition& condition,
                                     bool is_wanted_inside) {
  for (int i = 0; i < tuning::kFillsToMeetCondition; ++i) {
    Case test = unfilled;
    std::vector<Reference> answers = fill_and_solve(random_, worker_.contract(), test);
    std::optional<Trial> trial =
        Trial::of(worker_, std::make_shared<Solved>(std::move(test), std::move(answers)));
    if (!trial || is_inside(condition, *trial) == is_wanted_inside) return trial;
  }
  return std::nullopt;
}

std::optional<Trial> Sampler::inside(const Condition& condition) {
  // A walk that has got nowhere starts again.
  if (!unfilled_) shape_ = start_;
  distance_ = INT32_MAX;
  moves_to(condition, CaseShape(shape_));
  unfilled_.reset();
  if (std::exchange(last_condition_, condition.text()) != condition.text())
    fresh_draws_ = tuning::kFreshDraws;
  bool is_fresh = false;
  for (int i = 0; i < fresh_draws_ && !is_fresh; ++i) is_fresh = moves_to(condition, fresh_shape());
  fresh_draws_ =
      is_fresh ? tuning::kFreshDraws : std::max(fresh_draws_ / 2, tuning::kFewestFreshDraws);
  for (int i = 0, moves = 0; i < tuning::kWalkSteps && moves < tuning::kMovesInside && !is_fresh;
       ++i)
    moves += moves_to(condition, nearby_shape()) ? 1 : 0;
  for (int i = 0; i < tuning::kOptionSteps; ++i) {
    CaseShape shape = shape_;
    generator_of(shape.op())
        .blend_options(random_, draw_shape(random_, shape.op(), worker_.contract()), 0.3, shape);
    moves_to(condition, shape);
  }
  return unfilled_ ? filled(*unfilled_, condition, true) : std::nullopt;
}

// Half of these cases lie next to the last case inside, where they show whether a term is needed.
std::optional<Trial> Sampler::outside(const Condition& condition) {
  const bool is_near = random_.chance(0.5);
  std::optional<Case> depends_on_data;
  for (int i = 0; i < tuning::kDrawsOutside; ++i) {
    const std::optional<Case> unfilled = unfilled_case_of(is_near ? nearby_shape() : fresh_shape());
    const std::optional<std::string> path = unfilled ? worker_.select(*unfilled) : std::nullopt;
    if (!path) continue;
    const std::optional<bool> holds = condition.evaluate({identity_, *unfilled, path, nullptr});
    if (holds == false) return filled(*unfilled, condition, false);
    if (!holds) depends_on_data = unfilled;
  }
  return depends_on_data ? filled(*depends_on_data, condition, false) : std::nullopt;
}

}  // namespace quantcheck
