// Reads and writes NumPy's archive, which is a zip of .npy files. Each function throws Error.
#pragma once

#include "models/arrays/npy.h"

namespace quantcheck {

// Each entry has an array's name, without ".npy", and the bytes of its .npy file.
using NpyFiles = std::vector<std::pair<std::string, std::string>>;

std::string format_npz(const NpyFiles& files);

std::vector<std::string> names_in_npz(const std::filesystem::path& path);
Array read_from_npz(const std::filesystem::path& path, size_t index);

}  // namespace quantcheck
