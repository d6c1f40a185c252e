#include "generators/explore/explorer.h"

#include <algorithm>
#include <cctype>
#include <climits>
#include <utility>

#include "generators/explore/shares.h"
#include "generators/generator.h"

namespace quantcheck {
namespace {

constexpr size_t kPoolSize = 48;
constexpr size_t kCornerSize = 8;
constexpr size_t kParents = 128;
// One in this many of the shapes that were not bred joins the parents, and brings new sizes in.
constexpr int64_t kOutsidersPerParent = 8;
constexpr size_t kMostAreas = 200;
constexpr int64_t kCasesPerEmpty = 25;
constexpr int kEnoughAccepted = 24;
// A kernel for one kernel size, stride and type takes about one plain shape in 10,000.
constexpr int64_t kMostQuestions = 200'000;
constexpr int64_t kQuestionsPerClimb = 2000;

bool is_empty(const CaseShape& shape) { return shape.geometry.batch == 0; }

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
  return [&](const Case& unfilled) {
    Answer answer = ask(unfilled);
    if (answer.path) answer.path = group_of(*answer.path);
    return answer;
  };
}

void Explorer::coarsen_groups() {
  grouping_ = grouping_ == Grouping::by_name ? Grouping::without_numbers : Grouping::none;
  for (const Pool& pool : std::exchange(pools_, {})) {
    for (const CaseShape& shape : pool.all.latest) add_to_pool(shape, pool.path);
  }
}

bool Explorer::discover(Random& random, const Ask& ask) {
  int accepted = 0;
  CaseShape nearest;
  int nearest_unmet = INT_MAX;
  for (int64_t i = 0; accepted < kEnoughAccepted && i < kMostQuestions / (1 + 4 * accepted); ++i) {
    CaseShape shape = i % 3 == 0 ? draw_shape(random, std::nullopt, contract_)
                                 : draw_plain_shape(random, contract_);
    // If ordinary shapes have not been enough by now, the kernel may take only cases in a corner.
    if (i > kQuestionsPerClimb && i % 4 == 2) push_into_any_corners(3, random, shape);
    // Random draws may never meet a narrow condition, so every other draw mutates the nearest miss
    // so far. This climb starts afresh now and then.
    if (i % kQuestionsPerClimb == 0) nearest_unmet = INT_MAX;
    if (nearest_unmet != INT_MAX && i % 2 == 1) {
      shape = nearest;
      mutate_shape(random, contract_.formats, shape);
    }
    const Answer answer = ask(draw_unfilled_case(random, shape, contract_));
    if (answer.path) {
      add_to_pool(shape, *answer.path);
      ++accepted;
    } else if (answer.unmet_conditions > 0 && answer.unmet_conditions <= nearest_unmet) {
      nearest = shape;
      nearest_unmet = answer.unmet_conditions;
    }
  }
  return accepted > 0;
}

void Explorer::survey(Random& random, const Ask& ask, int64_t questions) {
  for (int64_t i = 0; i < questions; ++i) {
    CaseShape shape = crossover(random, i % 4 != 0);
    if (i % 3 == 0) {
      const Choices accepted = shape.choices;
      shape = draw_plain_shape(random, contract_);
      shape.choices = accepted;
    } else if (i % 3 == 1) {
      shape = any_shape(random);
      push_into_any_corners(3, random, shape);
    }
    if (const auto taken = try_shape(random, ask, contract_, shape))
      add_to_pool(shape, taken->path);
  }
}

void Explorer::Shapes::add(const CaseShape& shape, size_t most) {
  if (latest.size() < most) {
    latest.push_back(shape);
  } else {
    latest[added % most] = shape;
  }
  ++added;
}

const Explorer::Pool* Explorer::find_pool(const CaseShape& shape, const std::string& path) const {
  const Geometry& g = shape.geometry;
  const auto found = std::ranges::find_if(pools_, [&](const Pool& pool) {
    return pool.path == path && pool.op == g.op &&
           (pool.rank == g.rank || !generator_of(g.op).has_code_for_each_rank());
  });
  return found == pools_.end() ? nullptr : &*found;
}

void Explorer::remember(const CaseShape& shape, const std::string& path) {
  ++cases_;
  if (is_empty(shape)) ++empty_cases_;
  add_to_pool(shape, path, true);
}

void Explorer::add_to_pool(const CaseShape& shape, const std::string& path, bool has_run) {
  const std::string group = group_of(path);
  const Pool* found = find_pool(shape, group);
  Pool& pool = found != nullptr
                   ? pools_[found - pools_.data()]
                   : pools_.emplace_back(Pool{group, shape.op(), shape.geometry.rank,
                                              Combinations(generator_of(shape.op()).corners()),
                                              PairCounts(shape.op())});
  const Corners corners = corners_of(shape);
  pool.combinations.add(corners);
  // Walks start from these shapes. Extreme ones are mostly left out, because a fast path's bugs
  // tend to lie next to ordinary layers.
  if (shape.origin == CaseShape::Origin::ordinary || pool.all.added < kCornerSize)
    pool.all.add(shape, kPoolSize);
  if (shape.origin == CaseShape::Origin::bred || pool.parents.added < kParents ||
      ++pool.outsiders % kOutsidersPerParent == 0)
    pool.parents.add(shape, kParents);
  if (has_run) pool.pairs.add(Facts::of_sizes(generator_of(shape.op()).subject_of(shape)));
  for (const Corner* corner : corners) pool.corners[corner].add(shape, kCornerSize);
  if (pools_.size() > kMostAreas) coarsen_groups();
}

const CaseShape& Explorer::any_shape(Random& random) const {
  return random.element(random.element(pools_).all.latest);
}

// Draws new dimensions for a shape that the kernel took, and keeps its types and options.
CaseShape Explorer::crossover(Random& random, bool network_like) const {
  CaseShape shape = any_shape(random);
  redraw_dimensions(random, shape, network_like);
  return shape;
}

// Each step mutates the shape, and is kept if the path stays the same. So a long walk samples the
// whole path.
std::optional<Plan> Explorer::walk(Random& random, const Ask& ask, const Pool& pool, int steps,
                                   bool may_leave_path) const {
  const CaseShape& start = random.element(pool.all.latest);
  std::optional<Plan> reached;
  for (int step = 0, stride = 1; step < steps || (!reached && step < 32);) {
    CaseShape shape = reached ? reached->shape : start;
    for (int i = 0; i < stride; ++i, ++step) mutate_shape(random, contract_.formats, shape);
    std::optional<Plan> next = try_shape(random, ask, contract_, shape);
    const bool is_kept = next && (may_leave_path || next->path == pool.path);
    if (is_kept) reached = std::move(next);
    // Each question is a message, so the walk asks less often while its steps are kept.
    stride = is_kept ? std::min(stride + 1, 3) : 1;
  }
  return reached ? reached : try_shape(random, ask, contract_, start);
}

std::optional<Plan> Explorer::in_corner(Random& random, const Ask& ask, const Pool& pool) const {
  if (pool.corners.empty()) return walk(random, ask, pool, 10, false);
  // Draws a few corners, and picks the one that the fewest cases have reached.
  const auto* rarest = &any_entry(random, pool.corners);
  for (int i = 0; i < 3; ++i) {
    const auto& other = any_entry(random, pool.corners);
    if (other.second.added < rarest->second.added) rarest = &other;
  }
  const auto& [corner, shapes] = *rarest;
  return resample(random, ask, contract_, {random.element(shapes.latest), pool.path, {corner}},
                  pool.combinations);
}

std::optional<Plan> Explorer::near(Random& random, const Ask& ask, Spot spot) const {
  std::erase_if(spot.corners, [&](const Corner*) { return random.chance(0.3); });
  static const Combinations kNone;
  spot.path = group_of(spot.path);
  const Pool* pool = find_pool(spot.shape, spot.path);
  return resample(random, grouped(ask), contract_, std::move(spot),
                  pool == nullptr ? kNone : pool->combinations);
}

Spot spot_of(const Case& shrunk, const Case* as_found, const std::string& path) {
  Spot spot{case_shape_of(shrunk), path, {}};
  // A shrunk case is in some corners only because it is small.
  const OperatorGenerator& generator = generator_of(shrunk.op);
  const bool has_original = as_found != nullptr;
  const CaseShape other = has_original ? case_shape_of(*as_found) : generator.smallest(spot.shape);
  for (const Corner* corner : corners_of(spot.shape)) {
    if (is_in(*corner, other) == has_original) spot.corners.push_back(corner);
  }
  return spot;
}

std::optional<Plan> Explorer::plan(Random& random, const Ask& given, Aim aim, size_t area) const {
  const Ask ask = grouped(given);
  const auto once = [&]() -> std::optional<Plan> {
    if (aim == Aim::anywhere) return fresh(random, ask);
    if (aim == Aim::rare)
      return breed(random, ask, contract_, pools_[area].parents.latest, pools_[area].pairs);
    if (aim == Aim::corner) return in_corner(random, ask, pools_[area]);
    return walk(random, ask, pools_[area], aim == Aim::border ? 1 : 10, aim == Aim::border);
  };
  std::optional<Plan> first = once();
  // An empty batch has no outputs to judge, so it gets fewer cases than other corners do.
  if (!first || !is_empty(first->shape) || empty_cases_ <= cases_ / kCasesPerEmpty) return first;
  std::optional<Plan> second = once();
  return second ? second : first;
}

std::optional<Plan> Explorer::plan(Random& random, const Ask& ask) const {
  using namespace tuning;
  const Aim aim = random.weighted<Aim>({{kFreshShare, Aim::anywhere},
                                        {kCornerShare, Aim::corner},
                                        {kRareShare, Aim::rare},
                                        {kWalkShare, Aim::along},
                                        {kBorderShare, Aim::border}});
  return plan(random, ask, aim, random.below(areas()));
}

std::optional<Plan> Explorer::fresh(Random& random, const Ask& ask) const {
  for (int attempt = 0; attempt < 12; ++attempt) {
    CaseShape shape = draw_shape(random, std::nullopt, contract_);
    if (attempt >= 4) {
      const CaseShape& accepted = any_shape(random);
      shape.choices.input = accepted.choices.input;
      shape.choices.weights = accepted.choices.weights;
      shape.choices.output = accepted.choices.output;
      shape.choices.scales = accepted.choices.scales;
      shape.choices.quantizer = accepted.choices.quantizer;
      shape.choices.encoding = accepted.choices.encoding;
      shape.choices.pairs_input = accepted.choices.pairs_input;
      shape.choices.layout = accepted.choices.layout;
    }
    if (attempt >= 9) shape = crossover(random, random.chance(0.3));
    if (auto found = try_shape(random, ask, contract_, shape)) return found;
  }
  return walk(random, ask, random.element(pools_), 16, true);
}

}  // namespace quantcheck
