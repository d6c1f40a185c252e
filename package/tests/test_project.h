// A fixture that makes a user's project, for the tests of the package.
#pragma once

#include "cli/tests/test_shell.h"
#include "corpus/store.h"

namespace quantcheck::testing {

class Project : public Shell {
 public:
  // Installs and then moves the installation, which must still work.
  void install() {
    expect(0, "cmake --install " + shell_quote(QUANTCHECK_BUILD_DIR) +
                  " --prefix first && mv first 'the prefix'");
  }

  void replace(const std::string& file, const std::string& old, const std::string& fresh) const {
    std::string source = text(file);
    REQUIRE_MESSAGE(contains(source, old), file, " lacks ", old);
    write_file(folder / file, source.replace(source.find(old), old.size(), fresh));
  }

  // Plants a bug in the kernel, finds it, and checks that the saved case passes once the bug is
  // fixed.
  void break_and_fix() {
    const std::string test =
        "cmake --build app/build --parallel 2 && ctest --test-dir app/build --output-on-failure";
    expect(0, test);
    CHECK(contains(out, "properties/my/fc"));
    replace("app/my_fc.c", "k < depth;", "k < (depth > 8 ? depth / 8 * 8 : depth);");
    expect(8, test);
    CHECK(contains(out, "cause     dropped-tail"));
    expect(8, test + " -L corpus");
    replace("app/my_fc.c", "k < (depth > 8 ? depth / 8 * 8 : depth);", "k < depth;");
    expect(0, test + " -L corpus --no-tests=error");
    CHECK_FALSE(contains(out, "Skipped"));
  }

  const std::string installed = "'the prefix/bin/quantcheck'";
};

}  // namespace quantcheck::testing
