#include "generators/explore/growth.h"

#include <map>
#include <set>

#include "cmake/tests/testing.h"
#include "generators/operators/layer/parts.h"
#include "generators/operators/layer/shapes.h"
#include "generators/values/fill.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

int64_t largest_operand_in_bytes(const Geometry& g) {
  return std::max({g.batch * g.input_pixels() * g.input_channels(), g.output_channels() * g.depth(),
                   4 * g.rows() * g.output_channels()});
}

Answer path_by_padding(const Case& unfilled) {
  if (unfilled.op != Op::conv) return {};
  return {geometry_of(unfilled).axes[0].pad_begin > 0 ? "padded" : "plain"};
}

Explorer explorer_of_convs() {
  Explorer explorer({});
  Random random(1);
  REQUIRE(explorer.discover(random, path_by_padding));
  return explorer;
}

TEST_CASE("a grown layer is valid, outgrows the cache, and keeps its window and its grouping") {
  Random random(1);
  std::map<Op, int> grown_of_300;
  for (const Op op : {Op::conv, Op::conv_transpose, Op::fully_connected}) {
    for (int i = 0; i < 300; ++i) {
      const Geometry small = draw_shape(random, op).geometry;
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

TEST_CASE("every kind of large case is valid with its data, and taken by the kernel") {
  const Explorer explorer = explorer_of_convs();
  Random random(1);
  for (const auto plan_large : {plan_past_cache, plan_past_limit, plan_long_sequence}) {
    int planned = 0;
    for (int i = 0; i < 30; ++i) {
      std::optional<Plan> plan = plan_large(random, path_by_padding, {}, explorer);
      if (!plan) continue;
      ++planned;
      CHECK(plan->path == path_by_padding(plan->unfilled).path);
      fill(random, {}, plan->unfilled);
      CHECK_FALSE(find_flaw(plan->unfilled));
    }
    CHECK(planned > 25);
    CHECK_FALSE(plan_large(random, [](const Case&) { return Answer{}; }, {}, explorer));
  }
}

TEST_CASE("each dimension of an FC, and each product of two, goes just past 2^8, 2^15 and 2^16") {
  std::set<std::pair<size_t, int>> reached;
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const std::optional<Geometry> g =
        pass_narrow_limit(random, draw_shape(random, Op::fully_connected).geometry);
    if (!g) continue;
    const std::array counts{g->batch,
                            g->group_inputs,
                            g->group_outputs,
                            g->batch * g->group_inputs,
                            g->batch * g->group_outputs,
                            g->group_inputs * g->group_outputs};
    for (size_t which = 0; which < counts.size(); ++which) {
      for (const int bits : {8, 15, 16}) {
        if (counts[which] > 1 << bits && counts[which] < 9 << (bits - 3))
          reached.emplace(which, bits);
      }
    }
  }
  CHECK(reached.size() == 18);
}

TEST_CASE("some sequences of calls are longer than a byte can count") {
  const Explorer explorer = explorer_of_convs();
  Random random(1);
  size_t longest = 0;
  for (int i = 0; i < 100; ++i) {
    if (const auto plan = plan_long_sequence(random, path_by_padding, {}, explorer))
      longest = std::max(longest, plan->unfilled.earlier_calls.size());
  }
  CHECK(longest + 1 > 256);
}

TEST_CASE("an earlier call of a long thin image costs little more than the last call") {
  Random random(1);
  CaseShape shape{{.rank = 2}};
  shape.geometry.axes[0] = {{}, 2, 1};
  shape.geometry.axes[1] = {{.stride = 770, .dilation = 32}, 18'463, 25};
  const auto count_turned = [&] {
    const Contract contract{.reuse_across_shapes = true};
    Case test = draw_unfilled_case(random, shape, contract);
    add_earlier_calls(random, contract, 200, test);
    const Geometry last = geometry_of(test);
    return std::ranges::count_if(test.earlier_calls, [&](const Call& call) {
      const Geometry earlier = geometry_of(test, call.input);
      CHECK(effort(earlier) <= 5 * effort(last));
      return earlier.axes[0].size == last.axes[1].size;
    });
  };
  CHECK(count_turned() == 0);
  shape.geometry.axes[1] = {{}, 100, 1};
  CHECK(count_turned() > 0);
}

TEST_CASE("a product of three sizes goes past 2^16 although no two of them do") {
  Random random(1);
  int reached = 0;
  for (int i = 0; i < 1000; ++i) {
    const std::optional<Geometry> g =
        pass_narrow_limit(random, draw_shape(random, Op::fully_connected).geometry);
    if (!g) continue;
    const int64_t product = g->batch * g->group_inputs * g->group_outputs;
    const int64_t least = std::min({g->batch, g->group_inputs, g->group_outputs});
    reached += product > 1 << 16 && least > 4 && product / least < 1 << 15 ? 1 : 0;
  }
  CHECK(reached > 20);
}

TEST_CASE("large drawn weights fit the contract, and still reach both ends of their range") {
  Random random(1);
  for (int i = 0; i < 24; ++i) {
    const Contract contract{.saturation = i % 4 == 0 ? Saturation::any : Saturation::adjacent,
                            .even_weights = i % 3 == 0};
    Case test;
    set_geometry(test, {Op::fully_connected, 0, 40, 1, 300 + i % 2, 301});
    test.input().dtype = random.pick({DType::u8, DType::s8});
    test.weights.dtype = random.pick({DType::u8, DType::s8});
    (i < 8 ? fill_densely : fill)(random, contract, test);
    CHECK_FALSE(find_breach(contract, test, references_of(test)));
    if (i >= 8 || contract.saturation == Saturation::any) continue;
    CHECK(std::ranges::min(test.weights.data) == lowest(test.weights.dtype));
    CHECK(std::ranges::max(test.weights.data) >= highest(test.weights.dtype) - 1);
  }
}

}  // namespace
}  // namespace quantcheck
