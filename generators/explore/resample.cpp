#include "generators/explore/resample.h"

#include <algorithm>

#include "generators/operators/layer/shapes.h"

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
    spot_.shape.is_extreme = true;
  }

  std::optional<Plan> run() {
    // A narrow path takes next to nothing from a donor, so there small steps have to do.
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

  // A fresh recipe for the same operator and rank, pushed into corners: most faults need several at
  // once.
  CaseShape draw_donor() {
    CaseShape donor = spot_.shape;
    donor.choices = draw_choices(random_, contract_.formats);
    // A case with threads runs on one thread as well, so it loses nothing.
    if (random_.chance(0.25)) donor.choices.threads = draw_threads(random_);
    redraw_dimensions(random_, donor, random_.chance(0.2));
    Geometry& g = donor.geometry;
    if (is_bare_) blend_geometry(random_, {.op = g.op, .rank = g.rank}, 0.75, g);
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
    Case unfilled = draw_unfilled_case(random_, shape, contract_);
    if (ask_(unfilled).path != spot_.path) return false;
    spot_.shape = shape;
    reached_ = {shape, std::move(unfilled), spot_.path};
    return true;
  }

  // Less for a large case, or the corners of size would all come at once.
  double novelty_of(const CaseShape& shape) const {
    return seen_.novelty(corners_of(shape)) / (kLargeWork + shape.geometry.multiply_adds());
  }

  // Of a few blends, the one whose corners have come up together the least. It is then pushed into
  // further corners wherever that makes it rarer still.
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
      blend_dimensions(random_, draw_donor(), share, shape);
      push_into_each(price_of_entry_, shape);
      keep_if_rarer(shape);
    }
    for (int64_t climbs = random_.between(0, kMostClimbs); climbs > 0 && rarest; --climbs) {
      CaseShape shape = *rarest;
      const Corner& corner = random_.element(all_corners());
      if (!is_in(corner, shape) && push_into(corner, random_, shape)) keep_if_rarer(shape);
    }
    return rarest;
  }

  // Options are not steered: they are common enough by chance, and each adds a run to the case.
  std::optional<CaseShape> with_other_choices(double share) {
    CaseShape shape = spot_.shape;
    blend_choices(random_, draw_donor(), share, shape);
    return enters(shape) ? std::optional(shape) : std::nullopt;
  }

  // Returns the sum of the shares that the path took.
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
