// Describes the types that a tensor's elements can have.
#pragma once

#include <cstdint>

#include "oracle/names.h"

namespace quantcheck {

// DType has the same values as qc_dtype.
enum class DType : uint8_t { u8, s8, s32, f32, s16, s64, f16, bf16, u4, s4, u2, s2 };
Names names_of(DType);

struct TypeInfo {
  std::string_view name;
  int bits;
  int32_t lowest = INT32_MIN;  // These two limit a code or a clamp, which is held in an int32.
  int32_t highest = INT32_MAX;
  int precision = 0;     // A float type has this many significant bits.
  int max_exponent = 0;  // The least normal exponent is 1 - max_exponent.
};

inline constexpr TypeInfo kTypes[] = {
    {"u8", 8, 0, 255},
    {"s8", 8, -128, 127},
    {"s32", 32},
    {.name = "f32", .bits = 32, .precision = 24, .max_exponent = 127},
    {"s16", 16, -32768, 32767},
    {"s64", 64},
    {.name = "f16", .bits = 16, .precision = 11, .max_exponent = 15},
    {.name = "bf16", .bits = 16, .precision = 8, .max_exponent = 127},
    {"u4", 4, 0, 15},
    {"s4", 4, -8, 7},
    {"u2", 2, 0, 3},
    {"s2", 2, -2, 1},
};

constexpr const TypeInfo& info_of(DType type) { return kTypes[static_cast<size_t>(type)]; }
constexpr int bits_of(DType type) { return info_of(type).bits; }
constexpr int32_t lowest(DType type) { return info_of(type).lowest; }
constexpr int32_t highest(DType type) { return info_of(type).highest; }
constexpr int32_t middle(DType type) { return lowest(type) == 0 ? highest(type) / 2 + 1 : 0; }
// Returns an element's size in bytes as a kernel gets it. A code of under 8 bits has a byte to
// itself.
constexpr int64_t size_of(DType type) { return (bits_of(type) + 7) / 8; }

constexpr bool is_float(DType type) { return info_of(type).precision > 0; }
constexpr bool is_half(DType type) { return is_float(type) && bits_of(type) == 16; }
constexpr bool is_8_bit(DType type) { return bits_of(type) == 8; }
constexpr bool is_weight_type(DType type) { return bits_of(type) <= 8; }
// True for the types of activations that have a scale and a zero point.
constexpr bool is_quantized(DType type) { return is_8_bit(type) || type == DType::s16; }

int32_t saturate(DType type, int64_t value);

// Rounds to the nearest value of a float type, with ties to even. A value that is too large becomes
// infinite.
double round_to(DType type, double value);

// True if the value is finite and the type holds it exactly. An s64 is limited to 2^53.
bool is_value_of(DType type, double value);

}  // namespace quantcheck
