// Reads and writes NumPy's .npy files.
#pragma once

#include <filesystem>

#include "models/arrays/array.h"

namespace quantcheck {

// Takes either byte order and either order of axes. Throws Error.
Array parse_npy(std::string_view bytes);
// The Error names the file.
Array read_npy(const std::filesystem::path& path);

// Returns what comes before the elements. `type` is NumPy's text for it, such as "<f4".
std::string npy_header(std::string_view type, const Shape& shape);
std::string format_npy(const Array& array);

}  // namespace quantcheck
