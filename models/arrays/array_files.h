// Finds the arrays that a user has saved.
#pragma once

#include <functional>

#include "models/arrays/npy.h"

namespace quantcheck {

struct StoredArray {
  std::string name;             // A single .npy file has no name.
  std::string place;            // This tells the user where the array lies.
  std::function<Array()> read;  // It throws Error.
};

// Lists the one array of an .npy file, or the arrays of an .npz file, or each .npy file under a
// folder. In a folder, an array's name is its path without the extension. Throws Error.
std::vector<StoredArray> arrays_in(const std::filesystem::path& path);

}  // namespace quantcheck
