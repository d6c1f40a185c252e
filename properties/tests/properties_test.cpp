// This tests the properties of one kernel, which QUANTCHECK_KERNEL names. One search serves them
// all. QUANTCHECK_CASES and QUANTCHECK_SEED change its budget and its cases. QUANTCHECK_PLUGIN and
// QUANTCHECK_CORPUS let a test of this program give it a faulty kernel.
#include <cstdlib>
#include <iostream>

#include "cmake/tests/testing.h"
#include "properties/search/search.h"
#include "reports/report.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

const KernelInfo& kernel() {
  static const KernelInfo chosen = [] {
    std::vector<std::filesystem::path> plugins;
    if (const char* plugin = std::getenv("QUANTCHECK_PLUGIN")) plugins.emplace_back(plugin);
    return Catalog(plugins).select({setting("QUANTCHECK_KERNEL", "builtin/scalar")}).front();
  }();
  return chosen;
}

// The further operators get cases in addition to those of the layers.
int64_t cases() {
  const bool has_further = std::ranges::any_of(kernel().contract.operators, is_further_operator);
  return std::stoll(setting("QUANTCHECK_CASES", has_further ? "500" : "200"));
}

const KernelReport& outcome() {
  static const KernelReport searched = [] {
    if (!kernel().unavailable.empty()) testing::skip(kernel().name + ": " + kernel().unavailable);
    const std::filesystem::path corpus =
        setting("QUANTCHECK_CORPUS", QUANTCHECK_SOURCE_DIR "/corpus/cases");
    const Report run = search({kernel()}, {.seed = std::stoull(setting("QUANTCHECK_SEED", "1")),
                                           .cases = cases(),
                                           .jobs = 2,
                                           .settings = {.known = read_corpus(corpus).known,
                                                        .replay_line = {"build/quantcheck"}},
                                           .folders = {corpus}});
    for (const std::string& error : run.errors) FAIL_CHECK(error);
    std::cout << outcome_text(run.kernels.front(), {});
    return run.kernels.front();
  }();
  return searched;
}

int64_t covered(const std::string& trait) { return outcome().covered.at(trait); }

int64_t layers() { return covered("fc") + covered("conv") + covered("transposed"); }

// Whether the kernel must have been given a case that tries the property. The switch has no
// default, so a new property does not compile until it is listed here.
bool applies(Property property) {
  using enum Property;
  switch (property) {
    case exact_rounding:
      return kernel().contract.formats.is_static_8_bit() &&
             kernel().contract.accuracy.rounding != Rounding::unspecified &&
             covered("s32-output") + covered("f32-output") < layers();
    case same_when_reused:
      return layers() > 0 || kernel().has_prepare;
    case same_in_both_layouts:
      // Among many further operators, too few cases have both layouts to be sure of one.
      return layers() > 0 && covered("nchw") > 10 &&
             covered("nchw") + covered("fc") + covered("concat") < outcome().cases;
    case right_when_threads_overlap:  // Not every kernel starts threads.
    case same_as_baseline:
      return false;
    case right_beside_other_operators:
      return kernel().has_prepare && !kernel().contract.has_one_operator_at_a_time;
    case keeps_registers:
    case close_to_oracle:
    case same_at_any_thread_count:
    case same_at_any_address:
    case every_output_written:
    case inputs_unchanged:
    case stays_in_bounds:
    case completes:
      break;
  }
  return true;
}

TEST_CASE("runs its full count of cases") { CHECK(outcome().cases == cases()); }

TEST_CASE("breaks no property") {
  for (const Finding& finding : outcome().findings) FAIL_CHECK(finding_text(finding, {}));
  CHECK(outcome().status() == Status::passed);
}

TEST_CASE("is tried for every property that applies to it") {
  for (size_t i = 0; i < kPropertyCount; ++i) {
    const auto property = static_cast<Property>(i);
    INFO(std::string(name_of(property)));
    if (applies(property)) CHECK(outcome().exercised(property) > 0);
  }
}

}  // namespace
}  // namespace quantcheck
