#include <algorithm>
#include <cmath>
#include <set>

#include "cmake/tests/testing.h"
#include "generators/cases.h"
#include "generators/edits/edits.h"
#include "generators/shrink/shrinker.h"
#include "oracle/formats/quantizer.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

const Contract kEveryFormat{.saturation = Saturation::adjacent,
                            .reuse_across_shapes = true,
                            .reuse_across_parameters = true,
                            .formats = every_format()};

Case of_any_format(uint64_t index) {
  Random random(2, index);
  return draw_case(random, {kEveryFormat});
}

TEST_CASE("cases of every format are valid, nearly all within the contract, and of every kind") {
  constexpr int kCount = 2000;
  int outside = 0;
  std::set<Quantizer> quantizers;
  std::set<std::pair<DType, DType>> types;
  for (int i = 0; i < kCount; ++i) {
    const Case test = of_any_format(i);
    REQUIRE(find_flaw(test).value_or(Flaw{}).message == "");
    const std::string breach = find_breach(kEveryFormat, test, references_of(test)).value_or("");
    CHECK_FALSE(testing::contains(breach, "saturation"));
    outside += breach.empty() ? 0 : 1;
    quantizers.insert(test.quantizer);
    if (!is_concat(test)) types.emplace(test.input().dtype, test.weights.dtype);
  }
  CHECK(outside < kCount / 25);
  CHECK(quantizers.size() == names_of(Quantizer{}).size());
  CHECK(types.size() == 36);
}

TEST_CASE("float sums equal plain loops") {
  int checked = 0;
  for (int index = 0; index < 400; ++index) {
    const Case test = of_any_format(index);
    if (!test.has_float_sums() || work_of(test) > 50'000) continue;
    const Geometry g = geometry_of(test);
    const Tensor& x = test.input();
    const Tensor& w = test.weights;
    const Reference reference = reference_of(test);
    Patches patches(g);
    double worst = 0;
    for (int64_t i = 0; i < std::ssize(reference.sums); ++i) {
      const int64_t c = i % g.output_channels();
      const auto pixels = patches.sources(i / g.output_channels());
      double sum = 0;
      for (int64_t k = 0; k < g.depth(); ++k) {
        const int64_t pixel = pixels[k / g.group_inputs];
        if (pixel == Patches::kPadding) continue;
        const size_t p = w.parameter_at(c * g.depth() + k);
        const double input =
            x.value((pixel * g.groups + c / g.group_outputs) * g.group_inputs + k % g.group_inputs);
        sum += (input - x.zero_point[0]) * x.scale[0] *
               ((w.value(c * g.depth() + k) - w.zero_point[p]) * w.scale[p] +
                (w.offset.empty() ? 0 : w.offset[p]));
      }
      worst = std::max(worst, std::abs(sum - reference.sums[i]) - 1e-6 * reference.bounds[i]);
    }
    CHECK(worst <= 0);
    ++checked;
  }
  CHECK(checked > 100);
}

TEST_CASE("most dynamic inputs lie on their quantizer's grid") {
  int dynamic = 0;
  int on_grid = 0;
  for (int index = 0; index < 600; ++index) {
    const Case test = of_any_format(index);
    if (test.quantizer == Quantizer::none) continue;
    bool is_on = true;
    for (const QuantizerRun& run : quantizer_runs(test, test.input())) {
      for (size_t i = run.begin; i < run.end && run.step > 0; ++i)
        is_on &= std::fmod(test.input().value(i), run.step) == 0;
    }
    ++dynamic;
    on_grid += is_on ? 1 : 0;
  }
  CHECK(on_grid > dynamic * 6 / 10);
  CHECK(on_grid < dynamic * 9 / 10);
}

TEST_CASE("a case of any format has valid neighbours, and shrinks to what its failure needs") {
  const auto fails = [](const Case& t) {
    return t.weights.blocks_per_row() > 2 && geometry_of(t).rows() > 0;
  };
  int shrunk = 0;
  int changed = 0;
  for (int index = 0; index < 400; ++index) {
    const Case test = of_any_format(index);
    if (is_concat(test) || work_of(test) > 3000) continue;
    for (const Edit& change : edits_of(test)) {
      const std::optional<Case> neighbour = apply_edit(change, test, kEveryFormat);
      if (neighbour) REQUIRE_FALSE(find_flaw(*neighbour));
      changed += neighbour ? 1 : 0;
    }
    if (!fails(test)) continue;
    Shrinker shrinker(test, kEveryFormat, fails, 3000);
    shrinker.run();
    CHECK(value_count(shrinker.best()) == 6);
    CHECK(shrinker.best().weights.offset.empty());
    CHECK(shrinker.best().quantizer == Quantizer::none);
    ++shrunk;
  }
  CHECK(changed > 1000);
  CHECK(shrunk > 2);
}

}  // namespace
}  // namespace quantcheck
