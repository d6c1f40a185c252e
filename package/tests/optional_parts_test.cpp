// A library that is not what its adapter expects is skipped, and never stops the configuration.
#include "package/tests/test_project.h"

namespace quantcheck::testing {
namespace {

TEST_CASE_FIXTURE(Project, "a library with the wrong header, or in the wrong folder, is skipped") {
  expect(0,
         "mkdir -p 'my gemmlowp/public' empty unbuilt && touch unbuilt/xnnpack.h "
         "unbuilt/pthreadpool.h unbuilt/cpuinfo.h");
  write_file(folder / "my gemmlowp/public/gemmlowp.h", "#error \"a \\\\ header of another age\"\n");
  const std::string configure =
      "cmake -S " + shell_quote(QUANTCHECK_SOURCE_DIR) +
      R"sh( -B build -G Ninja -DQUANTCHECK_TESTS=OFF -DQUANTCHECK_MODEL_FORMATS=OFF \
      -DQUANTCHECK_FUZZER=OFF -DQUANTCHECK_FRAMEWORKS="$PWD/empty" -DQUANTCHECK_ONEDNN="$PWD/empty" \
      -DQUANTCHECK_XNNPACK="$PWD/unbuilt" -DQUANTCHECK_GEMMLOWP="$PWD/my gemmlowp")sh";
  expect(0, configure);
  CHECK(contains(out, "SKIPPED: the adapter does not support the version in "));
  CHECK(contains(out, "header of another age"));
  // The system's XNNPACK must not take the place of the one that was asked for.
  CHECK(contains(out, "SKIPPED: there is no libXNNPACK.so in "));
  CHECK(contains(out, "SKIPPED: there is no oneapi/dnnl/dnnl.hpp in "));
  expect(1, "grep -E 'quantcheck_(gemmlowp|xnnpack)' build/build.ninja");

  // This build's program is put beside that configuration's list of plugins.
  expect(0, "cp " + kProgram + " build && cp " +
                shell_quote(QUANTCHECK_BUILD_DIR "/lib/quantcheck/quantcheck-worker") +
                " build/lib/quantcheck && build/quantcheck list");
  CHECK(contains(out, "\"a \\\\ header of another age\""));
  CHECK(contains(out, "there is no libXNNPACK.so in "));

  expect(1, configure + " -DQUANTCHECK_STRICT=ON");
  CHECK(contains(err, "header of another age"));
}

}  // namespace
}  // namespace quantcheck::testing
