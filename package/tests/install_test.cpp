#include "package/tests/test_project.h"

namespace quantcheck::testing {
namespace {

TEST_CASE_FIXTURE(Project,
                  "a new user goes from init to a regression test, with a moved installation") {
  install();
  expect(0, R"sh(cd 'the prefix/share/doc/quantcheck' && for page in *.md docs/*.md; do
    for link in $(grep -o '](\([^)#:]*\)[)#]' $page | tr -d ']()#'); do ls -dL "${page%${page##*/}}$link" || exit; done
  done)sh");
  CHECK(contains(out, "kernel.h"));
  expect(0, installed + " init app");
  expect(2, installed + " init app");
  CHECK(contains(err, "is already there"));
  write_file(folder / "app/direct.cpp", R"(#include <quantcheck/quantcheck.h>
    int main() { return quantcheck::Generator("op == conv and batch > 0").draw(1).reference().empty(); })");
  write_file(folder / "app/CMakeLists.txt", text("app/CMakeLists.txt") + R"(enable_language(CXX)
    add_executable(direct direct.cpp)
    target_link_libraries(direct PRIVATE quantcheck::oracle)
    add_test(direct direct)
  )");
  replace("app/CMakeLists.txt", "(my_plugin)",
          "(my_plugin KERNELS my/* CORPUS \"cases [1]\" OPTIONS --timeout 1m)");
  expect(0, "cmake -S app -B app/build -DCMAKE_PREFIX_PATH=\"$PWD/the prefix\"");
  break_and_fix();

  if (std::filesystem::exists(QUANTCHECK_BUILD_DIR "/libexec/quantcheck-fuzzer"))
    expect(0, installed + " fuzz --workdir w --cases 100 --kernel builtin/scalar");
  expect(8,
         "rm app/build/libmy_plugin.so && ctest --test-dir app/build -L properties "
         "--output-on-failure");
  CHECK(contains(out, "no such plugin file"));
}

TEST_CASE_FIXTURE(Project, "the commands that init prints work from the build folder too") {
  expect(0, kProgram + " init 'my app' | grep '^  c' > steps && sh -e steps");
  CHECK(contains(out, "100% tests passed"));
}

TEST_CASE_FIXTURE(Project, "the .deb holds a working program, and nothing tied to this machine") {
  need("dpkg-shlibdeps");
  need("file");
  expect(0, "cpack --config " + shell_quote(QUANTCHECK_BUILD_DIR "/CPackConfig.cmake") +
                " -B \"$PWD/deb\" && dpkg-deb -x deb/*.deb root");
  expect(0, "root/usr/bin/quantcheck check --kernel builtin/scalar --cases 100");
  expect(0, "dpkg-deb -f deb/*.deb Depends");
  CHECK(contains(out, "libfmt"));
  expect(1, "grep -rlF " + shell_quote(QUANTCHECK_SOURCE_DIR "/.frameworks") + " root");
}

}  // namespace
}  // namespace quantcheck::testing
