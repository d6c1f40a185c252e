#include "worker/stack.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "worker/connection.h"
#include "worker/symbols.h"

namespace quantcheck {
namespace {

using Frame = Stack::Frame;

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool is_runtime(const Frame& frame) {
  constexpr std::string_view kRuntimes[] = {"libc.so",     "libpthread.so", "libstdc++.so",
                                            "libc++",      "libgcc_s.so",   "libasan.so",
                                            "libubsan.so", "linux-vdso"};
  return std::ranges::any_of(
      kRuntimes, [&](std::string_view name) { return base_name(frame.binary).starts_with(name); });
}

std::vector<SourcePlace> sources_of(const Frame& frame) {
  std::error_code code;
  const bool is_here =
      std::filesystem::file_size(frame.binary, code) == static_cast<uintmax_t>(frame.size);
  return is_here ? look_up_source(frame.binary, frame.offset) : std::vector<SourcePlace>(1);
}

std::string place_text(const Frame& frame, const SourcePlace& source) {
  if (source.line > 0)
    return fmt::format("{} at {}:{}", source.function.empty() ? "?" : source.function, source.file,
                       source.line);
  const std::string address =
      fmt::format("{}+{:#x}", one_line(base_name(frame.binary)), frame.offset);
  return source.function.empty() ? address : fmt::format("{} at {}", source.function, address);
}

}  // namespace

void Stack::add(const wire_frame& frame) {
  // The worker is also called by the kernel: it has malloc(), and a sanitizer's runtime.
  if (frame.is_workers != 0) is_whole_ |= !std::ranges::all_of(frames_, is_runtime);
  if (frame.is_workers != 0 && !is_whole_) frames_.clear();
  if (frame.is_workers != 0 || is_whole_) return;
  frames_.push_back(
      {{frame.file, strnlen(frame.file, sizeof frame.file)}, frame.offset, frame.file_size});
}

std::string Stack::place() const {
  const auto frame = std::ranges::find_if_not(frames_, is_runtime);
  if (frame == frames_.end()) return "";
  if (frame->binary.empty()) return "generated code";
  const std::vector<SourcePlace> sources = sources_of(*frame);
  // An intrinsic is inlined from the compiler's own headers.
  const auto own = std::find_if(sources.begin(), sources.end() - 1, [](const SourcePlace& source) {
    return !source.file.starts_with("/usr/") || source.file.find("/include/") == std::string::npos;
  });
  return place_text(*frame, {own->function, base_name(own->file), own->line});
}

std::vector<std::string> Stack::lines() const {
  std::vector<std::string> lines;
  for (const Frame& frame : frames_) {
    if (frame.binary.empty()) {
      lines.emplace_back("generated (JIT) code, which has no symbols; or a jump to nowhere");
      continue;
    }
    for (const SourcePlace& source : sources_of(frame)) lines.push_back(place_text(frame, source));
  }
  return lines;
}

std::string with_source_names(const std::string& line) {
  const size_t open = line.find("(/");
  const size_t plus = line.find("+0x", open);
  if (plus == std::string::npos) return line;
  Frame frame{line.substr(open + 1, plus - open - 1), std::strtoull(&line[plus + 1], nullptr, 16)};
  std::error_code code;
  frame.size = static_cast<int64_t>(std::filesystem::file_size(frame.binary, code));
  if (code) return line;
  std::string names;
  for (const SourcePlace& source : sources_of(frame))
    names += (names.empty() ? "in " : ", inlined in ") + place_text(frame, source);
  return line.substr(0, open) + names;
}

}  // namespace quantcheck
