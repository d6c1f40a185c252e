// These tests check the guards on a kernel's own heap blocks.
#include "cmake/tests/testing.h"
#include "properties/harness/harness.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

Case copy_of_one_value() {
  Case test;
  test.op = Op::concat;
  test.axis = 0;
  test.inputs.emplace_back();
  test.input().shape = {1};
  test.input().data = {7};
  return test;
}

std::vector<KernelInfo> kernels(const std::string& glob) {
  return Catalog({QUANTCHECK_HEAP_PLUGIN}).select({glob});
}

TEST_CASE("a write past a block of the kernel's own heap is an overrun, however it was allocated") {
  for (const KernelInfo& kernel : kernels("overruns/*")) {
    INFO(kernel.name);
    Worker worker(kernel, std::nullopt);
    const Failure failure = check(worker, copy_of_one_value()).failure.value_or(Failure{});
    CHECK(failure.kind == Kind::out_of_bounds);
    CHECK(failure.detail == "run() writes byte 1 past the end of its own heap block (100 bytes)");
  }
}

std::string failure_on(const std::string& name) {
  Worker worker(kernels(name).front(), std::nullopt);
  return check(worker, copy_of_one_value()).failure.value_or(Failure{}).detail;
}

TEST_CASE("a read just past or before a block is an overrun, and so is a write before it") {
  CHECK(failure_on("out-of-bounds/reads-past")
            .ends_with(" byte 1 past the end of its own heap block (96 bytes)"));
  CHECK(failure_on("out-of-bounds/reads-past-large")
            .ends_with(" byte 1 past the end of its own heap block (1048576 bytes)"));
  CHECK(failure_on("out-of-bounds/reads-before")
            .ends_with(" byte 1 before the start of its own heap block (96 bytes)"));
  CHECK(failure_on("out-of-bounds/writes-before") ==
        "run() writes byte 1 before the start of its own heap block (100 bytes)");
  CHECK(failure_on("out-of-bounds/frees-twice").find("freed twice") != std::string::npos);
}

TEST_CASE("declared slack may be read, and no more, and may not be written") {
  CHECK(failure_on("slack/reads-past").empty());
  CHECK(failure_on("slack/reads-before").empty());
  CHECK(failure_on("slack/reads-far-past").find("byte 65 past the end") != std::string::npos);
  CHECK(failure_on("slack/writes-past").starts_with("run() writes byte 1 past the end"));
}

TEST_CASE("a kernel that leaks its guards gets a new process") {
  Worker worker(kernels("leaks/blocks").front(), std::nullopt);
  for (int i = 0; i < 10; ++i) CHECK_FALSE(check(worker, copy_of_one_value()).failure);
  CHECK(worker.process_number() == 1);
}

TEST_CASE("a hang that follows an overrun of the heap is that overrun") {
  Worker worker(kernels("hangs/after-an-overrun").front(), Duration(500));
  CHECK(check(worker, copy_of_one_value()).failure.value_or(Failure{}).site == "after heap block");
}

TEST_CASE("no case shares a process with one that is known to overrun the heap") {
  const KernelInfo kernel = kernels("right/uses-all").front();
  for (const std::string site : {"after heap block", "after output"}) {
    const FindingRecord record{.kernel = kernel.name,
                               .kind = "out_of_bounds",
                               .known = Known{.where = "true"},
                               .site = site};
    const Settings settings{.known = {known_finding_in({.file = {.finding = record}}).value()}};
    Harness harness(kernel, settings);
    const Trial trial = Trial::of(harness.worker(), copy_of_one_value()).value();
    const int64_t before = harness.worker().process_number();
    REQUIRE(harness.run(trial).verdict.ran());
    CHECK((harness.worker().process_number() != before) == (site == "after heap block"));
  }
}

TEST_CASE("a run from a large block into the guard of a tensor is not put down to that tensor") {
  Worker worker(kernels("large/far").front(), std::nullopt);
  CHECK(check(worker, copy_of_one_value()).failure.value_or(Failure{}).site == "after heap block");
}

TEST_CASE("a kernel that keeps within its blocks is not blamed, in one case or in the next") {
  for (const KernelInfo& kernel : kernels("right/*")) {
    Worker worker(kernel, std::nullopt);
    for (int i = 0; i < 3; ++i) {
      const Verdict verdict = check(worker, copy_of_one_value());
      INFO(kernel.name, ": ", verdict.failure.value_or(Failure{}).detail);
      CHECK(verdict.passed());
    }
  }
}

}  // namespace
}  // namespace quantcheck
