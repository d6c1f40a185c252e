#include "properties/cpu.h"

#include <fstream>

namespace quantcheck {

const std::string& cpu_name() {
  static const std::string name = [] {
    std::ifstream info("/proc/cpuinfo");
    std::string text;
    for (std::string line; std::getline(info, line) && !line.empty();) {
      const std::string key = line.substr(0, line.find('\t'));
      if (key == "vendor_id" || key == "cpu family" || key == "model")
        text += (text.empty() ? "" : "-") + line.substr(line.find(": ") + 2);
    }
    return text;
  }();
  return name;
}

}  // namespace quantcheck
