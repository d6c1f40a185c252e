#include "worker/fibers.h"

#include <algorithm>

#include "cmake/tests/testing.h"
#include "oracle/operators/geometry.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

TEST_CASE("a task goes on only after `between`, and many yields share one") {
  constexpr size_t kTasks = 100;
  int rounds = 0;
  int yields = 0;
  std::vector<int> endings(kTasks);
  const auto task = [&](size_t i) {
    for (size_t left = i % 7; left > 0; --left, ++yields) {
      const int before = rounds;
      yield_fiber();
      CHECK(rounds == before + 1);
    }
    ++endings[i];
  };
  CHECK(run_as_fibers(kTasks, task, [&] { ++rounds; }).size() == kTasks);
  CHECK(std::ranges::count(endings, 1) == kTasks);
  CHECK(10 * rounds < yields);
  CHECK_FALSE(is_in_fiber());
}

TEST_CASE("after an exception the tasks under way end, and no other starts") {
  int started = 0;
  int ended = 0;
  const auto task = [&](size_t i) {
    ++started;
    if (i == 3) throw Error("the fourth");
    yield_fiber();
    ++ended;
  };
  CHECK_THROWS_WITH(run_as_fibers(100, task, [] {}), "the fourth");
  CHECK(started == 4);
  CHECK(ended == 3);
}

TEST_CASE("questions asked together get the answers that they get alone, even past a death") {
  const KernelInfo kernel =
      Catalog({QUANTCHECK_TEST_PLUGIN}).select({"test/select-aborts"}).front();
  std::vector<Case> unfilled_cases(40);
  for (int64_t i = 0; Case & unfilled : unfilled_cases) {
    ++i;
    const bool is_fc = i % 3 != 0;
    set_geometry(unfilled, {.op = is_fc ? Op::fully_connected : Op::conv,
                            .rank = is_fc ? 0 : 1,
                            .group_outputs = 42 - i});
    unfilled.weights.dtype = DType::s8;
  }
  Worker together(kernel, std::nullopt);
  std::vector<std::optional<std::string>> paths(unfilled_cases.size());
  together.select_together(unfilled_cases.size(),
                           [&](size_t i) { paths[i] = together.select(unfilled_cases[i]); });
  Worker alone(kernel, std::nullopt);
  for (size_t i = 0; i < unfilled_cases.size(); ++i)
    CHECK(paths[i] == alone.select(unfilled_cases[i]));
  CHECK(std::ranges::count(paths, "") == 1);
  CHECK(std::ranges::count(paths, std::optional<std::string>()) == 13);
  CHECK(together.take_deaths_outside_runs().size() == 1);
}

}  // namespace
}  // namespace quantcheck
