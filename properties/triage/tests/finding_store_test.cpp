// The finding store gets made-up faults. No kernel runs.
#include "properties/triage/finding_store.h"

#include "cmake/tests/testing.h"
#include "corpus/store.h"
#include "corpus/title.h"
#include "oracle/operator.h"

namespace quantcheck {
namespace {

KernelInfo kernel_named(const std::string& name) {
  KernelInfo kernel;
  kernel.name = name;
  kernel.launch.plugin = library_of(name) + ".so";
  return kernel;
}

struct StoreFixture {
  // Returns a read past the input, whose condition is the depth's remainder.
  static Fault overrun(const KernelInfo& kernel, int64_t depth) {
    Case test;
    set_geometry(test, {.op = Op::fully_connected, .group_inputs = depth});
    test.input().data.assign(depth, 1);
    test.weights.data.assign(depth, 1);
    Fault fault{{{Trial::on_path(kernel, test, "gemm")}}};
    fault.reproducer.result.verdict.fail({Kind::out_of_bounds, Property::stays_in_bounds,
                                          "run() reads byte 1 past the end", "after input",
                                          "reads past the end"});
    const std::string text = "depth % 8 == " + std::to_string(depth % 8);
    fault.diagnosis.condition = {text, Condition::parse(text)};
    fault.diagnosis.scope = Condition::parse(text);
    fault.key = key_of(file_of(fault, kernel));
    return fault;
  }

  std::filesystem::path enter(FindingStore& into, const KernelInfo& kernel, int64_t depth) {
    Fault fault = overrun(kernel, depth);
    into.enter(kernel, fault, report);
    return fault.file;
  }
  std::vector<SavedCase> files() const { return read_corpus(folder).findings; }

  const testing::Scratch scratch;
  const std::filesystem::path folder = scratch / "corpus";
  const std::vector<KernelInfo> kernels{kernel_named("lib/a"), kernel_named("lib/b"),
                                        kernel_named("other/a")};
  FindingStore store{kernels, {}, {folder}};
  KernelReport report;
};

TEST_CASE_FIXTURE(StoreFixture, "related kernels share one file, with a variant for another case") {
  const std::filesystem::path first = enter(store, kernels[0], 3);
  CHECK(enter(store, kernels[1], 11) == first);
  REQUIRE(files().size() == 1);
  const CaseFile file = files().front().file;
  CHECK(record_of(file).kernels == Lines{"lib/b"});
  CHECK(file.variants.size() == 1);
  CHECK(title_of(file) == "reads past the end: FC with depth % 8 == 3");
}

TEST_CASE_FIXTURE(StoreFixture, "another scope or another library gets a file of its own") {
  enter(store, kernels[0], 3);
  enter(store, kernels[0], 5);
  enter(store, kernels[2], 3);
  CHECK(files().size() == 3);
}

TEST_CASE_FIXTURE(StoreFixture, "an entry is news once, and only to the finder's relatives") {
  enter(store, kernels[0], 3);
  std::array<size_t, 3> seen{};
  CHECK(store.news_for(kernels[0], seen[0]).empty());
  CHECK(store.news_for(kernels[1], seen[1]).size() == 1);
  CHECK(store.news_for(kernels[1], seen[1]).empty());
  CHECK(store.news_for(kernels[2], seen[2]).empty());
}

TEST_CASE_FIXTURE(StoreFixture, "two runs on one corpus save a bug once") {
  FindingStore other_run(kernels, {}, {folder});
  const std::filesystem::path first = enter(store, kernels[0], 3);
  CHECK(enter(other_run, kernels[1], 3) == first);
  REQUIRE(files().size() == 1);
  CHECK(names_kernel(files().front().file, "lib/b"));
}

TEST_CASE_FIXTURE(StoreFixture, "an edited file stays as it is, and a new case is still saved") {
  const std::filesystem::path first = enter(store, kernels[0], 3);
  const std::string edited = "// Mine.\n" + read_file(first);
  write_file(first, edited);
  FindingStore next_run(kernels, files(), {folder});
  CHECK(enter(next_run, kernels[0], 3) == first);
  CHECK(enter(next_run, kernels[1], 11) != first);
  CHECK(read_file(first) == edited);
  CHECK(files().size() == 2);
}

TEST_CASE_FIXTURE(StoreFixture, "only a reproducible finding is copied") {
  FindingStore campaign(kernels, {}, {scratch / "workdir", folder});
  Fault unrepeated_fault = overrun(kernels[0], 5);
  unrepeated_fault.reproducer.is_reproducible = false;
  campaign.enter(kernels[0], unrepeated_fault, report);
  CHECK(files().empty());
  enter(campaign, kernels[0], 3);
  CHECK(files().size() == 1);
  CHECK(read_corpus(scratch / "workdir").findings.size() == 2);
}

TEST_CASE_FIXTURE(StoreFixture, "a folder that cannot be written loses no finding") {
  write_file(folder, "a file, where the folder should be");
  const std::filesystem::path saved = enter(store, kernels[0], 3);
  CHECK(store.write_error());
  CHECK(report.warnings.size() == 1);
  CHECK(std::filesystem::remove(saved));  // The store has used the temporary folder.
}

}  // namespace
}  // namespace quantcheck
