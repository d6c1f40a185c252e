#include <fmt/core.h>

#include "cli/commands.h"
#include "corpus/store.h"

namespace quantcheck {

int init_command(const Arguments& arguments) {
  namespace fs = std::filesystem;
  const fs::path folder = arguments.files.empty() ? "." : arguments.files.front();
  const fs::path prefix = runtime_directory().parent_path().parent_path();
  const fs::path templates = prefix / "share/quantcheck/template";
  constexpr const char* kFiles[] = {"CMakeLists.txt", "plugin.c", "my_fc.c"};
  for (const char* name : kFiles) {
    if (fs::exists(fs::symlink_status(folder / name)))
      throw Error(
          fmt::format("{}: is already there; give init a new folder", (folder / name).string()));
  }
  for (const char* name : kFiles) write_file(folder / name, read_file(templates / name));
  const std::string build = shell_quote((folder / "build").lexically_normal().string());
  print(fmt::format(
      "Wrote CMakeLists.txt, plugin.c and my_fc.c. Put your kernel in place of my_fc.c, and say "
      "in\n"
      "plugin.c what it takes. To build and test:\n\n"
      "  cmake -S {} -B {} {}\n  cmake --build {}\n  ctest --test-dir {} --output-on-failure\n",
      shell_quote(folder.string()), build, shell_quote("-DCMAKE_PREFIX_PATH=" + prefix.string()),
      build, build));
  return kPassed;
}

}  // namespace quantcheck
