#include <quantcheck/kernel.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "cmake/tests/testing.h"
#include "generators/cases.h"
#include "generators/edits/edits.h"
#include "generators/shrink/shrinker.h"
#include "generators/values/scales.h"
#include "oracle/formats/encoding.h"
#include "oracle/formats/quantizer.h"
#include "oracle/formats/real_input.h"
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
  std::set<DType> types;
  std::set<Encoding> encodings;
  for (int i = 0; i < kCount; ++i) {
    const Case test = of_any_format(i);
    REQUIRE(find_flaw(test).value_or(Flaw{}).message == "");
    const std::string breach = find_breach(kEveryFormat, test, references_of(test)).value_or("");
    CHECK_FALSE(testing::contains(breach, "saturation"));
    outside += breach.empty() ? 0 : 1;
    quantizers.insert(test.quantizer);
    types.insert({test.input().dtype, test.weights.dtype, test.weights.scale_type});
    encodings.insert(test.weights.encoding);
  }
  CHECK(outside < kCount / 25);
  CHECK(quantizers.size() == names_of(Quantizer{}).size());
  CHECK(types.size() >= std::size(kTypes) - 2);  // Only a bias or a concat has s32 or s64.
  CHECK(encodings.size() == 1 + weight_encodings().size());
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
        const size_t at =
            (pixel * g.groups + c / g.group_outputs) * g.group_inputs + k % g.group_inputs;
        sum += (x.value(at) - x.zero_point[x.parameter_at(at)]) * x.scale[x.parameter_at(at)] *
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

TEST_CASE("dynamic inputs are often exact, and sometimes have a symmetric range") {
  const Contract contract{.formats = {.inputs = {DType::f32},
                                      .outputs = {DType::f32},
                                      .quantizers = {Quantizer::row_asymmetric}}};
  constexpr int kCount = 400;
  int exact = 0;
  int symmetric = 0;
  for (int index = 0; index < kCount; ++index) {
    Random random(3, index);
    const Case test = draw_case(random, {contract, Op::fully_connected});
    exact += real_input(test, test.input()).losses.empty() ? 1 : 0;
    const auto is_symmetric = [](const QuantizerRun& r) { return r.step > 0 && r.low == -r.high; };
    symmetric += std::ranges::any_of(quantizer_runs(test, test.input()), is_symmetric) ? 1 : 0;
  }
  CHECK(exact > kCount * 4 / 10);
  CHECK(exact < kCount * 7 / 10);
  CHECK(symmetric > kCount / 30);
}

TEST_CASE("a kernel that declares encodings gets each with its input, and shrinks within them") {
  const Contract contract{.formats = formats_of({.encodings = "q4_K q6_K mxfp4 nvfp4"})};
  int negative = 0;
  for (int index = 0; index < 60; ++index) {
    Random random(4, index);
    const Case test = draw_case(random, {contract, Op::fully_connected});
    REQUIRE(find_flaw(test).value_or(Flaw{}).message == "");
    CHECK(test.input().encoding == info_of(test.weights.encoding).input);
    negative += signs_of(test.weights) == Signs::any ? 1 : 0;
    if (index >= 8 || geometry_of(test).rows() == 0) continue;
    const auto fails = [&](const Case& t) {
      return !find_domain_breach(contract, t) && geometry_of(t).rows() > 0;
    };
    Shrinker shrinker(test, contract, fails, 1000);
    shrinker.run();
    CHECK(value_count(shrinker.best()) == 2 * info_of(test.weights.encoding).superblock);
  }
  CHECK(negative > 8);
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
    CHECK(signs_of(shrinker.best().weights) == Signs::positive);
    CHECK(shrinker.best().weights.offset.empty());
    CHECK(shrinker.best().quantizer == Quantizer::none);
    ++shrunk;
  }
  CHECK(changed > 1000);
  CHECK(shrunk > 2);
}

}  // namespace
}  // namespace quantcheck
