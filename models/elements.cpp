#include "models/elements.h"

#include <quantcheck/helpers.h>

namespace quantcheck {

std::string bytes_of(DType type, const std::vector<double>& values) {
  if (type == DType::f32) return bytes_as<float>(values);
  if (type == DType::s64) return bytes_as<int64_t>(values);
  std::vector<int32_t> codes(values.size());
  std::ranges::transform(values, codes.begin(), [&](double value) -> int32_t {
    if (!is_half(type)) return static_cast<int32_t>(value);
    return qc_float_to_half(static_cast<int32_t>(type), static_cast<float>(value));
  });
  return bytes_of_codes(type, codes);
}

std::string bytes_of_codes(DType type, const std::vector<int32_t>& codes) {
  if (size_of(type) == 1) return bytes_as<uint8_t>(codes);
  return size_of(type) == 2 ? bytes_as<uint16_t>(codes) : bytes_as<int32_t>(codes);
}

double element_of(DType type, const void* bytes, size_t index) {
  if (is_half(type))
    return qc_half_to_float(static_cast<int32_t>(type), stored_as<uint16_t>(bytes, index));
  if (is_float(type)) return stored_as<float>(bytes, index);
  if (type == DType::s64) return static_cast<double>(stored_as<int64_t>(bytes, index));
  if (type == DType::s32) return stored_as<int32_t>(bytes, index);
  if (type == DType::s16) return stored_as<int16_t>(bytes, index);
  return lowest(type) == 0 ? stored_as<uint8_t>(bytes, index) : stored_as<int8_t>(bytes, index);
}

size_t packed_size(DType type, size_t count) { return (count * bits_of(type) + 7) / 8; }

std::string pack_codes(DType type, std::string_view codes) {
  const size_t bits = bits_of(type);
  if (bits >= 8) return std::string(codes);
  std::string packed(packed_size(type, codes.size()), '\0');
  for (size_t i = 0; i < codes.size(); ++i) {
    char& byte = packed[i * bits / 8];
    byte = static_cast<char>(byte | (codes[i] & ((1 << bits) - 1)) << (i * bits % 8));
  }
  return packed;
}

std::string unpack_codes(DType type, std::string_view packed, size_t count) {
  const size_t bits = bits_of(type);
  std::string codes(count, '\0');
  for (size_t i = 0; i < count; ++i) {
    const int code =
        static_cast<uint8_t>(packed[i * bits / 8]) >> (i * bits % 8) & ((1 << bits) - 1);
    codes[i] = static_cast<char>(code > highest(type) ? code - (1 << bits) : code);
  }
  return codes;
}

}  // namespace quantcheck
