#include "fuzz/frontier.h"

#include "cmake/tests/testing.h"
#include "fuzz/hints.h"

namespace quantcheck {
namespace {

Case small_conv(int64_t batch) {
  Case test;
  set_geometry(test, {.rank = 1, .batch = batch, .group_inputs = 21, .axes = {Axis{{}, 6, 2}}});
  test.input().data.resize(element_count(test.input().shape));
  test.weights.data.resize(element_count(test.weights.shape));
  return test;
}

// The kernel makes two comparisons, with no edge between them.
Trace trace_of(bool meets_first, bool meets_second) {
  const auto comparison = [](uint32_t site, bool is_met) {
    return is_met ? wire_comparison{5, 5, site, 8, 1, WIRE_EQUAL}
                  : wire_comparison{1, 5, site, 8, 1, WIRE_LESS};
  };
  return {true, {{0, 1}}, {comparison(1, meets_first), comparison(2, meets_second)}};
}

TEST_CASE("the frontier favours a case that meets two rare comparisons at once") {
  Frontier frontier;
  frontier.add(small_conv(1), {});
  CHECK(frontier.empty());
  for (int i = 0; i < 50; ++i) frontier.add(small_conv(1), trace_of(false, false));
  frontier.add(small_conv(2), trace_of(true, false));
  Random random(1);
  CHECK(frontier.pick(random)->misses.at(0).site == 2);
  for (int i = 0; i < 50; ++i) frontier.add(small_conv(1), trace_of(i == 0, i == 1));
  frontier.add(small_conv(4), trace_of(true, true));
  int picks = 0;
  for (int i = 0; i < 100; ++i) picks += frontier.pick(random)->test == small_conv(4) ? 1 : 0;
  CHECK(picks > 90);
}

TEST_CASE("a comparison with a product or a remainder leads to a shape that meets it") {
  const auto share_that_meet = [](int64_t seen, int64_t wanted, const auto& number_of) {
    Random random(1);
    int met = 0;
    for (int i = 0; i < 100; ++i) {
      Case test = small_conv(3);
      REQUIRE(number_of(geometry_of(test)) == seen);
      resize_toward(random, {seen, wanted, 1, 8, 1, WIRE_LESS}, test);
      met += number_of(geometry_of(test)) == wanted ? 1 : 0;
    }
    return met;
  };
  CHECK(share_that_meet(15, 35, [](const Geometry& g) { return g.rows(); }) > 25);
  CHECK(share_that_meet(2, 0, [](const Geometry& g) { return g.depth() % 8; }) > 5);
}

}  // namespace
}  // namespace quantcheck
