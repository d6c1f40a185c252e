// What an Arm program says that it was built for, in its section .ARM.attributes.
#pragma once

#include <cstdint>
#include <string_view>

namespace quantcheck {

// Each is 0 if the section does not say.
struct ArmAttributes {
  enum : uint8_t { kV7 = 10, kV7EM = 13, kFpV5 = 7 };

  int architecture = 0;  // Tag_CPU_arch
  int fpu = 0;           // Tag_FP_arch
};

ArmAttributes parse_arm_attributes(std::string_view section);

}  // namespace quantcheck
