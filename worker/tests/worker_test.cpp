#include "worker/worker.h"

#include <algorithm>

#include "cmake/tests/testing.h"
#include "oracle/operator.h"
#include "worker/catalog.h"

namespace quantcheck {
namespace {

TEST_CASE("a death in select() gives an empty path, is kept, and disturbs no later answer") {
  Worker worker(Catalog({QUANTCHECK_TEST_PLUGIN}).select({"test/select-aborts"}).front(),
                std::nullopt);
  std::vector<std::optional<std::string>> paths;
  for (int64_t i = 1; i <= 40; ++i) {
    const bool is_fc = i % 3 != 0;
    Case unfilled;
    set_geometry(unfilled, {.op = is_fc ? Op::fully_connected : Op::conv,
                            .rank = is_fc ? 0 : 1,
                            .group_outputs = 42 - i});
    unfilled.weights.dtype = DType::s8;
    paths.push_back(worker.select(unfilled));
    CHECK(paths.back().has_value() == is_fc);
  }
  CHECK(std::ranges::count(paths, "") == 1);
  CHECK(worker.take_deaths_outside_runs().size() == 1);
}

}  // namespace
}  // namespace quantcheck
