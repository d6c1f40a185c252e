#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace quantcheck::testing {

// A new folder that goes away with its owner. Its name has a space, to keep quoting honest.
class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "quantcheck test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    path_ = name;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace quantcheck::testing
