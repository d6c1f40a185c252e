// The quick form of the rediscovery benchmark: one kernel that every x86-64 CPU can run.
#include "benchmarks/rediscovery.h"

#include <set>

#include "cmake/testing.h"
#include "worker/catalog.h"
#include "properties/search/search.h"
#include "properties/triage/triage.h"

namespace quantcheck {
namespace {

TEST_CASE("a search from an empty corpus finds XNNPACK's faults again, and no other") {
  const KernelInfo kernel = Catalog().select({"xnnpack/sse2"}).front();
  if (!kernel.unavailable.empty()) testing::skip(kernel.name + ": " + kernel.unavailable);
  const std::vector<KnownFinding> known =
      read_known_findings(QUANTCHECK_SOURCE_DIR "/corpus/cases/xnnpack").findings;
  if (kernel.version != "2022-02-16") testing::skip("another version of XNNPACK");
  std::set<const KnownFinding*> found;
  Worker worker(kernel, std::nullopt);
  for (const Finding& finding : search(kernel, {.cases = 10'000}).findings) {
    const Attribution attribution = attribute(finding, worker, known);
    CHECK_MESSAGE(attribution.fault != nullptr, finding.condition);
    found.insert(attribution.fault);
  }
  CHECK(found.size() == known.size());
  Worker right(Catalog().select({"builtin/scalar"}).front(), std::nullopt);
  for (const KnownFinding& fault : known) {
    CHECK(shows_here(fault, worker));
    CHECK_FALSE(shows_here(fault, right));
  }
}

TEST_CASE("the diagnosis of a real fault names the cause that its case records") {
  const std::set<std::string> names{"dwconv-minus-128-pair", "1x1-compensation-in-float",
                                    "zero-point-overflow"};
  const KnownSet none({}, "");
  size_t diagnosed = 0;
  for (const KnownFinding& fault :
       read_known_findings(QUANTCHECK_SOURCE_DIR "/corpus/cases").findings) {
    if (!names.contains(fault.file.stem().string())) continue;
    Worker worker(Catalog().select({fault.kernel}).front(), std::nullopt);
    if (!shows_here(fault, worker)) testing::skip(fault.file.string() + " does not fail here");
    Triage triage(worker, none, nullptr);
    const Finding* finding = triage.adopt(fault.test);
    REQUIRE(finding != nullptr);
    CHECK_MESSAGE(finding->diagnosis.cause == from_name<Cause>(fault.cause), fault.file.string());
    CHECK(finding->diagnosis.cause);
    ++diagnosed;
  }
  CHECK(diagnosed == names.size());
}

TEST_CASE("an overrun counts for the fault whose case overruns the same buffer") {
  const KernelInfo kernel = Catalog().select({"planted/memory/reads-past-the-bias"}).front();
  const Finding finding = search(kernel, {.cases = 5000, .stop_at_first = true}).findings.at(0);
  const auto fault = [&](const Case& test) {
    return KnownFinding{"known.json", test,           "", kernel.name, {}, Condition::parse("true"),
                        true,         "out_of_bounds"};
  };
  Case without_bias = finding.test;
  without_bias.bias.reset();
  const std::vector known{fault(without_bias), fault(finding.test)};
  Worker worker(kernel, std::nullopt);
  CHECK(attribute(finding, worker, known).fault == &known.back());
}

TEST_CASE("a finding counts only for the one fault that it fits") {
  const KernelInfo kernel = Catalog().select({"builtin/scalar"}).front();
  const auto layer = [](int64_t batch, int64_t outputs) {
    Case test;
    set_geometry(test, {Op::fully_connected, 0, batch, 1, 1, outputs});
    test.input().data.resize(batch);
    test.weights.data.resize(outputs);
    return test;
  };
  const auto fault = [&](const Case& test, const char* where) {
    return KnownFinding{"known.json", test,       "",    kernel.name, {}, Condition::parse(where),
                        true,         "mismatch", "bias"};
  };
  const std::vector known{fault(layer(2, 1), "batch > 1"), fault(layer(1, 2), "group_outputs > 1"),
                          fault(layer(5, 1), "batch == 5")};
  Worker worker(kernel, std::nullopt);
  const auto fault_of = [&](const Case& test) {
    return attribute({.test = test, .condition = "true"}, worker, known).fault;
  };
  CHECK(fault_of(layer(3, 1)) == &known.front());
  CHECK(fault_of(layer(3, 3)) == nullptr);
  CHECK(fault_of(layer(1, 1)) == nullptr);
  // This fault's own case lies within the first one's condition.
  CHECK(fault_of(layer(5, 1)) == &known.back());

  CHECK(attribute({.test = layer(3, 3), .condition = "batch == 2"}, worker, known).fault ==
        &known.front());

  const Case inside = layer(3, 1);
  for (const Finding& unlike :
       {Finding{inside, {Kind::crash}}, Finding{.test = inside, .diagnosis = {Cause::clamp}},
        Finding{.test = inside, .reproducible = false}}) {
    const Attribution attribution = attribute(unlike, worker, known);
    CHECK(attribution.met.size() == 1);
    CHECK(attribution.fault == nullptr);
  }
}

}  // namespace
}  // namespace quantcheck
