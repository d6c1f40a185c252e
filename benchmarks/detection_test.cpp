// The quick form of the detection benchmark, and the search's other promises.
#include "benchmarks/detection.h"

#include <algorithm>

#include "cmake/testing.h"
#include "corpus/store.h"
#include "oracle/parallel.h"
#include "worker/catalog.h"
#include "properties/probe.h"

namespace quantcheck {
namespace {

KernelInfo kernel_named(const std::string& name) { return Catalog().select({name}).front(); }

TEST_CASE("every planted fault is found, shrunk, and given the right cause or none") {
  std::vector<KernelInfo> kernels = Catalog().select({"planted/*"});
  std::erase_if(kernels, std::not_fn(has_one_planted_fault));
  REQUIRE(kernels.size() >= 60);
  std::vector<Detection> detections(kernels.size());
  parallel_for(kernels.size(), 2, [&](size_t, size_t i) {
    detections[i] = detect(kernels[i], {.cases = 10'000, .stop_at_first = true});
  });
  std::vector<int64_t> cases;
  std::vector<int64_t> values;
  int mismatches = 0;
  int named = 0;
  for (size_t i = 0; i < kernels.size(); ++i) {
    CHECK_MESSAGE(detections[i].cases_until_found, kernels[i].name);
    CHECK_MESSAGE(detections[i].wrong_causes == 0, kernels[i].name, " was put down to ",
                  detections[i].cause);
    cases.push_back(detections[i].cases_until_found.value_or(INT64_MAX));
    values.push_back(detections[i].values);
    mismatches += detections[i].is_mismatch ? 1 : 0;
    named += detections[i].cause.empty() ? 0 : 1;
  }
  std::ranges::sort(cases);
  std::ranges::sort(values);
  CHECK(cases[cases.size() / 2] < 200);
  CHECK(values[values.size() / 2] <= 20);
  CHECK(10 * named >= 7 * mismatches);
}

TEST_CASE("no control fails, and even the narrowest gets its full count") {
  for (const KernelOutcome& outcome :
       search_all(Catalog().select({"planted/control/*"}), {.cases = 2000, .jobs = 2})) {
    CHECK_MESSAGE(outcome.status() == Status::passed, outcome.kernel.name);
    CHECK(outcome.cases == 2000);
    CHECK(outcome.clamped_share() < 0.4);
  }
}

TEST_CASE(
    "three faults in one kernel become about three findings, the same at any number of jobs") {
  const KernelInfo kernel = kernel_named("planted/three-faults/0");
  const KernelOutcome one = search(kernel, {.cases = 3000});
  const KernelOutcome three = search(kernel, {.cases = 3000, .jobs = 3});
  CHECK(one.findings.size() >= 3);
  CHECK(one.findings.size() <= 6);
  CHECK(one.outputs == three.outputs);
  CHECK(std::ranges::equal(one.findings, three.findings, {}, &Finding::test, &Finding::test));
}

TEST_CASE("the proposed condition holds on the finding, and lets a search step around the fault") {
  const KernelInfo kernel = kernel_named("planted/padding-value/zero-in-3d");
  const KernelOutcome first = search(kernel, {.cases = 1000});
  REQUIRE(first.findings.size() == 1);
  const Finding& finding = first.findings.front();
  const KnownFinding known{"known.json", finding.test, "planted",
                           kernel.name,  {},           Condition::parse(finding.condition)};
  const KernelOutcome second = search(kernel, {.seed = 2, .cases = 1000, .known = {known}});
  CHECK_MESSAGE(second.status() == Status::passed, finding.condition);
  CHECK(second.excluded > 0);
  CHECK(second.excluded_share() < 0.15);
}

TEST_CASE("probe measures what the built-in kernels and the controls declare") {
  for (const KernelInfo& kernel : Catalog().select(
           {"builtin/scalar", "builtin/scalar-half-away", "builtin/scalar-fixed*",
            "builtin/avx2-fc", "planted/control/any-pair", "planted/control/declared-*"})) {
    if (!kernel.unavailable.empty()) continue;
    const Contract measured = probe(kernel, {.cases = 1000}).contract;
    INFO(kernel.name);
    CHECK(measured.rounding == kernel.contract.rounding);
    CHECK(measured.saturation == kernel.contract.saturation);
    CHECK(measured.overread_bytes == kernel.contract.overread_bytes);
    CHECK(measured.even_weights == kernel.contract.even_weights);
    CHECK(measured.narrow_weights == kernel.contract.narrow_weights);
  }
}

TEST_CASE("the manual names every cause") {
  const std::string manual = read_file(QUANTCHECK_SOURCE_DIR "/docs/search.md");
  for (const std::string_view cause : names_of(Cause{}))
    CHECK(testing::contains(manual, "`" + std::string(cause) + "`"));
}

}  // namespace
}  // namespace quantcheck
