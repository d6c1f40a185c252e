// These functions keep case files on disk. Each throws an Error with the path and the cause.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "corpus/case_file.h"

namespace quantcheck {

std::string read_file(const std::filesystem::path& path);

// Replaces the file whole or not at all, and makes its folder.
void write_file(const std::filesystem::path& path, std::string_view text);
// Does the same without waiting for the disk, so a power cut may lose the file.
void write_file_quickly(const std::filesystem::path& path, std::string_view text);

// Returns a hash that is the same in every release.
uint32_t fingerprint(std::string_view text);
// Turns text into a part of a file name.
std::string slug(std::string_view text);

// Lists the .json and crash-* files under a folder, sorted. For a file, it lists just that file.
std::vector<std::filesystem::path> find_case_files(const std::filesystem::path& path);

// The same case and finding always get the same name.
std::string stable_name(const CaseFile& file);

// Whether the file holds just what quantcheck would write for its case, and so nothing that someone
// has added: a comment, a key, a recorded result or a `known` block.
bool is_as_written(const std::filesystem::path& path);

// Saves the file under its stable name. If another file has that name, a number is added.
std::filesystem::path save_case(const std::filesystem::path& folder, const CaseFile& file);

bool lies_in(const std::filesystem::path& file, const std::filesystem::path& folder);

// Makes the folder, and keeps other processes from changing its findings while the lock lives. On a
// file system without locks, the run goes on unlocked.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
  int descriptor_;
};

}  // namespace quantcheck
