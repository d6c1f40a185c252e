// Describes the types that a tensor's elements can have.
#pragma once

#include <cstdint>

#include "oracle/names.h"

namespace quantcheck {

// DType has the same values as qc_dtype.
// clang-format off
enum class DType : uint8_t {
  u8, s8, s32, f32, s16, s64, f16, bf16, u4, s4, u2, s2, u3, s3, u5, s5, u6, s6, u7, s7,
  nf4, iq4_nl, e2m1, e4m3, e5m2, e8m0, ue4m3
};
// clang-format on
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
    {"u3", 3, 0, 7},
    {"s3", 3, -4, 3},
    {"u5", 5, 0, 31},
    {"s5", 5, -16, 15},
    {"u6", 6, 0, 63},
    {"s6", 6, -32, 31},
    {"u7", 7, 0, 127},
    {"s7", 7, -64, 63},
    {"nf4", 4, 0, 15},
    {"iq4_nl", 4, 0, 15},
    {"e2m1", 4, 0, 15},
    {"e4m3", 8, 0, 255},
    {"e5m2", 8, 0, 255},
    {"e8m0", 8, 0, 255},
    {"ue4m3", 8, 0, 255},
};

constexpr const TypeInfo& info_of(DType type) { return kTypes[static_cast<size_t>(type)]; }
constexpr int bits_of(DType type) { return info_of(type).bits; }
constexpr int32_t lowest(DType type) { return info_of(type).lowest; }
constexpr int32_t highest(DType type) { return info_of(type).highest; }
// A code of such a type is an index into a table of values. See oracle/formats/tables.h.
constexpr bool has_table(DType type) { return type >= DType::nf4; }
// Returns the zero point of a symmetric range.
constexpr int32_t middle(DType type) {
  return lowest(type) == 0 && !has_table(type) ? highest(type) / 2 + 1 : 0;
}
// Returns an element's size in bytes as a kernel gets it. A code of under 8 bits has a byte to
// itself.
constexpr int64_t size_of(DType type) { return (bits_of(type) + 7) / 8; }

constexpr bool is_float(DType type) { return info_of(type).precision > 0; }
constexpr bool is_half(DType type) { return is_float(type) && bits_of(type) == 16; }
constexpr bool is_8_bit(DType type) { return type == DType::u8 || type == DType::s8; }
constexpr bool is_fp8(DType type) { return type == DType::e4m3 || type == DType::e5m2; }
constexpr bool is_scale_type(DType type) { return is_float(type) || type >= DType::e8m0; }
constexpr bool is_weight_type(DType type) { return bits_of(type) <= 8 && !is_scale_type(type); }
// True for the types of activations that have a scale and a zero point.
constexpr bool is_quantized(DType type) { return is_8_bit(type) || type == DType::s16; }

constexpr bool is_layer_input_type(DType type) {
  return is_quantized(type) || is_float(type) || is_fp8(type);
}

int32_t saturate(DType type, int64_t value);

// Rounds to the nearest value of a float type, with ties to even. A value that is too large becomes
// infinite. For a type with a table, this gives the nearest entry.
double round_to(DType type, double value);

// True if the value is finite and the type holds it exactly. An s64 is limited to 2^53.
bool is_value_of(DType type, double value);

}  // namespace quantcheck
