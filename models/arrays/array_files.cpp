#include "models/arrays/array_files.h"

#include "models/arrays/npz.h"
#include "models/mapped_file.h"
#include "models/reading.h"

namespace quantcheck {

std::vector<StoredArray> arrays_in(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::vector<StoredArray> arrays;
  if (MappedFile(path).bytes().starts_with("PK")) {
    for (const std::string& name : names_in_npz(path)) {
      arrays.push_back({name, fmt::format("{} in {}", safe_text(name), path.string()),
                        [=, index = arrays.size()] { return read_from_npz(path, index); }});
    }
    return arrays;
  }
  std::error_code code;
  if (!fs::is_directory(path, code)) return {{"", path.string(), [=] { return read_npy(path); }}};
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
    const fs::path& file = entry.path();
    // macOS keeps a file's attributes in a second file, whose name starts with "._".
    if (lower_case(file.extension().string()) != ".npy" ||
        file.filename().string().starts_with("._"))
      continue;
    arrays.push_back({file.lexically_relative(path).replace_extension().string(), file.string(),
                      [=] { return read_npy(file); }});
  }
  std::ranges::sort(arrays, {}, &StoredArray::name);
  return arrays;
}

}  // namespace quantcheck
