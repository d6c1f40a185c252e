// The condition learner gets samples that a known rule has labelled. No kernel runs.
#include "properties/triage/region.h"

#include "cmake/tests/testing.h"
#include "generators/random.h"
#include "oracle/conditions/condition.h"
#include "oracle/operator.h"

namespace quantcheck {
namespace {

const KernelIdentity kSampledKernel{"lib/a"};

Case layer(int64_t rows, int64_t depth, int64_t outputs) {
  Case test;
  set_geometry(
      test,
      {.op = Op::fully_connected, .batch = rows, .group_inputs = depth, .group_outputs = outputs});
  test.input().data.assign(rows * depth, 1);
  test.weights.data.assign(depth * outputs, 1);
  return test;
}

Case random_layer(Random& random) {
  const int64_t rows = random.between(1, 8);
  const int64_t depth = random.between(1, 40);
  return layer(rows, depth, random.between(1, 12));
}

template <class Use>
auto with_subject(const Case& test, const Use& use) {
  const Reference reference = reference_of(test);
  return use(Subject(kSampledKernel, test, "gemm", &reference));
}

bool meets(const std::string& condition, const Case& test) {
  return with_subject(test,
                      [&](const Subject& one) { return Condition::parse(condition).holds(one); });
}

void add_seed(Region& region, const Case& test) {
  with_subject(test, [&](const Subject& one) { region.add_seed(one); });
}

// Labels 400 random layers by the rule. A share of the layers inside it pass all the same.
Region sampled(const std::string& rule, const Case& seed_case, uint64_t seed, double lucky = 0) {
  Region region;
  add_seed(region, seed_case);
  Random random(seed);
  for (int i = 0; i < 400; ++i) {
    const Case test = random_layer(random);
    const bool fails = meets(rule, test) && !random.chance(lucky);
    with_subject(test, [&](const Subject& one) {
      fails ? region.add_failure(one) : region.add_pass(one, true);
    });
  }
  return region;
}

// Two texts can say the same, so the conditions are compared on new layers.
void check_equivalent(const std::string& learnt, const std::string& rule) {
  Random random(99);
  int differences = 0;
  for (int i = 0; i < 300; ++i) {
    const Case test = random_layer(random);
    differences += meets(learnt, test) != meets(rule, test) ? 1 : 0;
  }
  CHECK_MESSAGE(differences == 0, learnt, " was learnt for ", rule);
}

TEST_CASE("the learner finds a remainder, a bound, and both together") {
  for (const char* rule : {"depth % 8 == 3", "depth >= 17", "depth % 4 != 0 and rows >= 5"}) {
    for (const uint64_t seed : {1, 2, 3})
      check_equivalent(sampled(rule, layer(5, 19, 2), seed).condition(Region::Evidence::all), rule);
  }
}

TEST_CASE("a few lucky passes inside a bug's region add no term") {
  const Region region = sampled("depth % 4 == 3", layer(5, 19, 2), 1, 0.05);
  check_equivalent(region.condition(Region::Evidence::all), "depth % 4 == 3");
}

TEST_CASE("with no pass to rule out, the condition is true") {
  CHECK(sampled("true", layer(1, 1, 1), 1).condition(Region::Evidence::all) == "true");
}

TEST_CASE("of two bugs, the condition describes the one that has the seed") {
  const std::string both = "depth % 8 == 3 or depth % 8 == 6";
  check_equivalent(sampled(both, layer(1, 3, 1), 1).condition(Region::Evidence::all),
                   "depth % 8 == 3");
  check_equivalent(sampled(both, layer(1, 6, 1), 1).condition(Region::Evidence::all),
                   "depth % 8 == 6");
}

TEST_CASE("a further seed fits only if it lies in the same region") {
  const auto fits = [](int64_t depth) {
    Region region = sampled("depth % 8 == 3", layer(1, 3, 1), 1);
    add_seed(region, layer(2, depth, 3));
    return region.last_seed_fits(Region::Evidence::all);
  };
  CHECK(fits(27));
  CHECK_FALSE(fits(28));
}

TEST_CASE("passes that the cause predicts narrow where cases fail, but not where the cause holds") {
  Region region;
  add_seed(region, layer(1, 20, 1));
  for (int64_t depth = 1; depth <= 40; ++depth) {
    with_subject(layer(1, depth, 1), [&](const Subject& one) {
      depth >= 17 ? region.add_failure(one) : region.add_pass(one, false);
    });
  }
  CHECK_FALSE(meets(region.condition(Region::Evidence::all), layer(1, 5, 1)));
  CHECK(region.condition(Region::Evidence::against_the_cause) == "true");
}

}  // namespace
}  // namespace quantcheck
