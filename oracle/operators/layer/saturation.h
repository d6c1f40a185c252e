// Finds the pairs of products that would saturate int16. vpmaddubsw adds two u8 x s8 products in
// int16, and saturates.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "oracle/case.h"
#include "oracle/contract.h"

namespace quantcheck {

// Adding these shifts turns a stored input into a u8, and a stored weight into an s8.
constexpr int32_t input_shift(DType type) { return type == DType::s8 ? 128 : 0; }
constexpr int32_t weight_shift(DType type) { return type == DType::u8 ? -128 : 0; }

constexpr bool overflows_int16(int32_t sum) { return sum > INT16_MAX || sum < INT16_MIN; }

// A kernel may add a transposed conv's products in any order, so any two of them may form a pair.
constexpr Saturation pairing_for(Op op, Saturation declared) {
  return op == Op::conv_transpose && declared != Saturation::none ? Saturation::any : declared;
}

// True if the operands are 8-bit, or if a quantizer makes them so. For a float input, the functions
// that visit patches need the case that with_input_codes() returns.
inline bool can_saturate(const Case& test) {
  return test.has_weights() && is_8_bit(test.weights.dtype) &&
         (is_8_bit(test.input().dtype) || test.quantizer != Quantizer::none);
}

// Calls `visit(group, patch)` for every patch of every call, until it returns false. A patch holds
// u8 operands, and its padding holds the zero point.
using PatchVisitor = std::function<bool(int64_t, std::span<const int16_t>)>;
void visit_unsigned_patches(const Case& test, const PatchVisitor& visit);

// Returns the weights as s8 operands.
std::vector<int16_t> signed_weights(const Case& test);

// True if the sum of any pair of this kind leaves int16.
bool has_saturating_pair(std::span<const int16_t> patch, const int16_t* weights, Saturation kind);

struct SaturatingPair {
  int64_t channel;
  int64_t index[2];  // The indices count in (taps..., channel) order.
  int32_t input[2];
  int32_t weight[2];

  int32_t sum() const { return input[0] * weight[0] + input[1] * weight[1]; }
};

std::optional<SaturatingPair> find_saturating_pair(const Case& test, Saturation declared);
std::string describe(const SaturatingPair& pair);

}  // namespace quantcheck
