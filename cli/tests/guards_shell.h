// A fixture for the tests that run the kernels of guards_plugin.c.
#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "cli/tests/test_shell.h"
#include "corpus/store.h"
#include "reports/text.h"

namespace quantcheck::testing {

class Guards : public Shell {
 public:
  Guards() {
    write_file(folder / "fc.json", R"({"format": 1, "op": "fully_connected",
      "input": {"dtype": "u8", "shape": [2, 6], "scale": 1.0, "data": 3},
      "weights": {"dtype": "s8", "shape": [3, 6], "scale": 1.0, "data": 2},
      "output": {"dtype": "u8", "scale": 1.0}})");
  }

  // Builds the plugin as a user would. Later commands use that build.
  void build(const std::string& compiler, const std::string& file = "built.so") {
    expect(0, fmt::format("{} -O1 -g -w -shared -fPIC -pthread -fvisibility=hidden -D_GNU_SOURCE "
                          "-I {} {} -lm -ldl -o {}",
                          compiler, shell_quote(QUANTCHECK_SOURCE_DIR "/kernels/include"),
                          shell_quote(kSource), file));
    plugin = file;
  }

  std::string on(const std::string& kernel, const std::string& command) const {
    return fmt::format("{} {} --json report.json --kernel {} --plugin {}", kProgram, command,
                       shell_quote(kernel), shell_quote(plugin));
  }

  // The kernel must fail, and its saved case must fail too.
  Finding find(const std::string& name, const std::string& options = "--fail-fast") {
    expect(1, on(name, "check --cases 100 " + options));
    REQUIRE_MESSAGE(kernel().findings.size() == 1, out);
    const Finding finding = kernel().findings.front();
    const std::string shown = out;
    expect(1, finding.replay);
    out = shown;
    std::filesystem::remove_all(folder / "corpus");
    return finding;
  }

  KernelReport kernel() const { return report().kernels.at(0); }
  std::string warnings() const { return joined(kernel().warnings, "\n"); }

  // A test finds a line by the comment that ends it.
  static std::string line_of(const std::string& comment) {
    const std::string source = read_file(kSource);
    const auto end = source.begin() + static_cast<ptrdiff_t>(source.find("/* " + comment + " */"));
    return fmt::format("guards_plugin.c:{}", 1 + std::count(source.begin(), end, '\n'));
  }

  static constexpr char kSource[] = QUANTCHECK_SOURCE_DIR "/cli/tests/guards_plugin.c";
  std::string plugin = QUANTCHECK_GUARDS_PLUGIN;
};

}  // namespace quantcheck::testing
