#include <fmt/ranges.h>

#include <map>
#include <ranges>

#include "cli/commands/commands.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

std::string cmake_quote(const std::string& text) {
  std::string quoted = "\"";
  for (const char c : text)
    quoted.append(std::string_view("\\\"$;").find(c) == std::string_view::npos ? "" : "\\") += c;
  return quoted + '"';
}

Files python_files(const fs::path& prefix) {
  Files files;
  for (const char* name : {"my_conv.py", "pytest.ini", "test_conv.py"})
    files[name] = read_file(prefix / "share/quantcheck/template/python" / name);
  return files;
}

Files files_for(const std::string& target, const fs::path& prefix) {
  const fs::path templates =
      prefix / "share/quantcheck/template" / (target.empty() ? "" : "cortex-m");
  Files files{{"CMakeLists.txt", read_file(templates / "CMakeLists.txt")},
              {"plugin.c", read_file(templates / "plugin.c")}};
  const Files kernels{{"", "my_fc.c"},
                      {"cortex-m55", "helium_fc.c"},
                      {"cortex-m7", "dsp_fc.c"},
                      {"cortex-m4", "dsp_fc.c"}};
  if (!kernels.contains(target))
    throw Error(fmt::format("--target: is cortex-m55, cortex-m7 or cortex-m4, not '{}'", target));
  files["my_fc.c"] = read_file(templates / kernels.at(target));
  if (target.empty()) return files;
  const auto fill_in = [](std::string& text, std::string_view blank, const std::string& value) {
    text.replace(text.find(blank), blank.size(), value);
  };
  fill_in(files["CMakeLists.txt"], "@PREFIX@", cmake_quote(prefix.string()));
  fill_in(files["toolchain.cmake"] = read_file(templates / "toolchain.cmake"), "@CPU@", target);
  return files;
}

}  // namespace

int init_command(const Arguments& arguments) {
  const fs::path folder = arguments.files.empty() ? "." : arguments.files.front();
  const fs::path prefix = runtime_directory().parent_path().parent_path();
  const Files files = arguments.python ? python_files(prefix) : files_for(arguments.target, prefix);
  for (const auto& [name, text] : files) {
    if (fs::exists(fs::symlink_status(folder / name)))
      throw Error(
          fmt::format("{}: is already there; give init a new folder", (folder / name).string()));
  }
  for (const auto& [name, text] : files) write_file(folder / name, text);
  if (arguments.python) {
    print(fmt::format(
        "Wrote {}.\nPut your kernel in place of my_conv.py, and say in test_conv.py what it takes. "
        "With quantcheck's Python package, pytest and Hypothesis installed, run:\n\n  pytest {}\n",
        fmt::join(std::views::keys(files), ", "), shell_quote(folder.string())));
    return kPassed;
  }
  const std::string build = shell_quote((folder / "build").lexically_normal().string());
  print(fmt::format(
      "Wrote {}.\nPut your kernel in place of my_fc.c, and say in plugin.c what it takes. To build "
      "and test:\n\n"
      "  cmake -S {} -B {}{}\n  cmake --build {}\n  ctest --test-dir {} --output-on-failure\n",
      fmt::join(std::views::keys(files), ", "), shell_quote(folder.string()), build,
      arguments.target.empty() ? " " + shell_quote("-DCMAKE_PREFIX_PATH=" + prefix.string()) : "",
      build, build));
  return kPassed;
}

}  // namespace quantcheck
