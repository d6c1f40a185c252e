#include "generators/growth.h"

#include <map>

#include "cmake/testing.h"
#include "generators/fill.h"
#include "generators/shapes.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

int64_t largest_operand_in_bytes(const Geometry& g) {
  return std::max({g.batch * g.input_pixels() * g.input_channels(), g.output_channels() * g.depth(),
                   4 * g.rows() * g.output_channels()});
}

Answer path_by_padding(const Case& outline) {
  if (outline.op != Op::conv) return {};
  return {geometry_of(outline).axes[0].pad_begin > 0 ? "padded" : "plain"};
}

Growth growth_after_passes() {
  Growth growth;
  Random random(1);
  for (int i = 0; i < 100; ++i) growth.remember_pass(draw_recipe(random, Op::conv), "plain");
  return growth;
}

int plain_plans_in_300(const Growth& growth) {
  Random random(2);
  int count = 0;
  for (int i = 0; i < 300; ++i) {
    const std::optional<Plan> plan = growth.plan(random, path_by_padding, {});
    count += plan && plan->path == "plain" ? 1 : 0;
  }
  return count;
}

TEST_CASE("a grown layer is valid, outgrows the cache, and keeps its window and its grouping") {
  Random random(1);
  std::map<Op, int> grown_of_300;
  for (const Op op : {Op::conv, Op::conv_transpose, Op::fully_connected}) {
    for (int i = 0; i < 300; ++i) {
      const Geometry small = draw_recipe(random, op).geometry;
      const std::optional<Geometry> large = outgrow_cache(random, small);
      if (!large) continue;
      ++grown_of_300[op];
      REQUIRE(large->is_valid());
      CHECK(largest_operand_in_bytes(*large) >= 128 << 10);
      CHECK(largest_operand_in_bytes(*large) <= 8 << 20);
      CHECK((small.groups > 1 || large->groups == 1));
      for (int axis = 0; axis < small.rank; ++axis) {
        CHECK(large->axes[axis].kernel == small.axes[axis].kernel);
        CHECK(large->axes[axis].stride == small.axes[axis].stride);
      }
    }
    CHECK(grown_of_300[op] > 75);
  }
}

TEST_CASE("a grown layer with data is a valid case, whose accumulators fit int32") {
  const Growth growth = growth_after_passes();
  Random random(1);
  for (int i = 0; i < 30; ++i) {
    std::optional<Plan> plan = growth.plan(random, path_by_padding, {});
    REQUIRE(plan);
    if (!plan) continue;
    fill(random, {}, plan->outline);
    CHECK_FALSE(find_flaw(plan->outline));
  }
}

TEST_CASE("only a layer that has passed is grown, and only into one that may pass") {
  Random random(1);
  CHECK_FALSE(Growth().plan(random, path_by_padding, {}));
  CHECK_FALSE(growth_after_passes().plan(random, [](const Case&) { return Answer{}; }, {}));
  const auto is_known = [](const Case&) { return Answer{.path = "plain", .known_to_fail = true}; };
  CHECK_FALSE(growth_after_passes().plan(random, is_known, {}));
}

TEST_CASE(
    "a failure that stays large draws the grown layers to its path, and a small one does not") {
  const auto with_image_of = [](int64_t size) {
    Case test;
    set_geometry(test, {.rank = 1, .axes = {Axis{{}, size}}});
    test.input().data.assign(size, 1);
    test.weights.data.assign(1, 1);
    return test;
  };
  Growth growth = growth_after_passes();
  growth.suspect(with_image_of(100), "plain");
  CHECK_FALSE(growth.has_suspects());
  CHECK(plain_plans_in_300(growth) < 150);
  growth.suspect(with_image_of(100'000), "plain");
  CHECK(plain_plans_in_300(growth) > 240);
}

}  // namespace
}  // namespace quantcheck
