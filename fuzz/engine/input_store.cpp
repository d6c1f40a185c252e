#include "fuzz/engine/input_store.h"

#include <fmt/core.h>

#include <algorithm>

#include "corpus/store.h"
#include "oracle/error.h"

namespace quantcheck {
namespace {

namespace fs = std::filesystem;

constexpr double kMostInputs = 4096;
constexpr double kMostBytes = 32 << 20;

}  // namespace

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

std::optional<std::string> InputStore::next() {
  while (!unread_.empty()) {
    last_ = std::move(unread_.back());
    unread_.pop_back();
    try {
      return read_file(last_.second);
    } catch (const Error&) {
      continue;  // Another job on the same kernel has given it up.
    }
  }
  return std::nullopt;
}

double InputStore::fullness() const {
  return std::max(static_cast<double>(count_) / kMostInputs,
                  static_cast<double>(bytes_) / kMostBytes);
}

void InputStore::give_up_last() {
  std::error_code code;
  if (fullness() < 0.5 || !fs::remove(last_.second, code)) return;
  --count_;
  bytes_ -= last_.first;
}

void InputStore::add(std::string_view bytes) {
  if (folder_.empty() || fullness() >= 1) return;
  write_file_quickly(folder_ / fmt::format("{:08x}-{}", fingerprint(bytes), bytes.size()), bytes);
  ++count_;
  bytes_ += bytes.size();
}

}  // namespace quantcheck
