#include "generators/explorer.h"

#include <algorithm>
#include <climits>

namespace quantcheck {
namespace {

constexpr size_t kPoolSize = 48;
constexpr size_t kCornerSize = 8;
constexpr double kSharePerFault = 0.04;
constexpr double kShareOfFaults = 0.2;
constexpr double kShareOfCorners = 0.38;
constexpr double kShareOfCornersInSpell = 0.75;
constexpr int64_t kCasesBeforeSpell = 300;
constexpr int64_t kSpellPerPool = 300;
constexpr int64_t kCasesPerEmpty = 25;
constexpr int kEnoughAccepted = 24;
// A kernel for one kernel size, stride and type takes about one plain recipe in 10,000.
constexpr int64_t kMostQuestions = 200'000;
constexpr int64_t kQuestionsPerClimb = 2000;

bool is_empty(const Recipe& recipe) {
  return recipe.geometry.op != Op::concat && recipe.geometry.batch == 0;
}

template <class Map>
const typename Map::value_type& any_entry(Random& random, const Map& map) {
  return *std::next(map.begin(), static_cast<ptrdiff_t>(random.below(map.size())));
}

}  // namespace

std::optional<Plan> Explorer::try_recipe(Random& random, const Ask& ask,
                                         const Recipe& recipe) const {
  Case outline = draw_outline(random, recipe, contract_);
  std::optional<std::string> path = ask(outline).path;
  if (!path) return std::nullopt;
  return Plan{recipe, std::move(outline), std::move(*path)};
}

bool Explorer::discover(Random& random, const Ask& ask) {
  int accepted = 0;
  Recipe nearest;
  int nearest_unmet = INT_MAX;
  for (int64_t i = 0; accepted < kEnoughAccepted && i < kMostQuestions / (1 + 4 * accepted); ++i) {
    Recipe recipe = i % 3 == 0 ? draw_recipe(random) : draw_plain_recipe(random);
    // What ordinary layers have not met by now may lie in a corner.
    if (i > kQuestionsPerClimb && i % 4 == 2) push_into_any_corners(3, random, recipe);
    // Climbs toward a condition that chance alone would not meet, and starts afresh now and then.
    if (i % kQuestionsPerClimb == 0) nearest_unmet = INT_MAX;
    if (nearest_unmet != INT_MAX && i % 2 == 1) {
      recipe = nearest;
      mutate_recipe(random, recipe);
    }
    const Answer answer = ask(draw_outline(random, recipe, contract_));
    if (answer.path) {
      if (!answer.known_to_fail || accepted == 0) add_to_pool(recipe, *answer.path);
      ++accepted;
    } else if (answer.unmet_conditions > 0 && answer.unmet_conditions <= nearest_unmet) {
      nearest = recipe;
      nearest_unmet = answer.unmet_conditions;
    }
  }
  return accepted > 0;
}

void Explorer::survey(Random& random, const Ask& ask, int64_t questions) {
  for (int64_t i = 0; i < questions; ++i) {
    Recipe recipe = crossover(random, i % 4 != 0);
    if (i % 3 == 0) {
      const Habits accepted = recipe.habits;
      recipe = draw_plain_recipe(random);
      recipe.habits = accepted;
    } else if (i % 3 == 1) {
      recipe = any_recipe(random);
      push_into_any_corners(3, random, recipe);
    }
    // A path that is known to fail throughout is not worth a share of the budget.
    const Answer answer = ask(draw_outline(random, recipe, contract_));
    if (answer.path && !answer.known_to_fail) add_to_pool(recipe, *answer.path);
  }
}

void Explorer::Recipes::add(const Recipe& recipe, size_t most) {
  if (latest.size() < most) {
    latest.push_back(recipe);
  } else {
    latest[added % most] = recipe;
  }
  ++added;
}

Explorer::Pools::key_type Explorer::key_of(const Recipe& recipe, const std::string& path) {
  const Op op = recipe.geometry.op;
  return {path, op, op == Op::conv ? recipe.geometry.rank : 0};
}

void Explorer::remember(const Recipe& recipe, const std::string& path) {
  ++cases_;
  if (is_empty(recipe)) ++empty_cases_;
  add_to_pool(recipe, path);
}

void Explorer::add_to_pool(const Recipe& recipe, const std::string& path) {
  Pool& pool = pools_[key_of(recipe, path)];
  const Corners corners = corners_of(recipe);
  pool.combinations.add(corners);
  // Walks start here, and it is next to ordinary layers that they find a fast path's flaws.
  if (!recipe.is_extreme || pool.all.added < kCornerSize) pool.all.add(recipe, kPoolSize);
  for (const Corner* corner : corners) pool.corners[corner].add(recipe, kCornerSize);
}

std::set<std::string> Explorer::paths() const {
  std::set<std::string> names;
  for (const auto& [key, pool] : pools_) names.insert(std::get<std::string>(key));
  return names;
}

void Explorer::weigh_paths(PathWeights weights) {
  weights_ = std::move(weights);
  if (!weights_.empty())
    largest_weight_ =
        std::ranges::max_element(weights_, {}, &PathWeights::value_type::second)->second;
}

double Explorer::weight_of(const std::string& path) const {
  const auto entry = weights_.find(path);
  return entry == weights_.end() ? largest_weight_ : entry->second;
}

bool Explorer::is_due(Random& random, const std::string& path) const {
  return weights_.empty() || random.chance(weight_of(path) / largest_weight_);
}

double Explorer::breadth() const {
  double sum = 0;
  for (const auto& [key, pool] : pools_)
    sum += weight_of(std::get<std::string>(key)) * static_cast<double>(1 + pool.corners.size());
  return sum;
}

const Explorer::Pools::value_type& Explorer::any_pool(Random& random) const {
  for (;;) {
    const Pools::value_type& entry = any_entry(random, pools_);
    if (is_due(random, std::get<std::string>(entry.first))) return entry;
  }
}

const Recipe& Explorer::any_recipe(Random& random) const {
  return random.element(any_pool(random).second.all.latest);
}

// The types and options of a recipe that the kernel took, with new dimensions.
Recipe Explorer::crossover(Random& random, bool network_like) const {
  Recipe recipe = any_recipe(random);
  redraw_dimensions(random, recipe, network_like);
  return recipe;
}

// Each step redraws one choice and is kept if the path stays, so a long walk samples the whole
// path.
std::optional<Plan> Explorer::walk(Random& random, const Ask& ask, int steps,
                                   bool may_leave_path) const {
  const auto& [key, pool] = any_pool(random);
  const Recipe& start = random.element(pool.all.latest);
  std::optional<Plan> reached;
  for (int step = 0; step < steps || (!reached && step < 32); ++step) {
    Recipe recipe = reached ? reached->recipe : start;
    mutate_recipe(random, recipe);
    std::optional<Plan> next = try_recipe(random, ask, recipe);
    if (next && (may_leave_path || next->path == std::get<std::string>(key)))
      reached = std::move(next);
  }
  return reached ? reached : try_recipe(random, ask, start);
}

std::optional<Plan> Explorer::sample_corner(Random& random, const Ask& ask) const {
  const auto& [key, pool] = any_pool(random);
  if (pool.corners.empty()) return std::nullopt;
  // Of a few corners, the one that the fewest cases have reached.
  const auto* rarest = &any_entry(random, pool.corners);
  for (int i = 0; i < 3; ++i) {
    const auto& other = any_entry(random, pool.corners);
    if (other.second.added < rarest->second.added) rarest = &other;
  }
  const auto& [corner, recipes] = *rarest;
  return resample(random, ask, contract_,
                  {random.element(recipes.latest), std::get<std::string>(key), {corner}},
                  pool.combinations);
}

std::optional<Plan> Explorer::sample_near_fault(Random& random, const Ask& ask) const {
  Spot spot = random.element(faults_);
  std::erase_if(spot.corners, [&](const Corner*) { return random.chance(0.3); });
  static const Combinations kNone;
  const auto pool = pools_.find(key_of(spot.recipe, spot.path));
  return resample(random, ask, contract_, std::move(spot),
                  pool == pools_.end() ? kNone : pool->second.combinations);
}

void Explorer::suspect(const Case& shrunk, const Case* as_found, const std::string& path) {
  if (shrunk.is_concat()) return;
  Spot spot{recipe_of(shrunk), path, {}};
  // A shrunk case is in some corners only because it is small.
  const Recipe smallest{{.op = shrunk.op, .rank = spot.recipe.geometry.rank}};
  for (const Corner& corner : all_corners()) {
    const bool matters =
        as_found != nullptr ? is_in(corner, recipe_of(*as_found)) : !is_in(corner, smallest);
    if (matters && is_in(corner, spot.recipe)) spot.corners.push_back(&corner);
  }
  faults_.push_back(std::move(spot));
}

std::optional<Plan> Explorer::plan(Random& random, const Ask& ask) const {
  std::optional<Plan> first = draw_plan(random, ask);
  // An empty batch has no outputs to judge, so it should get less than another corner does.
  if (!first || !is_empty(first->recipe) || empty_cases_ <= cases_ / kCasesPerEmpty) return first;
  std::optional<Plan> second = draw_plan(random, ask);
  return second ? second : first;
}

// Ordinary cases find most of what they can early, so corners then get a spell of their own. It
// ends when their combinations are used up, or the flaws of fast paths would wait too long.
double Explorer::share_of_corners() const {
  const bool is_spell =
      cases_ >= kCasesBeforeSpell &&
      (stays_in_corners_ || cases_ < kCasesBeforeSpell + kSpellPerPool * std::ssize(pools_));
  return is_spell ? kShareOfCornersInSpell : kShareOfCorners;
}

std::optional<Plan> Explorer::draw_plan(Random& random, const Ask& ask) const {
  if (random.chance(
          std::min(kSharePerFault * static_cast<double>(faults_.size()), kShareOfFaults))) {
    if (auto found = sample_near_fault(random, ask)) return found;
  }
  if (random.chance(share_of_corners())) {
    if (auto found = sample_corner(random, ask)) return found;
  }
  const double choice = random.fraction();
  if (choice < 0.11) return walk(random, ask, 1, true);
  if (choice < 0.39) return walk(random, ask, 10, false);

  for (int attempt = 0; attempt < 12; ++attempt) {
    Recipe recipe = draw_recipe(random);
    if (attempt >= 4) {
      const Recipe& accepted = any_recipe(random);
      recipe.habits.input = accepted.habits.input;
      recipe.habits.weights = accepted.habits.weights;
      recipe.habits.output = accepted.habits.output;
      recipe.habits.layout = accepted.habits.layout;
    }
    if (attempt >= 9) recipe = crossover(random, random.chance(0.3));
    if (auto found = try_recipe(random, ask, recipe); found && is_due(random, found->path))
      return found;
  }
  return walk(random, ask, 16, true);
}

}  // namespace quantcheck
