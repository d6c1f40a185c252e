// Tests a quick form of the detection benchmark, and the search's other promises.
#include "benchmarks/detection.h"

#include <algorithm>
#include <atomic>

#include "cmake/tests/testing.h"
#include "corpus/store.h"
#include "oracle/parallel.h"
#include "properties/measure/probe.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

KernelInfo kernel_named(const std::string& name) { return Catalog().select({name}).front(); }

TEST_CASE("every planted bug is found, shrunk, and given the right cause or none") {
  std::vector<KernelInfo> kernels = Catalog().select({"planted/*"});
  std::erase_if(kernels, std::not_fn(has_one_planted_fault));
  REQUIRE(kernels.size() >= 60);
  std::vector<Detection> detections(kernels.size());
  // One search in seven misses the rarest bug, so a few bugs may have a second seed.
  std::atomic<int> second_seeds = 0;
  parallel_for(kernels.size(), 2, [&](size_t, size_t i) {
    detections[i] = detect(kernels[i], {.cases = 10'000, .stops_at_first = true});
    if (detections[i].cases_until_found || ++second_seeds > 2) return;
    detections[i] = detect(kernels[i], {.seed = 2, .cases = 10'000, .stops_at_first = true});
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
    named += !detections[i].cause.empty() || detections[i].has_sums ? 1 : 0;
  }
  std::ranges::sort(cases);
  std::ranges::sort(values);
  CHECK(cases[cases.size() / 2] < 200);
  CHECK(values[values.size() / 2] <= 20);
  CHECK(10 * named >= 8 * mismatches);
}

TEST_CASE("the bugs that need the worker's guards are found on ten seeds") {
  const std::vector<KernelInfo> kernels = Catalog().select(
      {"planted/uninitialized-memory/*", "planted/use-after-free/*", "planted/shared-state/*",
       "planted/memory/writes-to-freed-*", "planted/memory/flips-*"});
  std::vector<KernelInfo> all = Catalog().matching("planted/clobber/*");
  all.insert(all.end(), kernels.begin(), kernels.end());
  constexpr size_t kSeeds = 10;
  std::vector<Detection> detections(kSeeds * all.size());
  parallel_for(detections.size(), 2, [&](size_t, size_t i) {
    detections[i] =
        detect(all[i / kSeeds], {.seed = 1 + i % kSeeds, .cases = 10'000, .stops_at_first = true});
  });
  // Few cases get a thorough check, so about one search in a hundred needs over 1,000 cases.
  const auto is_late = [](const Detection& one) { return one.cases_until_found > 1000; };
  CHECK(std::ranges::count_if(detections, is_late) <= 2);
  for (size_t i = 0; i < detections.size(); ++i) {
    const KernelInfo& kernel = all[i / kSeeds];
    INFO(kernel.name, " on seed ", 1 + i % kSeeds);
    CHECK(detections[i].cases_until_found);
    if (detections[i].is_mismatch) CHECK(detections[i].cause == planted_class(kernel));
  }
}

TEST_CASE("outputs at a clamp, which a cut bias explains too, do not accuse the requantizer") {
  const KernelInfo kernel = kernel_named("planted/bias/formats-s64-cut-to-int32");
  for (uint64_t seed = 2; seed <= 10; ++seed) {
    const Detection detection =
        detect(kernel, {.seed = seed, .cases = 10'000, .stops_at_first = true});
    CHECK(detection.cases_until_found);
    CHECK_MESSAGE(detection.wrong_causes == 0, "seed ", seed, ": ", detection.cause);
  }
}

TEST_CASE("no control fails, and even the narrowest gets its full count") {
  for (const KernelReport& kernel :
       search(Catalog().select({"planted/control/*"}), {.cases = 2000, .jobs = 2}).kernels) {
    CHECK_MESSAGE(kernel.status() == Status::passed, kernel.name);
    CHECK(kernel.cases == 2000);
    CHECK(kernel.clamped_share() < 0.4);
  }
}

TEST_CASE("three bugs in one kernel each get a finding, the same at any number of jobs") {
  const KernelInfo kernel = kernel_named("planted/three-faults/0");
  const auto [one, files] = search_afresh({kernel}, {.cases = 3000});
  const auto [three, others] = search_afresh({kernel}, {.cases = 3000, .jobs = 3});
  const auto count = [&files = files](Op op) {
    return std::ranges::count(files, op, [](const SavedCase& saved) { return saved.file.test.op; });
  };
  CHECK(count(Op::conv) == 1);
  CHECK(count(Op::fully_connected) == 1);
  // This bug needs a pad that is no multiple of the stride. No learnt term can say that, so
  // failures with different pads stay separate findings.
  CHECK(count(Op::conv_transpose) >= 1);
  // Their number varies from 4 to 11 with the seed, so the bound is on the mean of four seeds.
  int64_t transposed = count(Op::conv_transpose);
  for (const uint64_t seed : {2, 3, 4}) {
    for (const SavedCase& saved :
         search_afresh({kernel}, {.seed = seed, .cases = 3000, .jobs = 2}).second)
      transposed += saved.file.test.op == Op::conv_transpose ? 1 : 0;
  }
  CHECK(transposed <= 4 * 8);
  CHECK(one.kernels.front().outputs == three.kernels.front().outputs);
  const auto text = [](const SavedCase& saved) { return format_case(saved.file); };
  CHECK(std::ranges::equal(files, others, {}, text, text));
}

TEST_CASE("eight bugs in three builds each get an entry of their own") {
  const Entries entries = count_entries("planted/library-1", {.cases = 3000, .jobs = 2});
  REQUIRE(entries.by_fault.size() == 8);
  for (const auto& [fault, counts] : entries.by_fault) CHECK_MESSAGE(counts.first > 0, fault);
  CHECK(entries.files <= 20);  // Builds with other vector widths can have other conditions.
}

TEST_CASE("the proposed conditions let a search skip a bug") {
  const KernelInfo kernel = kernel_named("planted/padding-value/zero-in-3d");
  // A condition can leave out a corner that its samples never reached, such as a conv with a single
  // output. The next search then reports that corner, and nothing else.
  for (const uint64_t seed : {1, 2, 3, 4, 5}) {
    INFO("seed ", seed);
    std::vector<SavedCase> first = search_afresh({kernel}, {.seed = seed, .cases = 1000}).second;
    REQUIRE(first.size() == 1);
    FindingRecord& finding = *first.front().file.finding;
    REQUIRE_FALSE(finding.condition.empty());
    finding.known = {"planted", finding.condition};
    const KnownFinding known = *known_finding_in(first.front());
    const auto [report, files] =
        search_afresh({kernel}, {.seed = seed + 1, .cases = 1000, .settings = {.known = {known}}});
    CHECK(report.kernels.front().excluded > 0);
    CHECK(report.kernels.front().excluded_share() < 0.25);
    for (const SavedCase& saved : files) {
      CHECK_FALSE(Trial::on_path(kernel, saved.file.test, "scalar").any_call_meets(known.where));
      CHECK(element_count(output_shape(saved.file.test)) == 1);
    }
  }
}

TEST_CASE("the condition of a bug in one operator names no feature of another") {
  const std::vector<KernelInfo> kernels = {
      kernel_named("planted/three-faults/null-within-overrun")};
  for (const SavedCase& saved : search_afresh(kernels, {.cases = 500}).second) {
    if (saved.file.finding->condition.empty()) continue;
    for (const Feature* feature : Condition::parse(saved.file.finding->condition).features())
      CHECK_MESSAGE(feature->applies_to(saved.file.test.op), feature->name);
  }
}

TEST_CASE("probe does not take an overflow in the requantizer for saturation") {
  for (const KernelInfo& kernel : Catalog().select({"planted/requantizer-overflow/*"})) {
    const ProbeResult result = probe(kernel, {}, 1, 1000);
    CHECK_MESSAGE(result.contract.saturation == Saturation::none, kernel.name);
  }
}

TEST_CASE("probe measures what the built-in kernels and the controls declare") {
  for (const KernelInfo& kernel :
       Catalog().select({"builtin/scalar", "builtin/scalar-half-away", "builtin/scalar-fixed*",
                         testing::kBuiltinSimd + "fc", "planted/control/any-pair",
                         "planted/control/declared-*"})) {
    if (!kernel.unavailable.empty()) continue;
    const Contract measured = probe(kernel, {}, 1, 1000).contract;
    INFO(kernel.name);
    CHECK(measured.accuracy.rounding == kernel.contract.accuracy.rounding);
    CHECK(measured.saturation == kernel.contract.saturation);
    CHECK(measured.overread == kernel.contract.overread);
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
