// Tests a quick form of the rediscovery benchmark, on one kernel that every x86-64 CPU can run.
#include "benchmarks/rediscovery.h"

#include <set>

#include "benchmarks/detection.h"
#include "cmake/tests/testing.h"
#include "properties/triage/triage.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

TEST_CASE("a search from an empty corpus finds XNNPACK's bugs again, and no other") {
  const std::vector<KernelInfo> kernels = Catalog().matching("xnnpack/sse2");
  if (kernels.empty() || kernels[0].version != "2022-02-16")
    testing::skip("it needs Debian 12's XNNPACK for x86-64");
  const KernelInfo& kernel = kernels[0];
  std::vector<KnownFinding> known =
      read_corpus(QUANTCHECK_SOURCE_DIR "/corpus/cases/xnnpack").known;
  std::erase_if(known, [&](const KnownFinding& bug) {
    return bug.record().version != kernel.version || !bug.concerns(kernel.name);
  });
  std::set<const KnownFinding*> found;
  Worker worker(kernel, std::nullopt);
  for (const SavedCase& saved : search_afresh({kernel}, {.cases = 10'000}).second) {
    const Attribution attribution = attribute(saved.file, worker, known);
    // When several threads overrun a buffer, they race to decide how the call fails. Such a failure
    // may never repeat, so it counts for no bug. It must still lie within a known bug's condition.
    if (!saved.file.finding->reproducible) {
      CHECK_MESSAGE(!attribution.met.empty(), format_case(saved.file));
      continue;
    }
    CHECK_MESSAGE(attribution.fault != nullptr, format_case(saved.file));
    found.insert(attribution.fault);
  }
  CHECK(found.size() == known.size());
  Worker right(Catalog().select({"builtin/scalar"}).front(), std::nullopt);
  for (const KnownFinding& fault : known) {
    CHECK(shows_here(fault, worker));
    CHECK_FALSE(shows_here(fault, right));
  }
}

TEST_CASE("the diagnosis of a real bug names the cause that its case records") {
  const std::set<std::string> names{"dwconv-minus-128-pair", "1x1-compensation-in-float"};
  const Settings settings;
  size_t diagnosed = 0;
  for (const KnownFinding& fault : read_corpus(QUANTCHECK_SOURCE_DIR "/corpus/cases").known) {
    if (!names.contains(fault.path.stem().string())) continue;
    Harness harness(Catalog().select({fault.record().kernel}).front(), settings);
    if (!shows_here(fault, harness.worker()))
      testing::skip(fault.path.string() + " does not fail here");
    const Result failed = harness.run(Trial::of(harness.worker(), fault.file.test).value());
    const Finding finding = finding_of(examine(harness, failed, fault.file));
    CHECK_MESSAGE(finding.cause == fault.record().cause, fault.path.string());
    CHECK_FALSE(finding.cause.empty());
    ++diagnosed;
  }
  CHECK(diagnosed == names.size());
}

TEST_CASE("a finding counts only for the one bug that it fits") {
  const KernelInfo kernel = Catalog().select({"builtin/scalar"}).front();
  const auto layer = [](int64_t batch, int64_t outputs) {
    Case test;
    set_geometry(test, {Op::fully_connected, 0, batch, 1, 1, outputs});
    test.input().data.resize(batch);
    test.weights.data.resize(outputs);
    return test;
  };
  const auto fault = [&](const Case& test, const char* where) {
    return KnownFinding{
        {"known.json", {test, {}, {{kernel.name, "mismatch", "bias", {}, {}, {}, {}, Known{}}}}},
        Condition::parse(where)};
  };
  const std::vector known{fault(layer(2, 1), "batch > 1"), fault(layer(1, 2), "group_outputs > 1"),
                          fault(layer(5, 1), "batch == 5")};
  Worker worker(kernel, std::nullopt);
  const auto fault_of = [&](const Case& test) { return attribute({test}, worker, known).fault; };
  CHECK(fault_of(layer(3, 1)) == &known.front());
  CHECK(fault_of(layer(3, 3)) == nullptr);
  CHECK(fault_of(layer(1, 1)) == nullptr);
  // This bug's own case also meets the first bug's condition.
  CHECK(fault_of(layer(5, 1)) == &known.back());

  CHECK(attribute({layer(3, 3), {}, {{.condition = "batch == 2"}}}, worker, known).fault ==
        &known.front());

  const Case inside = layer(3, 1);
  for (const FindingRecord& unlike :
       {FindingRecord{.kind = "crash"}, {.cause = "clamp"}, {.reproducible = false}}) {
    const Attribution attribution = attribute({inside, {}, unlike}, worker, known);
    CHECK(attribution.met.size() == 1);
    CHECK(attribution.fault == nullptr);
  }
}

}  // namespace
}  // namespace quantcheck
