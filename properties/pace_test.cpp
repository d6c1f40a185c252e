// What a timed search leaves out, given how long things took.
#include "properties/pace.h"

#include "cmake/testing.h"
#include "properties/growth_budget.h"
#include "properties/path_census.h"
#include "properties/triage_time.h"

namespace quantcheck {
namespace {

int full_checks_in_300(const Pace& pace, Pace::Load load) {
  int count = 0;
  for (int64_t attempt = 0; attempt < 300; ++attempt)
    count += pace.can_afford_full_check(load, attempt) ? 1 : 0;
  return count;
}

TEST_CASE("every case gets all its runs, unless those take much longer than drawing it") {
  const Pace::Load alone{.work = 100};
  const Pace::Load threaded{.work = 100, .has_threads = true};
  Pace pace;
  CHECK(full_checks_in_300(pace, threaded) == 300);
  pace.record_full_check(alone, 1, 1);
  pace.record_full_check(threaded, 1, 5);
  CHECK(full_checks_in_300(pace, alone) == 300);
  CHECK(full_checks_in_300(pace, threaded) == 60);
}

TEST_CASE("grown layers wait for ordinary ones, and keep to a share that a large fault raises") {
  GrowthBudget budget;
  for (int i = 0; i < 299; ++i) budget.record_ordinary("jit", 100, 0.01);
  CHECK(budget.share_of_cases(true) == 0);
  for (int i = 0; i < 101; ++i) budget.record_ordinary("jit", 100, 0.01);
  CHECK(budget.share_of_cases(false) > 0);
  budget.record_grown("jit", 1e8, 1.5);
  CHECK(budget.share_of_cases(false) == 0);
  CHECK(budget.share_of_cases(true) > 0);
  budget.record_other(3);
  CHECK(budget.share_of_cases(true) == 0);
}

TEST_CASE("a slow or untimed path gets few grown layers, and none that could near the timeout") {
  GrowthBudget budget;
  budget.record_ordinary("reference", 1e6, 0.02);
  budget.record_ordinary("jit", 100, 0.02);
  budget.record_grown("jit", 1e8, 0.01);
  CHECK(budget.chance_on("jit", 1e8) == 1);
  for (const char* path : {"reference", "unseen"}) {
    CHECK(budget.chance_on(path, 1e7) == doctest::Approx(0.1));
    CHECK(budget.chance_on(path, 1e8) == 0);
  }
}

TEST_CASE("a path has had its time only once all findings have had theirs") {
  TriageTime time;
  time.spend("dear", 29);
  time.spend("cheap", 1);
  CHECK(time.haste_on("dear", 100) == Haste::only_if_apart);
  CHECK(time.haste_on("cheap", 100) == Haste::brief);
  CHECK(time.haste_on("new", 100) == Haste::brief);
  CHECK(time.haste_on("dear", 200) == Haste::none);
  for (int i = 0; i < 70; ++i) time.count_case("dear", i < 10);
  CHECK(time.haste_on("dear", 100) == Haste::only_if_few);
  for (int i = 0; i < 20; ++i) time.count_case("dear", false);
  CHECK(time.haste_on("dear", 100) == Haste::only_if_apart);
}

TEST_CASE("only a path that is slower than the others is kept to mostly small cases") {
  constexpr Pace::Load kSmall{10};
  constexpr Pace::Load kLarge{1e6};
  Pace pace;
  const auto large_cases_of_80 = [&](const std::string& path) {
    int count = 0;
    for (int attempt = 0; attempt < 80; ++attempt)
      count += pace.can_afford(path, kLarge, attempt) ? 1 : 0;
    return count;
  };
  for (int i = 0; i < 5; ++i) pace.record("reference", kSmall, 0.01);
  pace.record("reference", kLarge, 0.05);
  CHECK(large_cases_of_80("reference") == 80);
  for (int i = 0; i < 20; ++i) pace.record("jit", kSmall, 0.001);
  for (int i = 0; i < 5; ++i) pace.record("large layers alone", kLarge, 0.1);
  CHECK(large_cases_of_80("reference") == 10);
  CHECK(pace.can_afford("reference", kSmall, 1));
  for (const char* path : {"jit", "unseen", "large layers alone"})
    CHECK(large_cases_of_80(path) == 80);
  for (int i = 0; i < 200; ++i) pace.record("reference", kSmall, 0.001);
  CHECK(large_cases_of_80("reference") == 80);
}

TEST_CASE("many threads for many groups are rationed only on a path that wakes them for each") {
  constexpr Pace::Load kUsual{10, true, 3};
  constexpr Pace::Load kMany{10, true, 10'000};
  Pace pace;
  const auto cases_of_1000 = [&](const std::string& path, Pace::Load load) {
    int count = 0;
    for (int attempt = 0; attempt < 1000; ++attempt)
      count += pace.can_afford(path, load, attempt) ? 1 : 0;
    return count;
  };
  for (int i = 0; i < 1000; ++i) pace.record("once", kUsual, 0.002);
  CHECK(cases_of_1000("once", kMany) < 100);
  for (int i = 0; i < 3; ++i) pace.record("once", kMany, 0.002);
  pace.record("for each", kMany, 0.2);
  CHECK(cases_of_1000("once", kMany) == 1000);
  CHECK(cases_of_1000("for each", kUsual) == 1000);
  CHECK(cases_of_1000("for each", kMany) > 0);
  CHECK(cases_of_1000("for each", kMany) < 50);
}

TEST_CASE("threads are rationed only while they are slow and have had most of the time") {
  constexpr Pace::Load kPlain{10};
  constexpr Pace::Load kThreaded{10, true};
  Pace pace;
  for (int i = 0; i < 100; ++i) pace.record("", kThreaded, 0.002);
  CHECK(pace.can_afford("", kThreaded, 1));
  for (int i = 0; i < 10; ++i) pace.record("", kPlain, 0.001);
  CHECK(pace.can_afford("", kThreaded, 1));
  for (int i = 0; i < 10; ++i) pace.record("", kThreaded, 0.1);
  CHECK_FALSE(pace.can_afford("", kThreaded, 1));
  CHECK(pace.can_afford("", kThreaded, 8));
  CHECK(pace.can_afford("", kPlain, 1));
  for (int i = 0; i < 600; ++i) pace.record("", kPlain, 0.001);
  CHECK(pace.can_afford("", kThreaded, 1));
}

TEST_CASE("a path loses most of its large cases only if it is their size that makes it slow") {
  const Pace::Load small{.work = 100};
  const Pace::Load large{.work = 1e6};
  Pace pace;
  for (int i = 0; i < 10; ++i) {
    pace.record("fast", small, 1);
    pace.record("fast", small, 1);
    pace.record("fast", large, 1);
    pace.record("slow", small, 1);
    pace.record("slow", large, 10);
    pace.record("slow to prepare", small, 5);
    pace.record("slow to prepare", large, 6);
  }
  CHECK(pace.can_afford("fast", large, 1));
  CHECK(pace.can_afford("slow to prepare", large, 1));
  CHECK(pace.can_afford("slow", small, 1));
  CHECK_FALSE(pace.can_afford("slow", large, 1));
  CHECK(pace.can_afford("slow", large, 8));
}

TEST_CASE("paths that differ only in the name of an instruction set count as one code") {
  PathCensus census;
  const auto weigh = [&](const std::string& name, const std::set<std::string>& paths) {
    KernelInfo kernel;
    kernel.name = name;
    return census.weigh(kernel, paths);
  };
  weigh("a", {"direct:sse41"});
  weigh("b", {"direct:avx2"});
  weigh("c", {"direct:avx2_vnni"});
  const PathWeights weights = weigh("d", {"direct:avx512_core", "gemm:avx512_core"});
  CHECK(weights.at("direct:avx512_core") == 0.5);
  CHECK(weights.at("gemm:avx512_core") == 1);
}

}  // namespace
}  // namespace quantcheck
