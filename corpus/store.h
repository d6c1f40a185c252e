// Case files on disk. Every function throws Error with the path and the cause.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "corpus/case_file.h"

namespace quantcheck {

std::string read_file(const std::filesystem::path& path);

// Replaces the file whole or not at all, and makes its folder.
void write_file(const std::filesystem::path& path, std::string_view text);
// The same without waiting for the disk, for what a power cut may take.
void write_file_quickly(const std::filesystem::path& path, std::string_view text);

// The same in every release.
uint32_t fingerprint(std::string_view text);
// Text as part of a file name.
std::string slug(std::string_view text);

// The .json and crash-* files of a folder and its subfolders, sorted; or the file itself.
std::vector<std::filesystem::path> find_case_files(const std::filesystem::path& path);

// The same case and finding always get the same name.
std::string stable_name(const CaseFile& file);

// Whether the file holds just what quantcheck would write for its case, and so nothing that someone
// has added: a comment, a key, a recorded result or a `known` block.
bool is_as_written(const std::filesystem::path& path);

// Under its stable name, or the next free one if a file of that name holds anything else.
std::filesystem::path save_case(const std::filesystem::path& folder, const CaseFile& file);

bool lies_in(const std::filesystem::path& file, const std::filesystem::path& folder);

// Keeps other processes from changing the folder's findings while it lives. It makes the folder.
// On a file system without locks it does nothing, which is no reason to refuse a run.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

}  // namespace quantcheck
