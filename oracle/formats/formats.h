// The number formats that a kernel knows, as qc_formats declares them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracle/case.h"

struct qc_formats;

namespace quantcheck {

// The defaults are those of a kernel that declares nothing.
struct Formats {
  std::vector<DType> inputs{DType::u8, DType::s8};
  std::vector<DType> weights{DType::u8, DType::s8};
  std::vector<DType> biases{DType::s32, DType::f32};
  std::vector<DType> outputs{DType::u8, DType::s8, DType::s32, DType::f32};
  std::vector<DType> scales{DType::f32};
  std::vector<Quantizer> quantizers{Quantizer::none};
  bool has_blocks = false;
  bool has_offsets = false;

  bool is_static_8_bit() const;  // It is the default.
  bool operator==(const Formats&) const = default;
};

Formats every_format();

// Throws Error for a bit that names nothing, or a type in a place where it cannot be.
Formats formats_of(const qc_formats& declared);

// What the case has that the formats lack, such as "f16 inputs". Needs no data.
std::optional<std::string> find_unknown_format(const Formats& formats, const Case& test);

// Whether a kernel that declares no formats may get the case.
bool is_static_8_bit(const Case& test);

// Empty for the default.
std::string describe(const Formats& formats);

}  // namespace quantcheck
