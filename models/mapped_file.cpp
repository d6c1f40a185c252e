#include "models/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace quantcheck {

MappedFile::MappedFile(const std::filesystem::path& path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  const int file = error ? -1 : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return;
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (start == MAP_FAILED) return;
  start_ = start;
  size_ = size;
}

MappedFile::~MappedFile() {
  if (start_ != nullptr) munmap(start_, size_);
}

}  // namespace quantcheck
