// Test cases for skip() itself. testing.cmake runs them in groups, and checks each exit status.
#include "cmake/tests/testing.h"

namespace quantcheck::testing {
namespace {

TEST_CASE("skips") { skip("on purpose"); }
TEST_CASE("passes") { CHECK(contains("abc", "b")); }
TEST_CASE("fails") { CHECK(contains("abc", "d")); }
TEST_CASE("fails-then-skips") {
  CHECK(contains("abc", "d"));
  skip("on purpose");
}

}  // namespace
}  // namespace quantcheck::testing
