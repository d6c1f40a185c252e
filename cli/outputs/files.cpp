#include "cli/outputs/outputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "corpus/store.h"
#include "fuzz/workdir.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

auto reports_of(const Arguments& arguments) {
  return std::array{std::pair{arguments.json, &json_report},
                    std::pair{arguments.junit, &junit_report},
                    std::pair{arguments.html, &html_report}};
}

// A path such as /dev/stdout counts as a stream, even if it is redirected to a file.
bool is_stream(const fs::path& path) {
  std::error_code code;
  const fs::path folder = fs::weakly_canonical(fs::absolute(path, code).parent_path(), code);
  return folder == "/dev" || folder.string().starts_with("/proc/") ||
         (fs::exists(path, code) && !fs::is_regular_file(path, code));
}

bool is_read_by_this_run(const Arguments& arguments, const fs::path& path) {
  std::error_code code;
  const auto is_it = [&](const fs::path& file) { return fs::equivalent(file, path, code); };
  return std::ranges::any_of(arguments.files, is_it) || is_it(arguments.model) ||
         (path.filename() == "report.json" && Workdir::is_one(fs::absolute(path).parent_path())) ||
         (!arguments.workdir.empty() &&
          path.lexically_normal() == (arguments.workdir / "report.json").lexically_normal());
}

// If the new report cannot be written, as on a full disk, the old one is emptied so that nobody
// takes it for this run's.
void replace_report(const fs::path& path, std::string_view text) try {
  write_file(path, text);
} catch (const Error&) {
  std::error_code code;
  if (fs::is_regular_file(path, code)) fs::resize_file(path, 0, code);
  throw;
}

}  // namespace

void require_replaceable(const Arguments& arguments, const fs::path& path,
                         const std::function<bool(std::string_view)>& is_ours) {
  std::error_code code;
  if (arguments.force || is_stream(path) || !fs::exists(path, code)) return;
  const std::string contents = read_file(path);
  if (contents.empty() || is_ours(contents)) return;
  throw Error(
      fmt::format("{}: holds something that this command did not write; name another file, or give "
                  "--force to replace it",
                  path.string()));
}

void write_case(const Arguments& arguments, const fs::path& path, const CaseFile& file) {
  require_replaceable(arguments, path, [&](std::string_view) {
    return is_as_written(path) && !read_case(path).finding;
  });
  write_file(path, format_case(file));
}

void withdraw_reports(const Arguments& arguments, const Report& stand_in) {
  std::optional<Error> refusal;
  try {
    if (stand_in.command == "fuzz" && !arguments.workdir.empty() &&
        Workdir::is_one(arguments.workdir))
      Workdir(arguments.workdir, Workdir::Access::write).withdraw_report();
  } catch (const Error& error) {
    refusal = error;
  }
  for (const auto& [path, format] : reports_of(arguments)) {
    try {
      if (path.empty() || is_stream(path)) continue;
      require_replaceable(arguments, path, is_report);
      if (!is_read_by_this_run(arguments, path)) replace_report(path, format(stand_in));
    } catch (const Error& error) {
      refusal = error;
    }
  }
  if (refusal) throw Error(*refusal);
}

int finish(const Arguments& arguments, const Report& run) {
  int status = conclude(run);
  for (const auto& [path, format] : reports_of(arguments)) {
    try {
      if (!path.empty()) write_file(path, format(run));
    } catch (const Error& error) {
      print_error(error.what());
      status = kBadInput;
    }
  }
  return status;
}

}  // namespace quantcheck
