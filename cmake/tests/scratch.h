#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace quantcheck::testing {

// A Scratch is a new folder that is removed with the object. Its name has a space, to expose
// missing quotes.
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
