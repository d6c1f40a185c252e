#include "generators/explore/resample.h"

#include <algorithm>

#include "generators/generator.h"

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
    spot_.shape.origin = CaseShape::Origin::pushed;
  }

  std::optional<Plan> run() {
    // A narrow path accepts almost nothing from a donor, so it is explored in small steps.
    const bool is_narrow = blend_in(&Resampler::with_rarest_dimensions, 1, 0.6) < 0.3;
    for (int step = 0; is_narrow && step < kStepsOnNarrowPath; ++step) {
      CaseShape shape = spot_.shape;
      mutate_shape(random_, contract_.formats, shape);
      if (enters(shape)) moves_to(shape);
    }
    blend_in(&Resampler::with_other_choices, 0.7, 0.25);
    return std::move(reached_);
  }

 private:
  using Blend = std::optional<CaseShape> (Resampler::*)(double share);

  CaseShape with_fresh_choices() {
    CaseShape donor = spot_.shape;
    donor.choices = generator_.draw_choices(random_, contract_.formats);
    return donor;
  }

  // Draws a fresh shape for the same operator and rank. It is pushed into several corners, because
  // most bugs need several at once.
  CaseShape draw_donor() {
    CaseShape donor = with_fresh_choices();
    redraw_dimensions(random_, donor, random_.chance(0.2));
    if (bare_) generator_.blend_dimensions(random_, *bare_, 0.75, donor);
    push_into_any_corners(8, random_, donor);
    return donor;
  }

  void push_into_each(const Corners& corners, CaseShape& shape) {
    for (const Corner* corner : corners) {
      if (!is_in(*corner, shape)) push_into(*corner, random_, shape);
    }
  }

  bool enters(CaseShape& shape) {
    push_into_each(spot_.corners, shape);
    return std::ranges::all_of(spot_.corners, [&](const Corner* c) { return is_in(*c, shape); });
  }

  bool moves_to(const CaseShape& shape) {
    std::optional<Plan> plan = try_shape(random_, ask_, contract_, shape);
    if (!plan || plan->path != spot_.path) return false;
    spot_.shape = shape;
    reached_ = std::move(plan);
    return true;
  }

  double novelty_of(const CaseShape& shape) {
    const Subject subject = generator_.subject_of(shape);
    if (subject.geometry.batch == 0) return 0;
    met_.clear();
    for (const Corner* corner : seen_.reached()) {
      if (corner->condition.holds(subject)) met_.push_back(corner);
    }
    return per_cost(seen_.novelty(met_), shape, kLargeWork * random_.size);
  }

  // Draws a few blends, and keeps the one whose corners have come up together the least. Then
  // pushes that shape into further corners, wherever a push makes it rarer still.
  std::optional<CaseShape> with_rarest_dimensions(double share) {
    std::optional<CaseShape> rarest;
    double most = -1;
    const auto keep_if_rarer = [&](CaseShape& shape) {
      const double novelty = enters(shape) ? novelty_of(shape) : -1;
      if (novelty <= most) return;
      most = novelty;
      rarest = shape;
    };
    for (int i = 0; i < kRivalBlends; ++i) {
      CaseShape shape = spot_.shape;
      generator_.blend_dimensions(random_, draw_donor(), share, shape);
      generator_.limit_work(random_, shape);
      push_into_each(price_of_entry_, shape);
      keep_if_rarer(shape);
    }
    const Corners& corners = seen_.reached();
    const int64_t most_climbs = std::min(kMostClimbs, std::ssize(corners));
    for (int64_t climbs = random_.between(0, most_climbs); climbs > 0 && rarest; --climbs) {
      CaseShape shape = *rarest;
      const Corner& corner = *random_.element(corners);
      if (!is_in(corner, shape) && push_into(corner, random_, shape)) keep_if_rarer(shape);
    }
    return rarest;
  }

  // Options are not steered toward rare combinations. Random draws give them often enough, and each
  // one adds a run to the case.
  std::optional<CaseShape> with_other_choices(double share) {
    CaseShape shape = spot_.shape;
    generator_.blend_options(random_, with_fresh_choices(), share, shape);
    return enters(shape) ? std::optional(shape) : std::nullopt;
  }

  // Blends donors into the shape until the path has accepted `enough` of them. Returns the sum of
  // the shares that it accepted.
  double blend_in(Blend blend, double share, double enough) {
    double taken = 0;
    for (int asked = 0; asked < kMostBlends && taken < enough; ++asked) {
      const std::optional<CaseShape> shape = (this->*blend)(share);
      if (!shape) continue;
      if (moves_to(*shape)) {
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
  const OperatorGenerator& generator_ = generator_of(spot_.shape.op());
  const Corners price_of_entry_ = seen_.constant();
  // A bare case has little besides its corners, and most bugs need no more than that. It is cheap,
  // and it has few features through which a common bug could hide a rare one.
  const std::optional<CaseShape> bare_ =
      random_.chance(kShareOfBare) ? std::optional(generator_.smallest(spot_.shape)) : std::nullopt;
  Corners met_;  // novelty_of() reuses this list.
  std::optional<Plan> reached_;
};

}  // namespace

std::optional<Plan> resample(Random& random, const Ask& ask, const Contract& contract, Spot spot,
                             const Combinations& seen) {
  return Resampler(random, ask, contract, std::move(spot), seen).run();
}

}  // namespace quantcheck
