// A tensor's elements as model files store them: little-endian, and packed if under 8 bits.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "oracle/types.h"

namespace quantcheck {

// Copies the element out, because the bytes need not be aligned for T.
template <class T>
T stored_as(const void* bytes, size_t index) {
  T value{};
  std::memcpy(&value, static_cast<const char*>(bytes) + index * sizeof value, sizeof value);
  return value;
}

// Converts each value to T, and returns their bytes.
template <class T, class List>
std::string bytes_as(const List& values) {
  std::string bytes(std::size(values) * sizeof(T), '\0');
  for (char* next = bytes.data(); const auto value : values) {
    const auto element = static_cast<T>(value);
    next = std::copy_n(reinterpret_cast<const char*>(&element), sizeof element, next);
  }
  return bytes;
}

// These three treat a code of under 8 bits as unpacked: it has a byte to itself, with its sign.
std::string bytes_of(DType type, const std::vector<double>& values);
std::string bytes_of_codes(DType type, const std::vector<int32_t>& codes);
double element_of(DType type, const void* bytes, size_t index);

// ONNX and TFLite both pack codes of under 8 bits with the first in the lowest bits of a byte.
size_t packed_size(DType type, size_t count);
std::string pack_codes(DType type, std::string_view codes);
std::string unpack_codes(DType type, std::string_view packed, size_t count);

template <class T>
bool are_all_equal(const std::vector<T>& values) {
  return std::ranges::count(values, values[0]) == std::ssize(values);
}

}  // namespace quantcheck
