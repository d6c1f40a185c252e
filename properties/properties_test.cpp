// The properties of one kernel, which QUANTCHECK_KERNEL names. One search serves them all.
// QUANTCHECK_CASES and QUANTCHECK_SEED change its budget and its cases.
#include <cstdlib>
#include <iostream>

#include "cmake/testing.h"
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
  static const KernelInfo chosen =
      Catalog().select({setting("QUANTCHECK_KERNEL", "builtin/scalar")}).front();
  return chosen;
}

const KernelReport& outcome() {
  static const KernelReport searched = [] {
    if (!kernel().unavailable.empty()) testing::skip(kernel().name + ": " + kernel().unavailable);
    const std::filesystem::path corpus = QUANTCHECK_SOURCE_DIR "/corpus/cases";
    const Report run = search({kernel()}, {.seed = std::stoull(setting("QUANTCHECK_SEED", "1")),
                                           .cases = std::stoll(setting("QUANTCHECK_CASES", "200")),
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

// `applies` says whether the kernel must have been given a case that tries the property.
void check_property(Property property, bool applies = true) {
  const int64_t cases = outcome().exercised(property);
  if (applies) CHECK(cases > 0);
  if (cases == 0)
    MESSAGE("no case that this kernel takes can try ", std::string(name_of(property)));
  for (const Finding& finding : outcome().findings)
    CHECK_MESSAGE(finding.property != property, finding_text(finding, {}));
}

int64_t covered(const std::string& trait) { return outcome().covered.at(trait); }

bool has_weights() { return covered("concat") < outcome().cases; }

TEST_CASE("runs its full count of cases") {
  CHECK(outcome().cases == std::stoll(setting("QUANTCHECK_CASES", "200")));
}
TEST_CASE("is close to the oracle") { check_property(Property::close_to_oracle); }
TEST_CASE("is exact under its rounding model") {
  const bool rounds =
      kernel().contract.formats.is_static_8_bit() &&
      covered("concat") + covered("s32-output") + covered("f32-output") < outcome().cases;
  check_property(Property::exact_rounding,
                 rounds && kernel().contract.rounding != Rounding::unspecified);
}
TEST_CASE("gives the same result fresh and reused") {
  check_property(Property::same_when_reused, has_weights());
}
TEST_CASE("gives the same result in both layouts") {
  check_property(Property::same_in_both_layouts,
                 covered("nchw") > 10 &&
                     covered("nchw") + covered("fc") + covered("concat") < outcome().cases);
}
TEST_CASE("gives the same result at any thread count") {
  check_property(Property::same_at_any_thread_count);
}
TEST_CASE("is right when its threads overlap") {
  check_property(Property::right_when_threads_overlap, false);
}
TEST_CASE("gives the same result at any address") { check_property(Property::same_at_any_address); }
TEST_CASE("writes every output") { check_property(Property::every_output_written); }
TEST_CASE("leaves its inputs unchanged") { check_property(Property::inputs_unchanged); }
TEST_CASE("touches nothing outside a buffer") { check_property(Property::stays_in_bounds); }
TEST_CASE("does not crash, hang or return an error") { check_property(Property::completes); }

}  // namespace
}  // namespace quantcheck
