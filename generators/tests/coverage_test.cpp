#include "generators/explore/coverage.h"

#include <set>

#include "cmake/tests/testing.h"
#include "generators/explore/explorer.h"
#include "generators/generator.h"

namespace quantcheck {
namespace {

Facts facts_of_case(const Case& unfilled) {
  return Facts::of({KernelIdentity{}, unfilled, std::nullopt, nullptr});
}

Facts facts_of_matrix(int64_t rows, int64_t depth, int64_t outputs) {
  Case test;
  set_geometry(test, {Op::fully_connected, 0, rows, 1, depth, outputs});
  return facts_of_case(test);
}

bool are_same(const Facts& a, const Facts& b) { return std::ranges::equal(a.all(), b.all()); }

TEST_CASE("facts tell small sizes, tails and relations apart, and no more") {
  CHECK_FALSE(are_same(facts_of_matrix(1, 5, 100), facts_of_matrix(1, 6, 100)));
  CHECK(are_same(facts_of_matrix(1, 43, 100), facts_of_matrix(1, 45, 100)));
  CHECK_FALSE(are_same(facts_of_matrix(1, 43, 100), facts_of_matrix(1, 48, 100)));
  // These are unrelated, equal, one apart, a multiple, and a multiple and one more.
  const std::array outputs{103, 100, 101, 300, 301};
  for (const int a : outputs) {
    for (const int b : outputs)
      CHECK(are_same(facts_of_matrix(1, 100, a), facts_of_matrix(1, 100, b)) == (a == b));
  }
  CHECK(facts_of_matrix(0, 5, 5).all().empty());
}

TEST_CASE("coverage counts exactly the pairs and triples that a set does, for every operator") {
  Random random(1);
  const Contract contract{.formats = every_format(), .operators = all_operators()};
  for (const Op op : all_operators()) {
    Coverage coverage;
    std::set<std::array<int, 2>> pairs;
    std::set<std::array<int, 3>> triples;
    for (int i = 0; i < 12; ++i) {
      const Facts facts =
          facts_of_case(draw_unfilled_case(random, draw_shape(random, op, contract), contract));
      coverage.add(op, facts);
      const std::span<const uint16_t> all = facts.all();
      REQUIRE(std::ranges::adjacent_find(all, std::greater_equal()) == all.end());
      REQUIRE((all.empty() || all.back() < count_facts(op)));
      for (size_t a = 0; a < all.size(); ++a) {
        for (size_t b = 0; b < a; ++b) {
          pairs.insert({all[a], all[b]});
          for (size_t c = 0; c < b; ++c) triples.insert({all[a], all[b], all[c]});
        }
      }
    }
    CHECK(coverage.pairs() == std::ssize(pairs));
    CHECK(coverage.triples() == std::ssize(triples));
  }
}

TEST_CASE("the share of new triples falls from all to none while one case repeats") {
  Coverage coverage;
  coverage.add(Op::fully_connected, facts_of_matrix(2, 3, 4));
  CHECK(coverage.share_of_new_triples() == 1);
  for (int i = 0; i < 20; ++i) coverage.add(Op::fully_connected, facts_of_matrix(2, 3, 4));
  CHECK(coverage.share_of_new_triples() < 1e-6);
}

TEST_CASE("bred cases cover far more triples than fresh ones, even on a narrow path") {
  const Contract contract{.operators = {Op::conv}};
  for (const bool is_narrow : {false, true}) {
    const Ask ask = [&](const Case& unfilled) -> Answer {
      const Geometry g = geometry_of(unfilled);
      const bool is_taken = g.rank == 2 && (!is_narrow || (g.taps() == 9 && g.groups == 1));
      return is_taken ? Answer{"only"} : Answer{};
    };
    const auto triples_by = [&](Aim aim) {
      Explorer explorer(contract);
      Random random(1);
      REQUIRE(explorer.discover(random, ask));
      Coverage coverage;
      for (int cases = 0; cases < 2000;) {
        const std::optional<Plan> plan = explorer.plan(random, ask, aim, 0);
        if (!plan) continue;
        explorer.remember(plan->shape, plan->path);
        coverage.add(Op::conv, facts_of_case(plan->unfilled));
        ++cases;
      }
      return static_cast<double>(coverage.triples());
    };
    CHECK(triples_by(Aim::rare) > 1.2 * triples_by(Aim::anywhere));
  }
}

}  // namespace
}  // namespace quantcheck
