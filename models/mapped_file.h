// Maps a file into memory, so that only the pages which are read take any.
#pragma once

#include <filesystem>
#include <string_view>

namespace quantcheck {

class MappedFile {
 public:
  // The bytes are empty if the file cannot be mapped, as a pipe or a missing file cannot.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  void* start_ = nullptr;
  size_t size_ = 0;
};

}  // namespace quantcheck
