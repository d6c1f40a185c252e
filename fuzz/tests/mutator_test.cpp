#include "fuzz/mutator.h"

#include "cmake/tests/testing.h"
#include "corpus/case_file.h"
#include "corpus/raw_case.h"
#include "generators/cases.h"
#include "generators/operators/layer/resize.h"
#include "oracle/operator.h"
#include "oracle/operators/layer/saturation.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

TEST_CASE("chains of mutations and crossovers stay valid, within the contract, and storable") {
  Contract contract{.saturation = Saturation::adjacent,
                    .reuse_across_shapes = true,
                    .reuse_across_parameters = true,
                    .even_weights = true};
  SUBCASE("static and 8-bit") {}
  SUBCASE("in every format") { contract.formats = every_format(); }
  Random random(1);
  int changed = 0;
  int tried = 0;
  for (int chain = 0; chain < 100; ++chain) {
    Case test = draw_case(random, {contract});
    const Case donor = draw_case(random, {{.formats = contract.formats}});
    for (int step = 0; step < 20 && repair(test, contract); ++step, ++tried) {
      Case next = test;
      step % 5 == 0 ? cross_over(random, donor, next) : mutate(random, contract, next);
      if (!repair(next, contract) || next == test) continue;
      ++changed;
      test = next;
      REQUIRE_FALSE(find_flaw(test));
      CHECK_FALSE(find_saturating_pair(test, contract.saturation));
      const RawCase raw = parse_raw_case(format_raw_case("a/b", test));
      CHECK(raw.kernel == "a/b");
      CHECK(format_case({raw.test}) == format_case({test}));
    }
  }
  CHECK(tried > 1500);
  CHECK(changed > tried * 6 / 10);
}

TEST_CASE("a geometry with little work and vast tensors is not made") {
  Random random(1);
  const Case test = draw_case(random, {.op = Op::fully_connected});
  Case resized = test;
  set_if_small(*find_variable(test, "output_channels"), 1 << 24, Keep::start, resized);
  CHECK(resized == test);
  // An empty batch takes no work, whatever its weights are.
  resize(
      resized,
      {.op = Op::fully_connected, .batch = 0, .group_inputs = 1 << 14, .group_outputs = 1 << 14});
  CHECK(resized == test);
}

TEST_CASE("no mutation of any operator makes more data than one edit may") {
  Random random(1);
  for (const Op op : all_operators()) {
    CAPTURE(name_of(op));
    int64_t most = 0;
    for (int chain = 0; chain < 40; ++chain) {
      Case test = draw_case(random, {.op = op});
      const Case donor = draw_case(random, {.op = op});
      for (int step = 0; step < 200 && is_fit_to_fuzz(test); ++step) {
        Case next = test;
        step % 5 == 0 ? cross_over(random, donor, next) : mutate(random, {}, next);
        most = std::max(most, value_count(next));
        if (repair(next, {})) test = std::move(next);
      }
    }
    // A case that is fit to fuzz has at most 100,000 values.
    CHECK(static_cast<double>(most) <= most_values_after_edit(100'000));
  }
}

TEST_CASE("format 1 of the fuzzer's input stays readable") {
  using namespace std::string_literals;
  const std::string one = "\1\0\0\0"s;
  const std::string zero = "\0\0\0\0"s;
  const std::string unit = "\0\0\x80\x3F"s;
  const auto tensor = [&](char type, char value) {
    return type + "\2\0\0\0"s + one + one + zero + one + unit + one + zero + one + value;
  };
  const std::string bytes = "\x89QCF\1"s + one + "k" + "\0\0"s + one + one + tensor(0, '\xFF') +
                            "\0\1"s + unit + zero + "\0\0"s + one + zero + tensor(1, '\xFE') +
                            '\0' + zero;
  const CaseFile file = parse_case(bytes, "crash-1");
  CHECK(file.finding->kernel == "k");
  CHECK(reference_of(file.test).sums == std::vector{-510.0});
  for (size_t size = 4; size < bytes.size(); ++size)
    CHECK(testing::contains(testing::error_of([&] { parse_case(bytes.substr(0, size), "f"); }),
                            "ends early"));
}

}  // namespace
}  // namespace quantcheck
