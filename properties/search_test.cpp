// The parts of a timed search, without the clock.
#include "cmake/testing.h"
#include "oracle/geometry.h"
#include "properties/catalog.h"
#include "properties/kernel_search.h"

namespace quantcheck {
namespace {

KernelInfo planted(const std::string& name) {
  return Catalog().select({"planted/" + name}).front();
}

Finding first_finding(const KernelInfo& kernel) {
  KernelOutcome outcome = search(kernel, {.cases = 5000, .stop_at_first = true});
  REQUIRE(outcome.findings.size() == 1);
  return std::move(outcome.findings.front());
}

Case fully_connected(int64_t size) {
  Case test;
  set_geometry(test, {Op::fully_connected, 0, size, 1, size, size});
  return test;
}

TEST_CASE("a kernel takes over another's finding only if it has the fault, and only once") {
  // The first kernel with three faults has the first of the single ones.
  const KernelInfo single = Catalog().select({"planted/*"}).front();
  const Finding theirs = first_finding(single);
  REQUIRE(theirs.diagnosis.cause);
  const KnownSet none({}, "");

  Worker faulty(planted("three-faults/0"), std::nullopt);
  Triage triage(faulty, none, nullptr);
  const Finding* own = triage.take_over(theirs, 7);
  REQUIRE(own != nullptr);
  CHECK(own->test == theirs.test);
  CHECK(own->diagnosis.cause == theirs.diagnosis.cause);
  CHECK(own->cases_until_found == 7);
  CHECK_FALSE(own->diagnosis.vanishes_with.empty());
  CHECK(triage.take_over(theirs, 8) == nullptr);

  Worker right(planted("control/plain"), std::nullopt);
  Triage control(right, none, nullptr);
  CHECK(control.take_over(theirs, 7) == nullptr);
  CHECK(control.take_findings().empty());
}

TEST_CASE("a search tries what the plugin's other kernels have posted, and nothing else") {
  const KernelInfo kernel = planted("unwritten-outputs/odd-group");
  KernelInfo sibling = kernel;
  sibling.name = "sibling";
  KernelInfo stranger = sibling;
  stranger.launch.plugin = "another.so";
  const Finding finding = first_finding(kernel);
  for (const KernelInfo& poster : {sibling, stranger, kernel}) {
    FindingBoard board;
    board.post(poster, finding);
    const SearchOptions options{.cases = 1};
    KernelSearch running(kernel, options, {.findings = &board});
    while (running.step()) {
    }
    const bool is_sibling = poster.name == sibling.name && poster.launch.plugin != "another.so";
    CHECK(running.finish().findings.size() == (is_sibling ? 1 : 0));
  }
}

TEST_CASE("only a path that is slower than the others is kept to small cases") {
  Pace pace;
  pace.record("reference", 0.01);
  CHECK(pace.can_afford("reference", fully_connected(64)));
  pace.record("jit", 0.001);
  CHECK_FALSE(pace.can_afford("reference", fully_connected(64)));
  CHECK(pace.can_afford("reference", fully_connected(4)));
  CHECK(pace.can_afford("jit", fully_connected(64)));
  CHECK(pace.can_afford("unseen", fully_connected(64)));
  for (int i = 0; i < 50; ++i) pace.record("reference", 0.001);
  CHECK(pace.can_afford("reference", fully_connected(64)));
}

TEST_CASE("a runner that stalls without closing the connection is lost") {
  Connection connection(
      {.worker = "worker", .plugin = "plugin", .runner = "cat 3>&1 >/dev/null #"});
  MessageWriter request;
  CHECK_THROWS_AS(connection.exchange(request, Duration(20)), LostConnection);
}

}  // namespace
}  // namespace quantcheck
