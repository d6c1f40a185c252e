#include "generators/explore/explorer.h"

#include <set>

#include "cmake/tests/testing.h"
#include "generators/generator.h"
#include "generators/values/fill.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

// Like oneDNN's, this fast path takes channels first only where the two layouts are the same in
// memory.
Answer fast_or_fallback(const Case& unfilled) {
  if (unfilled.op != Op::conv) return {};
  const bool is_last = unfilled.layout == Layout::nhwc || geometry_of(unfilled).input_pixels() == 1;
  return {is_last && unfilled.groups == 1 ? "fast" : "fallback"};
}

template <class Wanted>
std::vector<Plan> plans_among(int count, Explorer& explorer, const Wanted& is_wanted) {
  Random random(1);
  REQUIRE(explorer.discover(random, fast_or_fallback));
  explorer.survey(random, fast_or_fallback, 1000);
  std::vector<Plan> wanted;
  for (int i = 0; i < count; ++i) {
    std::optional<Plan> plan = explorer.plan(random, fast_or_fallback);
    if (!plan) continue;
    explorer.remember(plan->shape, plan->path);
    if (is_wanted(*plan)) wanted.push_back(std::move(*plan));
  }
  return wanted;
}

TEST_CASE("planned cases are valid, and near 50,000 multiply-adds on average") {
  Explorer explorer({});
  std::vector<Plan> plans = plans_among(3000, explorer, [](const Plan&) { return true; });
  double work = 0;
  Random random(1);
  for (Plan& plan : plans) {
    fill(random, {}, plan.unfilled);
    REQUIRE_FALSE(find_flaw(plan.unfilled));
    work += geometry_of(plan.unfilled).multiply_adds() / static_cast<double>(plans.size());
  }
  CHECK(work > 30'000);
  CHECK(work < 70'000);
}

TEST_CASE("a corner of a path that chance seldom reaches gets many cases, and unlike ones") {
  Explorer explorer({});
  const std::vector<Plan> plans = plans_among(4000, explorer, [](const Plan& plan) {
    return plan.path == "fast" && plan.unfilled.layout == Layout::nchw;
  });
  Random random(2);
  size_t unaimed = 0;
  for (int i = 0; i < 4000; ++i) {
    const Case unfilled = draw_unfilled_case(random, draw_shape(random, Op::conv), {});
    if (fast_or_fallback(unfilled).path == "fast" && unfilled.layout == Layout::nchw) ++unaimed;
  }
  CHECK(plans.size() > 3 * unaimed);
  std::set<std::pair<Shape, Shape>> shapes;
  for (const Plan& plan : plans)
    shapes.emplace(plan.unfilled.weights.shape, output_shape(plan.unfilled));
  CHECK(shapes.size() > plans.size() * 3 / 4);
}

TEST_CASE("a kernel that takes only what lies in a corner is discovered") {
  const auto takes_wide_padding = [](const Case& unfilled) -> Answer {
    if (unfilled.op != Op::conv) return {};
    const Axis axis = geometry_of(unfilled).used_axes().back();
    return axis.pad_end > axis.kernel_span() + 15 ? Answer{"padded"} : Answer{};
  };
  Random random(1);
  CHECK(Explorer({}).discover(random, takes_wide_padding));
}

Corners corners_of_matrix(int64_t outputs, int64_t threads, int64_t batch = 2) {
  return corners_of({.geometry = {Op::fully_connected, 0, batch, 1, 3, outputs},
                     .choices = {.threads = threads}});
}

TEST_CASE("a combination of corners is novel until it has come up") {
  Combinations seen(generator_of(Op::fully_connected).corners());
  seen.add(corners_of_matrix(33, 1));
  CHECK(seen.reached() == corners_of_matrix(33, 1));
  seen.add(corners_of_matrix(3, 2));
  const double before = seen.novelty(corners_of_matrix(33, 2));
  CHECK(before > seen.novelty(corners_of_matrix(33, 1)) + seen.novelty(corners_of_matrix(3, 2)));
  seen.add(corners_of_matrix(33, 2, 0));
  CHECK(seen.novelty(corners_of_matrix(33, 2)) == before);
  seen.add(corners_of_matrix(33, 2));
  CHECK(seen.novelty(corners_of_matrix(33, 2)) < before);
}

TEST_CASE("a corner is constant once many cases have had it, and until one has not") {
  Combinations seen(generator_of(Op::fully_connected).corners());
  seen.add(corners_of_matrix(33, 2));
  CHECK(seen.constant().empty());
  for (int i = 0; i < 20; ++i) seen.add(corners_of_matrix(33, 1));
  CHECK(seen.constant() == corners_of_matrix(33, 1));
  seen.add(corners_of_matrix(3, 1));
  CHECK(seen.constant().empty());
}

TEST_CASE("few cases are empty, even on a path with few corners") {
  const Ask matrices = [](const Case& unfilled) -> Answer {
    if (unfilled.op != Op::fully_connected) return {};
    return {"gemm"};
  };
  Explorer explorer({});
  Random random(1);
  REQUIRE(explorer.discover(random, matrices));
  int empty = 0;
  for (int i = 0; i < 3000; ++i) {
    const std::optional<Plan> plan = explorer.plan(random, matrices);
    if (!plan) continue;
    explorer.remember(plan->shape, plan->path);
    empty += plan->shape.geometry.batch == 0 ? 1 : 0;
  }
  CHECK(empty > 30);
  CHECK(empty < 180);
}

TEST_CASE("the cases near a bug keep its path, and mostly its corners") {
  const auto is_near = [](const Plan& plan) {
    const Geometry& g = plan.shape.geometry;
    return plan.path == "fast" && g.rank == 1 && g.taps() == 1 && g.axes[0].stride > 1;
  };
  Explorer explorer({});
  const std::vector<Plan> unaimed = plans_among(4000, explorer, is_near);
  REQUIRE_FALSE(unaimed.empty());
  const Spot spot = spot_of(unaimed.front().unfilled, &unaimed.back().unfilled, "fast");
  Random random(2);
  size_t near = 0;
  for (int i = 0; i < 400; ++i) {
    const std::optional<Plan> plan = explorer.near(random, fast_or_fallback, spot);
    if (plan) CHECK(plan->path == "fast");
    near += plan && is_near(*plan) ? 1 : 0;
  }
  CHECK(near > unaimed.size() / 2);
}

}  // namespace
}  // namespace quantcheck
