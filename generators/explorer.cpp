#include "generators/explorer.h"

#include <algorithm>
#include <cctype>
#include <climits>
#include <utility>

namespace quantcheck {
namespace {

constexpr size_t kPoolSize = 48;
constexpr size_t kCornerSize = 8;
constexpr size_t kMostAreas = 200;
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

std::string Explorer::group_of(const std::string& path) const {
  if (grouping_ == Grouping::none) return "";
  std::string group = path;
  if (grouping_ == Grouping::without_numbers)
    std::erase_if(group, [](unsigned char c) { return std::isdigit(c) != 0; });
  return group;
}

Ask Explorer::grouped(const Ask& ask) const {
  if (grouping_ == Grouping::by_name) return std::cref(ask);
  return [&](const Case& outline) {
    Answer answer = ask(outline);
    if (answer.path) answer.path = group_of(*answer.path);
    return answer;
  };
}

void Explorer::coarsen_groups() {
  grouping_ = grouping_ == Grouping::by_name ? Grouping::without_numbers : Grouping::none;
  for (const Pool& pool : std::exchange(pools_, {})) {
    for (const Recipe& recipe : pool.all.latest) add_to_pool(recipe, pool.path);
  }
}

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
    Recipe recipe = i % 3 == 0 ? draw_recipe(random, std::nullopt, contract_.formats)
                               : draw_plain_recipe(random, contract_.formats);
    // What ordinary layers have not met by now may lie in a corner.
    if (i > kQuestionsPerClimb && i % 4 == 2) push_into_any_corners(3, random, recipe);
    // Climbs toward a condition that chance alone would not meet, and starts afresh now and then.
    if (i % kQuestionsPerClimb == 0) nearest_unmet = INT_MAX;
    if (nearest_unmet != INT_MAX && i % 2 == 1) {
      recipe = nearest;
      mutate_recipe(random, contract_.formats, recipe);
    }
    const Answer answer = ask(draw_outline(random, recipe, contract_));
    if (answer.path) {
      add_to_pool(recipe, *answer.path);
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
      recipe = draw_plain_recipe(random, contract_.formats);
      recipe.habits = accepted;
    } else if (i % 3 == 1) {
      recipe = any_recipe(random);
      push_into_any_corners(3, random, recipe);
    }
    const Answer answer = ask(draw_outline(random, recipe, contract_));
    if (answer.path) add_to_pool(recipe, *answer.path);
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

const Explorer::Pool* Explorer::find_pool(const Recipe& recipe, const std::string& path) const {
  const Geometry& g = recipe.geometry;
  const auto found = std::ranges::find_if(pools_, [&](const Pool& pool) {
    return pool.path == path && pool.op == g.op && (g.op != Op::conv || pool.rank == g.rank);
  });
  return found == pools_.end() ? nullptr : &*found;
}

void Explorer::remember(const Recipe& recipe, const std::string& path) {
  ++cases_;
  if (is_empty(recipe)) ++empty_cases_;
  add_to_pool(recipe, path);
}

void Explorer::add_to_pool(const Recipe& recipe, const std::string& path) {
  const std::string group = group_of(path);
  const Pool* found = find_pool(recipe, group);
  Pool& pool = found != nullptr
                   ? pools_[found - pools_.data()]
                   : pools_.emplace_back(Pool{group, recipe.geometry.op, recipe.geometry.rank});
  const Corners corners = corners_of(recipe);
  pool.combinations.add(corners);
  // Walks start here, and it is next to ordinary layers that they find a fast path's flaws.
  if (!recipe.is_extreme || pool.all.added < kCornerSize) pool.all.add(recipe, kPoolSize);
  for (const Corner* corner : corners) pool.corners[corner].add(recipe, kCornerSize);
  if (pools_.size() > kMostAreas) coarsen_groups();
}

const Recipe& Explorer::any_recipe(Random& random) const {
  return random.element(random.element(pools_).all.latest);
}

// The types and options of a recipe that the kernel took, with new dimensions.
Recipe Explorer::crossover(Random& random, bool network_like) const {
  Recipe recipe = any_recipe(random);
  redraw_dimensions(random, recipe, network_like);
  return recipe;
}

// Each step redraws one choice and is kept if the path stays, so a long walk samples the whole
// path.
std::optional<Plan> Explorer::walk(Random& random, const Ask& ask, const Pool& pool, int steps,
                                   bool may_leave_path) const {
  const Recipe& start = random.element(pool.all.latest);
  std::optional<Plan> reached;
  for (int step = 0; step < steps || (!reached && step < 32); ++step) {
    Recipe recipe = reached ? reached->recipe : start;
    mutate_recipe(random, contract_.formats, recipe);
    std::optional<Plan> next = try_recipe(random, ask, recipe);
    if (next && (may_leave_path || next->path == pool.path)) reached = std::move(next);
  }
  return reached ? reached : try_recipe(random, ask, start);
}

std::optional<Plan> Explorer::in_corner(Random& random, const Ask& ask, const Pool& pool) const {
  if (pool.corners.empty()) return walk(random, ask, pool, 10, false);
  // Of a few corners, the one that the fewest cases have reached.
  const auto* rarest = &any_entry(random, pool.corners);
  for (int i = 0; i < 3; ++i) {
    const auto& other = any_entry(random, pool.corners);
    if (other.second.added < rarest->second.added) rarest = &other;
  }
  const auto& [corner, recipes] = *rarest;
  return resample(random, ask, contract_, {random.element(recipes.latest), pool.path, {corner}},
                  pool.combinations);
}

std::optional<Plan> Explorer::near(Random& random, const Ask& ask, Spot spot) const {
  std::erase_if(spot.corners, [&](const Corner*) { return random.chance(0.3); });
  static const Combinations kNone;
  spot.path = group_of(spot.path);
  const Pool* pool = find_pool(spot.recipe, spot.path);
  return resample(random, grouped(ask), contract_, std::move(spot),
                  pool == nullptr ? kNone : pool->combinations);
}

Spot spot_of(const Case& shrunk, const Case* as_found, const std::string& path) {
  Spot spot{recipe_of(shrunk), path, {}};
  // A shrunk case is in some corners only because it is small.
  const Recipe smallest{{.op = shrunk.op, .rank = spot.recipe.geometry.rank}};
  for (const Corner& corner : all_corners()) {
    const bool matters =
        as_found != nullptr ? is_in(corner, recipe_of(*as_found)) : !is_in(corner, smallest);
    if (matters && is_in(corner, spot.recipe)) spot.corners.push_back(&corner);
  }
  return spot;
}

std::optional<Plan> Explorer::plan(Random& random, const Ask& given, Aim aim, size_t area) const {
  const Ask ask = grouped(given);
  const auto once = [&]() -> std::optional<Plan> {
    if (aim == Aim::anywhere) return fresh(random, ask);
    if (aim == Aim::corner) return in_corner(random, ask, pools_[area]);
    return walk(random, ask, pools_[area], aim == Aim::border ? 1 : 10, aim == Aim::border);
  };
  std::optional<Plan> first = once();
  // An empty batch has no outputs to judge, so it should get less than another corner does.
  if (!first || !is_empty(first->recipe) || empty_cases_ <= cases_ / kCasesPerEmpty) return first;
  std::optional<Plan> second = once();
  return second ? second : first;
}

std::optional<Plan> Explorer::plan(Random& random, const Ask& ask) const {
  const Aim aim = random.weighted<Aim>(
      {{38, Aim::anywhere}, {38, Aim::corner}, {17, Aim::along}, {7, Aim::border}});
  return plan(random, ask, aim, random.below(areas()));
}

std::optional<Plan> Explorer::fresh(Random& random, const Ask& ask) const {
  for (int attempt = 0; attempt < 12; ++attempt) {
    Recipe recipe = draw_recipe(random, std::nullopt, contract_.formats);
    if (attempt >= 4) {
      const Recipe& accepted = any_recipe(random);
      recipe.habits.input = accepted.habits.input;
      recipe.habits.weights = accepted.habits.weights;
      recipe.habits.output = accepted.habits.output;
      recipe.habits.scales = accepted.habits.scales;
      recipe.habits.quantizer = accepted.habits.quantizer;
      recipe.habits.layout = accepted.habits.layout;
    }
    if (attempt >= 9) recipe = crossover(random, random.chance(0.3));
    if (auto found = try_recipe(random, ask, recipe)) return found;
  }
  return walk(random, ask, random.element(pools_), 16, true);
}

}  // namespace quantcheck
