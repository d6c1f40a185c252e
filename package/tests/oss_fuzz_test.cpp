// What OSS-Fuzz keeps of a build must run without the build's packages. A small project with
// quantcheck's layout stands in for quantcheck, which would take minutes to build again.
#include "package/tests/test_project.h"

namespace quantcheck::testing {
namespace {

constexpr const char* kLists = R"(cmake_minimum_required(VERSION 3.25)
project(app C)
include(${MODULE})
add_executable(fuzzer main.c)
add_executable(quantcheck-worker main.c)
add_library(plugin MODULE main.c)
foreach(target fuzzer quantcheck-worker plugin)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(fuzzer PRIVATE ${PACKAGES}/libouter.so)
target_link_libraries(plugin PRIVATE ${PACKAGES}/libkernels.so)
target_compile_definitions(fuzzer PRIVATE CALLEE=outer)
target_compile_definitions(plugin PRIVATE CALLEE=kernels main=run)
set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY libexec)
set_target_properties(quantcheck-worker plugin PROPERTIES PREFIX ""
  RUNTIME_OUTPUT_DIRECTORY lib/quantcheck LIBRARY_OUTPUT_DIRECTORY lib/quantcheck)
target_compile_options(quantcheck-worker PRIVATE -fsanitize=address)
quantcheck_oss_fuzz_target(/framework.so$ fuzzer quantcheck-worker plugin)
)";

constexpr const char* kMain = R"(#include <dlfcn.h>
#ifdef __SANITIZE_ADDRESS__
#error the worker must not get the sanitizer that the build asks for
#endif
#ifdef CALLEE
int CALLEE(void);
int main(void) { return CALLEE(); }
#else
int main(int argc, char** argv) {
  void* plugin = dlopen(argv[1], RTLD_NOW);
  return plugin ? ((int (*)(void))dlsym(plugin, "run"))() : 1;
}
#endif
)";

TEST_CASE_FIXTURE(Project, "a fuzzer and a plugin find their libraries, and those find theirs") {
  expect(0, "mkdir app packages kept");
  write_file(folder / "app/CMakeLists.txt", kLists);
  write_file(folder / "app/main.c", kMain);
  const auto package = [&](const std::string& name, const std::string& body, const char* links) {
    expect(0, "echo 'int inner(void); int " + name + "(void) { return " + body +
                  "; }' | cc -x c - -shared -fPIC -Lpackages " + links + " -Wl,-soname,lib" + name +
                  ".so -o packages/lib" + name + ".so");
  };
  package("inner", "40", "");
  package("outer", "inner() + 1", "-linner");
  package("kernels", "inner() + 2", "-linner");
  expect(0, "cmake -S app -B build -G Ninja \"-DPACKAGES=$PWD/packages\" -DMODULE=" +
                shell_quote(QUANTCHECK_SOURCE_DIR "/cmake/oss_fuzz.cmake"));
  expect(0, "ninja -C build oss-fuzz && ninja -C build oss-fuzz");
  expect(0, "cp -r build/libexec/* build/lib kept && rm -r build packages");
  expect(41, "kept/fuzzer");
  expect(42, "kept/lib/quantcheck/quantcheck-worker kept/lib/quantcheck/plugin.so");
  CHECK_FALSE(std::filesystem::exists(folder / "kept/lib/dependencies/libc.so.6"));
}

}  // namespace
}  // namespace quantcheck::testing
