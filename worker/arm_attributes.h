// Reads the section .ARM.attributes, in which an Arm program says what processor it was built for.
#pragma once

#include <cstdint>
#include <string_view>

namespace quantcheck {

// A field is 0 if the section does not give it.
struct ArmAttributes {
  enum : uint8_t { kV7 = 10, kV7EM = 13, kFpV5 = 7 };

  int architecture = 0;  // Tag_CPU_arch
  int fpu = 0;           // Tag_FP_arch
};

ArmAttributes parse_arm_attributes(std::string_view section);

}  // namespace quantcheck
