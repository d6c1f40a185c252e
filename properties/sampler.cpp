#include "properties/sampler.h"

#include "generators/corners.h"
#include "generators/fill.h"
#include "generators/growth.h"
#include "generators/shapes.h"
#include "oracle/validate.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

constexpr int kFreshDraws = 80;
constexpr int kWalkSteps = 80;
constexpr int kOptionSteps = 6;
constexpr int kDrawsOutside = 40;
constexpr int kFillsOfOutline = 12;
constexpr int kDistanceOfDeclined = 100;
constexpr double kSecondsOfOrdinaryCase = 2e-4;

}  // namespace

Sampler::Sampler(Worker& worker, KernelIdentity identity, const Case& example, uint64_t seed)
    : worker_(worker),
      identity_(std::move(identity)),
      random_(seed),
      most_seconds_(tuning::kSecondsPerCheck + kSecondsOfOrdinaryCase +
                    4 * (modelled_seconds(example) - tuning::kSecondsPerCheck)),
      start_(example.is_concat() ? draw_recipe(random_, Op::concat) : recipe_of(example)),
      recipe_(start_) {}

bool Sampler::is_inside(const Condition& condition, const Trial& trial) const {
  return trial.any_call([&](const Subject& call) {
    return condition.holds({identity_, call.test, call.path, call.reference});
  });
}

// New dimensions, mostly with the types and options that the kernel is known to take.
Recipe Sampler::fresh_recipe() {
  const std::optional<Op> op =
      random_.chance(0.6) ? std::optional(recipe_.geometry.op) : std::nullopt;
  Recipe recipe = draw_recipe(random_, op, worker_.contract().formats);
  if (random_.chance(0.8)) recipe.habits = (random_.chance(0.8) ? recipe_ : start_).habits;
  if (recipe.geometry.op == Op::concat) return recipe;
  const double choice = random_.fraction();
  if (choice < 0.15) {
    push_into_any_corners(3, random_, recipe);
  } else if (choice < 0.3) {
    recipe.geometry = (choice < 0.25 ? pass_narrow_limit : outgrow_cache)(random_, recipe.geometry)
                          .value_or(recipe.geometry);
  }
  return recipe;
}

Recipe Sampler::nearby_recipe() {
  Recipe recipe = recipe_;
  Geometry& geometry = recipe.geometry;
  if (geometry.op == Op::concat || random_.chance(0.4)) {
    mutate_recipe(random_, worker_.contract().formats, recipe);
  } else {
    blend_geometry(random_, draw_geometry(random_, geometry.op, geometry.rank), 0.25, geometry);
    mend(geometry);
  }
  return recipe;
}

std::optional<Case> Sampler::outline_of(const Recipe& recipe) {
  if (recipe.geometry.op != Op::concat &&
      recipe.geometry.multiply_adds() * tuning::kSecondsPerMultiplyAdd > most_seconds_)
    return std::nullopt;
  Case outline = draw_outline(random_, recipe, worker_.contract());
  if (find_outline_flaw(outline) || !is_affordable(outline)) return std::nullopt;
  return outline;
}

// In terms that are false. select() costs a message, so it is asked only if the step could be
// taken.
int Sampler::distance_to(const Condition& condition, const Case& outline) {
  if (const int unmet = unmet_domain_terms(worker_.contract(), outline))
    return kDistanceOfDeclined + unmet;
  const int unmet = condition.unmet_terms({identity_, outline, std::nullopt, nullptr});
  if (unmet > distance_) return unmet;
  const std::optional<std::string> path = worker_.select(outline);
  return path ? condition.unmet_terms({identity_, outline, path, nullptr})
              : kDistanceOfDeclined + unmet;
}

// The walk takes any step that leads no farther from the condition. True if it is then inside.
bool Sampler::moves_to(const Condition& condition, const Recipe& recipe) {
  std::optional<Case> outline = outline_of(recipe);
  const int distance = outline ? distance_to(condition, *outline) : INT32_MAX;
  if (!outline || distance > distance_) return false;
  recipe_ = recipe;
  distance_ = distance;
  if (distance == 0) outline_ = std::move(outline);
  return distance == 0;
}

std::optional<Trial> Sampler::filled(const Case& outline, const Condition& condition,
                                     bool is_wanted_inside) {
  for (int i = 0; i < kFillsOfOutline; ++i) {
    Case test = outline;
    std::vector<Reference> answers = fill_and_solve(random_, worker_.contract(), test);
    std::optional<Trial> trial =
        Trial::of(worker_, std::make_shared<Solved>(std::move(test), std::move(answers)));
    if (!trial || is_inside(condition, *trial) == is_wanted_inside) return trial;
  }
  return std::nullopt;
}

std::optional<Trial> Sampler::inside(const Condition& condition) {
  // A walk that has got nowhere starts again.
  if (!outline_) recipe_ = start_;
  distance_ = INT32_MAX;
  moves_to(condition, Recipe(recipe_));
  outline_.reset();
  bool is_fresh = false;
  for (int i = 0; i < kFreshDraws && !is_fresh; ++i) is_fresh = moves_to(condition, fresh_recipe());
  for (int i = 0; i < kWalkSteps && !is_fresh; ++i) moves_to(condition, nearby_recipe());
  for (int i = 0; i < kOptionSteps; ++i) {
    Recipe recipe = recipe_;
    blend_habits(random_, draw_recipe(random_, recipe.geometry.op, worker_.contract().formats), 0.3,
                 recipe);
    moves_to(condition, recipe);
  }
  return outline_ ? filled(*outline_, condition, true) : std::nullopt;
}

// Half of these lie next to the last case inside, where they show whether a term is needed.
std::optional<Trial> Sampler::outside(const Condition& condition) {
  const bool is_near = random_.chance(0.5);
  std::optional<Case> depends_on_data;
  for (int i = 0; i < kDrawsOutside; ++i) {
    const std::optional<Case> outline = outline_of(is_near ? nearby_recipe() : fresh_recipe());
    const std::optional<std::string> path = outline ? worker_.select(*outline) : std::nullopt;
    if (!path) continue;
    const std::optional<bool> holds = condition.evaluate({identity_, *outline, path, nullptr});
    if (holds == false) return filled(*outline, condition, false);
    if (!holds) depends_on_data = outline;
  }
  return depends_on_data ? filled(*depends_on_data, condition, false) : std::nullopt;
}

}  // namespace quantcheck
