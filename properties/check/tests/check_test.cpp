// These tests say in what two runs of one case may differ.
#include "properties/check/check.h"

#include <map>

#include "cmake/tests/testing.h"
#include "oracle/operator.h"
#include "properties/harness/harness.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

Case one_product(double input, float weight_scale, float output_scale, int64_t batch = 1) {
  Case test;
  set_geometry(test, {.rank = 1, .batch = batch});
  test.input().data.assign(batch, input);
  test.weights.data = {1};
  test.weights.scale = {weight_scale};
  test.output.scale = output_scale;
  return test;
}

// For each property that compares two runs, returns a form of the case that can fail only that one.
std::map<Property, Case> in_each_mode(double input, float weight_scale, float output_scale) {
  const Case plain = one_product(input, weight_scale, output_scale);
  Case threaded = plain;
  threaded.threads = 2;
  Case channels_first = plain;
  channels_first.layout = Layout::nchw;
  Case reused = plain;
  reused.earlier_calls.push_back({plain.input(), plain.output});
  return {{Property::same_at_any_thread_count, threaded},
          {Property::same_in_both_layouts, channels_first},
          {Property::same_when_reused, reused},
          {Property::same_at_any_address, one_product(input, weight_scale, output_scale, 2)}};
}

Worker planted(const std::string& name) {
  return {Catalog().select({"planted/" + name}).front(), std::nullopt};
}

TEST_CASE("two runs may round a value differently if it is within float32's error of a tie") {
  Worker worker = planted("control/float-order-by-mode");
  // The exact result is 2.5, to within the rounding of these scales.
  float scale = 0.1F;
  const auto differs = [&] {
    const auto cases = in_each_mode(5, scale, 2 * scale);
    return check(worker, cases.at(Property::same_at_any_thread_count)).got !=
           check(worker, one_product(5, scale, 2 * scale)).got;
  };
  for (int i = 0; i < 1000 && !differs(); ++i) scale *= 1.01F;
  REQUIRE(differs());
  for (const auto& [property, test] : in_each_mode(5, scale, 2 * scale))
    CHECK_MESSAGE(check(worker, test).state == Verdict::State::passed, name_of(property));
}

TEST_CASE("two runs must round an exact tie alike") {
  Worker worker = planted("three-faults/ties-by-mode");
  CHECK(check(worker, one_product(5, 1, 2)).state == Verdict::State::passed);
  for (const auto& [property, test] : in_each_mode(5, 1, 2)) {
    const std::optional<Failure> failure = check(worker, test).failure;
    CHECK_MESSAGE((failure && failure->property == property), name_of(property));
  }
}

TEST_CASE("a brief check compares threads with one thread") {
  Worker worker = planted("three-faults/ties-by-mode");
  const Case test = in_each_mode(5, 1, 2).at(Property::same_at_any_thread_count);
  CHECK(check(worker, test, references_of(test), {Depth::once}).state == Verdict::State::passed);
  const Failure failure =
      check(worker, test, references_of(test), {Depth::brief}).failure.value_or(Failure{});
  CHECK(failure.property == Property::same_at_any_thread_count);
  CHECK(failure.detail == "1 of 1 outputs differ from those of one thread");
}

TEST_CASE("a check costs the same whether or not its threads were seen and made to overlap") {
  const Settings settings;
  Harness harness(Catalog().select({"planted/control/own-scratch"}).front(), settings);
  Case test;
  set_geometry(test, {.op = Op::fully_connected, .batch = 8});
  test.input().data.assign(8, 1);
  test.weights.data = {1};
  test.threads = 2;
  int64_t overlap_runs = 0;
  for (int i = 0; i < 50; ++i) {
    const Result result =
        harness.run(Trial::of(harness.worker(), test).value(), How{.depth = Depth::brief});
    CHECK(result.modelled_cost ==
          modelled_seconds(test, 2));  // Its own run, and the one on one thread.
    overlap_runs += result.verdict.uncharged_runs;
  }
  CHECK(overlap_runs > 0);
}

TEST_CASE("a brief check makes a few threads overlap, and not many") {
  Worker worker = planted("control/own-scratch");
  const auto has_overlapped = [&](int64_t threads) {
    Case test;
    set_geometry(test, {.op = Op::fully_connected, .batch = 8});
    test.input().data.assign(8, 1);
    test.weights.data = {1};
    test.threads = threads;
    // On a busy machine, a thread can come too late to be held.
    for (int i = 0; i < 50; ++i) {
      if (check(worker, test, references_of(test), {Depth::brief})
              .exercised[static_cast<size_t>(Property::right_when_threads_overlap)])
        return true;
    }
    return false;
  };
  CHECK(has_overlapped(2));
  CHECK_FALSE(has_overlapped(8));
}

}  // namespace
}  // namespace quantcheck
