// Formats lists the number formats that a kernel takes, as qc_formats declares them.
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
  std::vector<Encoding> encodings;
  // If this is empty, a quantized input has the encoding that the weights' encoding names, or else
  // one scale.
  std::vector<InputScales> input_scales;
  bool has_input_blocks = false;
  std::vector<Sums> sums{Sums::f32};

  bool has(InputScales scales_of_input) const;
  // Returns the encoding that a quantized input must have beside such weights, if any.
  Encoding paired_input(Encoding of_weights) const;
  bool is_static_8_bit() const;  // True if these are the default formats.
  bool operator==(const Formats&) const = default;
};

Formats every_format();

// Throws Error if a bit or a name means nothing, or names a type that its role cannot have.
Formats formats_of(const qc_formats& declared);

// Names what the case has and the formats lack, such as "f16 inputs". It reads no data.
std::optional<std::string> find_unknown_format(const Formats& formats, const Case& test);

// This is Operator::find_unknown_format() for the operators that do not override it.
std::optional<std::string> find_undeclared_part(const Formats& formats, const Case& test);

// True if a kernel that declares no formats may get the case.
bool is_static_8_bit(const Case& test);

// Returns empty text for the default formats.
std::string describe(const Formats& formats);

}  // namespace quantcheck
