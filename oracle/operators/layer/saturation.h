// vpmaddubsw adds two u8 x s8 products in int16, and saturates.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "oracle/case.h"
#include "oracle/contract.h"

namespace quantcheck {

// What moves a stored value into the instruction's operand types.
constexpr int32_t input_shift(DType type) { return type == DType::s8 ? 128 : 0; }
constexpr int32_t weight_shift(DType type) { return type == DType::u8 ? -128 : 0; }

constexpr bool overflows_int16(int32_t sum) { return sum > INT16_MAX || sum < INT16_MIN; }

// A transposed conv's order of products is up to the kernel, so any of them may meet.
constexpr Saturation pairing_for(Op op, Saturation declared) {
  return op == Op::conv_transpose && declared != Saturation::none ? Saturation::any : declared;
}

// Whether the operands are 8-bit, or a quantizer makes them so. Those of a float input are what
// with_input_codes() gives, and the functions that visit patches need that case.
inline bool can_saturate(const Case& test) {
  return !test.is_concat() && is_8_bit(test.weights.dtype) &&
         (is_8_bit(test.input().dtype) || test.quantizer != Quantizer::none);
}

// Calls `visit(group, patch)` for every patch of every call, as unsigned operands with the padding
// at the zero point, until it returns false.
using PatchVisitor = std::function<bool(int64_t, std::span<const int16_t>)>;
void visit_unsigned_patches(const Case& test, const PatchVisitor& visit);

// The weights as signed operands.
std::vector<int16_t> signed_weights(const Case& test);

// Whether any pair of the kind leaves int16.
bool has_saturating_pair(std::span<const int16_t> patch, const int16_t* weights, Saturation kind);

struct SaturatingPair {
  int64_t channel;
  int64_t index[2];  // In (taps..., channel) order.
  int32_t input[2];
  int32_t weight[2];

  int32_t sum() const { return input[0] * weight[0] + input[1] * weight[1]; }
};

std::optional<SaturatingPair> find_saturating_pair(const Case& test, Saturation declared);
std::string describe(const SaturatingPair& pair);

}  // namespace quantcheck
