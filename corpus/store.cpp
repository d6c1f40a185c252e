#include "corpus/store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <memory>

#include "oracle/error.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxFileBytes = size_t{1} << 29;

[[noreturn]] void fail(const fs::path& path, std::string_view action, std::error_code code) {
  throw Error(fmt::format("{}: cannot {}: {}", path.string(), action, code.message()));
}

std::error_code last_error() { return {errno, std::generic_category()}; }

std::error_code write_bytes(const fs::path& path, std::string_view text, bool sync) {
  FILE* file = std::fopen(path.c_str(), "wbe");
  if (file == nullptr) return last_error();
  const bool is_written = std::fwrite(text.data(), 1, text.size(), file) == text.size() &&
                          std::fflush(file) == 0 && (!sync || fsync(fileno(file)) == 0);
  const std::error_code code = is_written ? std::error_code() : last_error();
  return std::fclose(file) != 0 && is_written ? last_error() : code;
}

void replace_file(const fs::path& path, std::string_view text, bool sync) {
  std::error_code code;
  // A rename would replace /dev/stdout, a pipe or a link instead of writing through it.
  const fs::file_status status = fs::symlink_status(path, code);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    code = write_bytes(path, text, false);
    if (code) fail(path, "write", code);
    return;
  }
  code.clear();
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), code);
  const fs::path partial = path.parent_path() / fmt::format(".quantcheck-{}.partial", gettid());
  if (!code) code = write_bytes(partial, text, sync);
  if (!code) fs::rename(partial, path, code);
  if (!code) return;
  std::error_code ignored;
  fs::remove(partial, ignored);
  fail(path, "write", code);
}

void add_case_files(const fs::path& folder, std::vector<fs::path>& files) {
  std::error_code code;
  for (fs::directory_iterator entry(folder, code); !code && entry != fs::end(entry);
       entry.increment(code)) {
    std::error_code ignored;
    const fs::path& file = entry->path();
    // Hidden files are editors' locks and macOS's resource forks.
    const std::string name = lower_case(file.filename().string());
    const bool is_artifact = name.starts_with("crash-") && !file.has_extension();
    if (entry->is_directory(ignored)) {
      if (!entry->is_symlink(ignored)) add_case_files(file, files);
    } else if ((name.ends_with(".json") || is_artifact) && !name.starts_with('.')) {
      files.push_back(file);
    }
  }
  // Another run on this corpus removes its folder of records once that is empty.
  if (code && code != std::errc::no_such_file_or_directory) fail(folder, "list", code);
}

}  // namespace

// This is FNV-1a, because std::hash may change between releases.
uint32_t fingerprint(std::string_view text) {
  uint32_t hash = 2166136261U;
  for (const char letter : text) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  return hash;
}

std::string slug(std::string_view text) {
  std::string result = lower_case(text.substr(0, 80));
  std::ranges::replace_if(
      result, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, '-');
  return result.erase(0, result.find_first_not_of('-'));
}

void write_file(const fs::path& path, std::string_view text) { replace_file(path, text, true); }

void write_file_quickly(const fs::path& path, std::string_view text) {
  replace_file(path, text, false);
}

std::string read_file(const fs::path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail(path, "read", last_error());
  std::error_code unsized;
  const uintmax_t size = fs::file_size(path, unsized);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (std::feof(file.get()) == 0) {
    if ((!unsized && size > kMaxFileBytes) || bytes.size() > kMaxFileBytes) {
      throw Error(
          fmt::format("{}: larger than the limit of {} MiB", path.string(), kMaxFileBytes >> 20));
    }
    const size_t count = std::fread(block.data(), 1, block.size(), file.get());
    if (std::ferror(file.get()) != 0) fail(path, "read", last_error());
    bytes.append(block.data(), count);
  }
  return bytes;
}

std::vector<fs::path> find_case_files(const fs::path& path) {
  std::error_code code;
  if (!fs::is_directory(path, code)) return {path};
  std::vector<fs::path> files;
  add_case_files(path, files);
  std::ranges::sort(files);
  return files;
}

std::string stable_name(const CaseFile& file) {
  const FindingRecord& record = record_of(file);
  const std::string what = record.cause.empty() ? record.kind : record.cause;
  const std::string prefix = file.finding ? slug(record.kernel) + "-" + slug(what) + "-" : "";
  return fmt::format("{}{}-{:08x}.json", prefix, name_of(file.test.op),
                     fingerprint(record.kernel + format_case({file.test})));
}

bool is_as_written(const fs::path& path) try {
  const std::string text = read_file(path);
  const CaseFile file = parse_case(text, "");
  const auto has_value = [](const std::optional<Values>& recorded) { return recorded.has_value(); };
  return !record_of(file).known && std::ranges::none_of(file.recorded, has_value) &&
         format_case(file) == text;
} catch (const Error&) {
  return false;
}

fs::path save_case(const fs::path& folder, const CaseFile& file) {
  const fs::path name = stable_name(file);
  const std::string text = format_case(file);
  fs::path path = folder / name;
  std::error_code code;
  for (int number = 2; fs::exists(path, code) && read_file(path) != text; ++number)
    path = folder / fmt::format("{}-{}.json", name.stem().string(), number);
  write_file(path, text);
  return path;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  std::error_code code;
  const fs::path way = fs::relative(fs::absolute(file, code), fs::absolute(folder, code), code);
  return !file.empty() && !way.empty() && *way.begin() != "..";
}

FolderLock::FolderLock(const fs::path& folder) : folder_(folder) {
  std::error_code code;
  fs::create_directories(folder, code);
  descriptor_ = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  while (descriptor_ >= 0 && flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
  }
}

FolderLock::~FolderLock() {
  if (descriptor_ < 0) return;
  flock(descriptor_, LOCK_UN);  // A worker that is just starting may share the descriptor.
  close(descriptor_);
}

}  // namespace quantcheck
