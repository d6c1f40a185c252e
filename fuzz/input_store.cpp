#include "fuzz/input_store.h"

#include <fmt/format.h>

#include <algorithm>

#include "corpus/store.h"
#include "oracle/error.h"
#include "properties/tuning.h"

namespace quantcheck {

namespace fs = std::filesystem;

InputStore::InputStore(fs::path folder) : folder_(std::move(folder)) {
  std::error_code code;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, code)) {
    const uintmax_t size = entry.file_size(code);
    if (code || entry.path().has_extension()) continue;
    unread_.emplace_back(size, entry.path());
    bytes_ += size;
  }
  count_ = unread_.size();
  std::ranges::sort(unread_, std::greater());
}

std::string InputStore::next() try {
  const fs::path path = std::move(unread_.back().second);
  unread_.pop_back();
  return read_file(path);
} catch (const Error&) {
  return "";
}

fs::path InputStore::path_of(std::string_view bytes) const {
  return folder_ / fmt::format("{:08x}-{}", fingerprint(bytes), bytes.size());
}

double InputStore::fullness() const {
  return std::max(static_cast<double>(count_) / tuning::kMostStoredInputs,
                  static_cast<double>(bytes_) / tuning::kMostStoredBytes);
}

void InputStore::give_up(std::string_view bytes) {
  std::error_code code;
  if (fullness() < 0.5 || !fs::remove(path_of(bytes), code)) return;
  --count_;
  bytes_ -= bytes.size();
}

void InputStore::add(std::string_view bytes) {
  if (fullness() >= 1) return;
  write_file_quickly(path_of(bytes), bytes);
  ++count_;
  bytes_ += bytes.size();
}

}  // namespace quantcheck
