#include "properties/replay/cpu.h"

#include <fstream>

namespace quantcheck {

const std::string& cpu_name() {
  static const std::string name = [] {
    std::ifstream info("/proc/cpuinfo");
    std::string text;
    for (std::string line; std::getline(info, line) && !line.empty();) {
      const std::string key = line.substr(0, line.find('\t'));
      // The first three are x86's, and the last two are Arm's.
      if (key == "vendor_id" || key == "cpu family" || key == "model" || key == "CPU implementer" ||
          key == "CPU part")
        text += (text.empty() ? "" : "-") + line.substr(line.find(": ") + 2);
    }
    return text;
  }();
  return name;
}

}  // namespace quantcheck
