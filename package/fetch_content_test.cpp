#include "package/test_project.h"

namespace quantcheck::testing {
namespace {

TEST_CASE_FIXTURE(Project, "a project gets quantcheck from a git URL") {
  need("git");
  // The files as they are now, committed or not.
  const std::string source = shell_quote(QUANTCHECK_SOURCE_DIR);
  if (shell("git -C " + source + " rev-parse HEAD") != 0) skip("the source is not a git checkout");
  expect(0, "git init -q -b main origin && git -C origin --work-tree=" + source +
                " add -A && "
                "git -C origin -c user.name=test -c user.email=test@localhost -c "
                "commit.gpgsign=false commit -qm copy");
  expect(0, kProgram + " init app");
  replace("app/CMakeLists.txt", "find_package(quantcheck REQUIRED)",
          "include(FetchContent)\nFetchContent_Declare(quantcheck GIT_REPOSITORY \"file://" +
              (folder / "origin").string() +
              "\" GIT_TAG main)\nFetchContent_MakeAvailable(quantcheck)");
  // Unoptimized, which builds in half the time.
  expect(0, "cmake -S app -B app/build -G Ninja -DCMAKE_BUILD_TYPE=None");
  break_and_mend();
}

}  // namespace
}  // namespace quantcheck::testing
