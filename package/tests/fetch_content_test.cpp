#include "package/tests/test_project.h"

namespace quantcheck::testing {
namespace {

TEST_CASE_FIXTURE(Project, "a project gets quantcheck from a git URL") {
  need("git");
  // This copies the files as they are now, committed or not.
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
  // An unoptimized build takes half the time.
  expect(0,
         "cmake -S app -B app/build -G Ninja -DCMAKE_BUILD_TYPE=None "
         "-DQUANTCHECK_MODEL_FORMATS=OFF -DQUANTCHECK_FUZZER=OFF");
  break_and_fix();

  // That build needs none of the optional packages, and each command that does says so.
  const std::string program = "app/build/_deps/quantcheck-build/quantcheck";
  expect(1, "ldd " + program + " | grep -E 'onnx|protobuf|zip'");
  const std::string example = " " + source + "/corpus/tests/golden/example-conv-1.json";
  const std::pair<std::string, const char*> commands[] = {
      {" export --out a.tflite" + example, "libflatbuffers-dev"},
      {" export --out a.npz" + example, "libzip-dev"},
      {" audit " + source + "/models/tests/data/relu-then-clip.onnx", "libonnx-dev"},
      {" audit " + source + "/models/tests/data/converter-dynamic-valid.tflite",
       "libflatbuffers-dev"},
      {" fuzz --workdir w --cases 10 --kernel builtin/scalar", "clang"}};
  for (const auto& [command, package] : commands) {
    expect(2, program + command);
    CHECK_MESSAGE(contains(err, package), command, ": ", err);
  }
  expect(0, program + " export --out a.c" + example);
  expect(0, program + " export --out a.onnx" + example);
}

}  // namespace
}  // namespace quantcheck::testing
