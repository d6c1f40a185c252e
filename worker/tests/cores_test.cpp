#include "worker/cores.h"

#include <sched.h>

#include <set>
#include <thread>

#include "cmake/tests/testing.h"

namespace quantcheck {
namespace {

int cores_allowed() {
  cpu_set_t cores;
  REQUIRE(sched_getaffinity(0, sizeof cores, &cores) == 0);
  return CPU_COUNT(&cores);
}

TEST_CASE("each lane has a core of its own, which a process that it starts does not inherit") {
  const int all = cores_allowed();
  if (all < 2) testing::skip("one core");
  std::set<int> cores;
  for (int lane = 0; lane < all; ++lane) {
    const OwnCore own(lane, all);
    cores.insert(StayOnCore(true).core());
    CHECK(cores_allowed() == 1);
    const auto start_a_process = [&] {
      {
        const OnAnyCore unpinned;
        CHECK(cores_allowed() == all);
      }
      CHECK(cores_allowed() == 1);
    };
    start_a_process();
    std::thread(start_a_process).join();
  }
  CHECK(std::ssize(cores) == all);
  CHECK(cores_allowed() == all);
}

TEST_CASE("lanes are free to move unless they match the cores, and stay only while they wait") {
  const int all = cores_allowed();
  if (all < 2) testing::skip("one core");
  for (const int lanes : {all - 1, all + 1}) {
    const OwnCore own(0, lanes);
    {
      const StayOnCore waiting(true);
      CHECK(cores_allowed() == 1);
    }
    CHECK(cores_allowed() == all);
  }
}

}  // namespace
}  // namespace quantcheck
