#include "worker/stack.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "oracle/names.h"
#include "worker/connection.h"
#include "worker/symbols.h"

namespace quantcheck {
namespace {

using Frame = Stack::Frame;

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool is_in_one_of(const Frame& frame, std::initializer_list<std::string_view> libraries) {
  return std::ranges::any_of(
      libraries, [&](std::string_view name) { return base_name(frame.binary).starts_with(name); });
}

bool is_in_sanitizer(const Frame& frame) {
  return is_in_one_of(frame,
                      {"libasan.so", "libhwasan.so", "libtsan.so", "libubsan.so", "libclang_rt."});
}

bool is_runtime(const Frame& frame) {
  return is_in_sanitizer(frame) || is_in_one_of(frame, {"libc.so", "libpthread.so", "libstdc++.so",
                                                        "libc++", "libgcc_s.so", "linux-vdso"});
}

std::vector<SourcePlace> sources_of(const Frame& frame) {
  std::error_code code;
  const bool is_here =
      std::filesystem::file_size(frame.binary, code) == static_cast<uintmax_t>(frame.size);
  return is_here ? look_up_source(frame.binary, frame.offset) : std::vector<SourcePlace>(1);
}

// A line of assembly may be a macro, so the text also gives the offset that a disassembly shows.
std::string place_text(const Frame& frame, const SourcePlace& source) {
  const std::string suffix = lower_case(std::filesystem::path(source.file).extension().string());
  const bool has_offset =
      source.has_symbol && (source.line == 0 || suffix == ".s" || suffix == ".asm");
  const std::string function =
      has_offset ? fmt::format("{}+{:#x}", source.function, source.offset) : source.function;
  if (source.line > 0)
    return fmt::format("{} at {}:{}", function.empty() ? "?" : function, source.file, source.line);
  const std::string address =
      fmt::format("{}+{:#x}", one_line(base_name(frame.binary)), frame.offset);
  return function.empty() ? address : fmt::format("{} at {}", function, address);
}

// An intrinsic or a container is inlined from the compiler's own headers.
bool is_in_system_header(const SourcePlace& source) {
  return source.file.starts_with("/usr/") && source.file.find("/include/") != std::string::npos;
}

// A report's stack starts with the sanitizer's own frames. UBSan's frames may lie inside the
// plugin, which can link its runtime statically.
std::span<const Frame> past_sanitizer(std::span<const Frame> frames) {
  const auto is_named = [](std::string_view start) {
    return [=](const Frame& frame) { return sources_of(frame).back().function.starts_with(start); };
  };
  auto first = std::ranges::find_if_not(frames, is_in_sanitizer);
  if (first != frames.end() && is_named("__sanitizer::")(*first)) {
    const auto handler = std::find_if(first, frames.end(), is_named("__ubsan_handle_"));
    if (handler != frames.end()) first = handler + 1;
  }
  return {first, frames.end()};
}

}  // namespace

void Stack::add(const wire_frame& frame) {
  // A frame of the worker ends the stack only after a frame of the kernel, since the kernel also
  // calls into the worker: for malloc(), and for a sanitizer's runtime.
  if (frame.is_workers != 0) is_whole_ |= !std::ranges::all_of(frames_, is_runtime);
  if (frame.is_workers != 0 && !is_whole_) frames_.clear();
  if (frame.is_workers != 0 || is_whole_) return;
  frames_.push_back(
      {{frame.file, strnlen(frame.file, sizeof frame.file)}, frame.offset, frame.file_size});
}

std::string Stack::place() const {
  const std::span<const Frame> frames = past_sanitizer(frames_);
  const auto frame = std::ranges::find_if_not(frames, is_runtime);
  if (frame == frames.end()) return "";
  if (frame->binary.empty()) return "generated code";
  std::vector<SourcePlace> sources = sources_of(*frame);
  SourcePlace& own = *std::find_if_not(sources.begin(), sources.end() - 1, is_in_system_header);
  own.file = base_name(own.file);
  return place_text(*frame, own);
}

std::vector<std::string> Stack::own_lines() const {
  std::vector<std::string> lines;
  for (const Frame& frame : frames_) {
    if (frame.binary.empty() || is_runtime(frame)) continue;
    for (const SourcePlace& source : sources_of(frame)) {
      if (!is_in_system_header(source)) lines.push_back(place_text(frame, source));
    }
  }
  return lines;
}

std::vector<std::string> Stack::lines() const {
  std::vector<std::string> lines;
  for (const Frame& frame : past_sanitizer(frames_)) {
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
