#include "worker/sanitizers.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <bit>
#include <cstdio>
#include <regex>
#include <sstream>

namespace quantcheck {
namespace {

std::string output_of(const std::string& command) {
  std::string text;
  FILE* pipe = popen(command.c_str(), "re");
  for (int c = 0; pipe != nullptr && (c = getc(pipe)) != EOF;) text += static_cast<char>(c);
  if (pipe != nullptr) pclose(pipe);
  return text;
}

std::string_view line_around(std::string_view text, size_t at) {
  const size_t start = text.rfind('\n', at) + 1;
  return text.substr(start, std::min<size_t>(text.find('\n', at) - start, 1000));
}

// Lists the libraries and the undefined symbols of a plugin, and of all that it links to. This asks
// the program's own loader, because under an emulator `ldd` belongs to another CPU.
std::string needs_of(const std::filesystem::path& plugin) {
  Dl_info loader{};
  if (dladdr(std::bit_cast<void*>(_r_debug.r_ldbase), &loader) == 0) return "";
  return output_of(fmt::format("LD_TRACE_LOADED_OBJECTS=1 LD_WARN=1 LD_BIND_NOW=1 {} {} 2>&1",
                               shell_quote(loader.dli_fname),
                               shell_quote(std::filesystem::absolute(plugin).string())));
}

std::optional<SanitizerReport> find_summary(std::string_view printed) {
  constexpr std::string_view kStart = "SUMMARY: ";
  const size_t at = printed.rfind(kStart);
  if (at == std::string_view::npos) return std::nullopt;
  std::istringstream words(one_line(line_around(printed.substr(at + kStart.size()), 0)));
  SanitizerReport report;
  std::getline(words, report.sanitizer, ':');
  // A kind of report may have several words, such as ThreadSanitizer's "data race". The place is
  // the first word that looks like a file's name.
  for (std::string word; report.place.empty() && words >> word;) {
    if (!report.fault.empty() && word.find_first_of("(/.:") != std::string::npos) {
      report.place = word;
    } else {
      report.fault += (report.fault.empty() ? "" : " ") + word;
    }
  }
  return report.sanitizer.ends_with("Sanitizer") ? std::optional(report) : std::nullopt;
}

// A UBSan that the worker's hooks do not reach prints this one line, and lets the kernel go on.
std::optional<SanitizerReport> find_runtime_error(std::string_view printed) {
  static const std::regex kPlace(R"(([^ /]+:\d+):\d+: runtime error: )");
  const size_t at = printed.rfind(": runtime error: ");
  if (at == std::string_view::npos) return std::nullopt;
  const std::string line = one_line(line_around(printed, at));
  std::smatch match;
  if (!std::regex_search(line, match, kPlace)) return std::nullopt;
  return SanitizerReport{"UndefinedBehaviorSanitizer", "undefined-behavior", match[1]};
}

}  // namespace

std::optional<Launch> sanitized_launch(Launch launch) {
  if (launch.worker.filename() != "quantcheck-worker") return std::nullopt;
  const std::string needs = needs_of(launch.plugin);
  static const std::regex kRuntime(R"(\s(?:lib|libclang_rt\.)(?:a|hwa|t)san[^\s]* => (/\S+))");
  std::string variant;
  if (std::smatch match; std::regex_search(needs, match, kRuntime)) {
    launch.sanitizer_runtime = match[1];
    variant = "preloaded";
    // The runtime looks up the real __cxa_throw only as it starts, and the worker is a C program.
    static const std::regex kCxxRuntime(R"(\slib(?:stdc\+\+|c\+\+abi)\.so[^\s]* => (/\S+))");
    if (std::regex_search(needs, match, kCxxRuntime))
      launch.sanitizer_runtime += ":" + match.str(1);
  }
  // UBSan is tried last, since the worker for each of the other sanitizers includes it.
  for (const std::string_view sanitizer : {"asan", "tsan", "msan", "ubsan"}) {
    if (variant.empty() &&
        needs.find(fmt::format("undefined symbol: __{}_", sanitizer)) != std::string::npos)
      variant = sanitizer;
  }
  if (variant.empty()) return std::nullopt;
  launch.worker += "-" + variant;
  if (std::filesystem::exists(launch.worker)) return launch;
  throw Error(fmt::format(
      "{}: is built with clang's {}, which needs a quantcheck that was built with clang at hand",
      launch.plugin.string(), variant));
}

std::optional<SanitizerReport> find_sanitizer_report(std::string_view printed) {
  const std::optional<SanitizerReport> summary = find_summary(printed);
  return summary ? summary : find_runtime_error(printed);
}

}  // namespace quantcheck
