#include "worker/arm_attributes.h"

#include <algorithm>

namespace quantcheck {

// Linkers write the public attributes first: 'A', a length, "aeabi", the tag for the whole file, a
// length, and then pairs of a tag and a value in rising order. Up to the tags that matter here, a
// value is one byte, or text for the two names of the CPU.
ArmAttributes parse_arm_attributes(std::string_view section) {
  using namespace std::string_view_literals;
  constexpr size_t kVendorAt = 5;
  constexpr size_t kPairsAt = 16;
  enum : uint8_t { kRawName = 4, kName = 5, kArchitecture = 6, kFpu = 10, kConformance = 67 };
  ArmAttributes attributes;
  if (section.size() < kPairsAt || !section.substr(kVendorAt).starts_with("aeabi\0\1"sv))
    return attributes;
  for (size_t at = kPairsAt; at + 1 < section.size();) {
    const auto tag = static_cast<uint8_t>(section[at]);
    const auto value = static_cast<uint8_t>(section[at + 1]);
    const bool is_text = tag == kRawName || tag == kName || tag == kConformance;
    if (tag > kFpu && !is_text) break;
    if (tag == kArchitecture) attributes.architecture = value;
    if (tag == kFpu) attributes.fpu = value;
    at = is_text ? std::min(section.find('\0', at), section.size()) + 1 : at + 2;
  }
  return attributes;
}

}  // namespace quantcheck
