#include "generators/resample.h"

#include <algorithm>

#include "generators/shapes.h"

namespace quantcheck {
namespace {

constexpr int kMostBlends = 7;
constexpr int kRivalBlends = 4;
constexpr int64_t kMostClimbs = 40;
constexpr double kLargeWork = 500'000;
constexpr int kStepsOnNarrowPath = 10;
constexpr double kShareOfBare = 0.3;

class Resampler {
 public:
  Resampler(Random& random, const Ask& ask, const Contract& contract, Spot spot,
            const Combinations& seen)
      : random_(random), ask_(ask), contract_(contract), spot_(std::move(spot)), seen_(seen) {
    spot_.recipe.is_extreme = true;
  }

  std::optional<Plan> run() {
    // A narrow path takes next to nothing from a donor, so there small steps have to do.
    const bool is_narrow = blend_in(&Resampler::with_rarest_dimensions, 1, 0.6) < 0.3;
    for (int step = 0; is_narrow && step < kStepsOnNarrowPath; ++step) {
      Recipe recipe = spot_.recipe;
      mutate_recipe(random_, contract_.formats, recipe);
      if (enters(recipe)) moves_to(recipe);
    }
    blend_in(&Resampler::with_other_habits, 0.7, 0.25);
    return std::move(reached_);
  }

 private:
  using Blend = std::optional<Recipe> (Resampler::*)(double share);

  // A fresh recipe for the same operator and rank, pushed into corners: most faults need several at
  // once.
  Recipe draw_donor() {
    Recipe donor = spot_.recipe;
    donor.habits = draw_habits(random_, contract_.formats);
    // A case with threads runs on one thread as well, so it loses nothing.
    if (random_.chance(0.25)) donor.habits.threads = draw_threads(random_);
    redraw_dimensions(random_, donor, random_.chance(0.2));
    Geometry& g = donor.geometry;
    if (is_bare_) blend_geometry(random_, {.op = g.op, .rank = g.rank}, 0.75, g);
    push_into_any_corners(8, random_, donor);
    return donor;
  }

  void push_into_each(const Corners& corners, Recipe& recipe) {
    for (const Corner* corner : corners) {
      if (!is_in(*corner, recipe)) push_into(*corner, random_, recipe);
    }
  }

  bool enters(Recipe& recipe) {
    push_into_each(spot_.corners, recipe);
    return std::ranges::all_of(spot_.corners, [&](const Corner* c) { return is_in(*c, recipe); });
  }

  bool moves_to(const Recipe& recipe) {
    Case outline = draw_outline(random_, recipe, contract_);
    if (ask_(outline).path != spot_.path) return false;
    spot_.recipe = recipe;
    reached_ = {recipe, std::move(outline), spot_.path};
    return true;
  }

  // Less for a large case, or the corners of size would all come at once.
  double novelty_of(const Recipe& recipe) const {
    return seen_.novelty(corners_of(recipe)) / (kLargeWork + recipe.geometry.multiply_adds());
  }

  // Of a few blends, the one whose corners have come up together the least. It is then pushed into
  // further corners wherever that makes it rarer still.
  std::optional<Recipe> with_rarest_dimensions(double share) {
    std::optional<Recipe> rarest;
    double most = -1;
    const auto keep_if_rarer = [&](Recipe& recipe) {
      const double novelty = enters(recipe) ? novelty_of(recipe) : -1;
      if (novelty <= most) return;
      most = novelty;
      rarest = recipe;
    };
    for (int i = 0; i < kRivalBlends; ++i) {
      Recipe recipe = spot_.recipe;
      blend_dimensions(random_, draw_donor(), share, recipe);
      push_into_each(price_of_entry_, recipe);
      keep_if_rarer(recipe);
    }
    for (int64_t climbs = random_.between(0, kMostClimbs); climbs > 0 && rarest; --climbs) {
      Recipe recipe = *rarest;
      const Corner& corner = random_.element(all_corners());
      if (!is_in(corner, recipe) && push_into(corner, random_, recipe)) keep_if_rarer(recipe);
    }
    return rarest;
  }

  // Options are not steered: they are common enough by chance, and each adds a run to the case.
  std::optional<Recipe> with_other_habits(double share) {
    Recipe recipe = spot_.recipe;
    blend_habits(random_, draw_donor(), share, recipe);
    return enters(recipe) ? std::optional(recipe) : std::nullopt;
  }

  // Returns the sum of the shares that the path took.
  double blend_in(Blend blend, double share, double enough) {
    double taken = 0;
    for (int asked = 0; asked < kMostBlends && taken < enough; ++asked) {
      const std::optional<Recipe> recipe = (this->*blend)(share);
      if (!recipe) continue;
      if (moves_to(*recipe)) {
        taken += share;
      } else {
        share = std::max(share * 0.6, 0.15);
      }
    }
    return taken;
  }

  Random& random_;
  const Ask& ask_;
  const Contract& contract_;
  Spot spot_;
  const Combinations& seen_;
  const Corners price_of_entry_ = seen_.constant();
  // A bare case has little but its corners. Most faults need no more, and it is cheap, and has few
  // features through which a common fault could hide a rare one.
  const bool is_bare_ = random_.chance(kShareOfBare);
  std::optional<Plan> reached_;
};

}  // namespace

std::optional<Plan> resample(Random& random, const Ask& ask, const Contract& contract, Spot spot,
                             const Combinations& seen) {
  return Resampler(random, ask, contract, std::move(spot), seen).run();
}

}  // namespace quantcheck
