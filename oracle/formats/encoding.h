// Applies the table of encodings.h to tensors. An encoding adds nothing to a tensor's arithmetic.
// It only limits the tensor to what the named format can store.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracle/case.h"

namespace quantcheck {

struct EncodingInfo {
  DType dtype = DType::u8;
  int32_t zero_point = 0;
  int64_t block = 0;
  int64_t superblock = 1;
  DType stored_scales = DType::f32;  // With two levels, this is the type of a superblock's scale.
  bool has_offsets = false;
  // A scale is its superblock's times an integer in this range. An offset is its superblock's times
  // an integer from -highest_sub_scale to 0.
  int32_t lowest_sub_scale = 0;
  int32_t highest_sub_scale = 0;
  bool is_for_weights = false;
  bool is_for_inputs = false;
  bool has_f16_sums = false;        // Each block stores the sum of its real values as an f16.
  Encoding input = Encoding::none;  // Weights of this encoding are multiplied by such an input.

  bool has_two_levels() const { return highest_sub_scale > 0; }
  size_t blocks_per_superblock() const { return superblock / block; }
};

const EncodingInfo& info_of(Encoding encoding);
std::vector<Encoding> weight_encodings();

// Sets the members that the encoding settles, other than the lists of parameters.
void set_encoding(Tensor& tensor, Encoding encoding);
// Removes the encoding, which leaves the real values as they are.
void drop_encoding(Tensor& tensor);

// Returns the number that the depth of a case with these tensors must be a multiple of.
inline int64_t depth_unit(Encoding input, Encoding weights) {
  return std::max(info_of(input).superblock, info_of(weights).superblock);
}

// Returns the integer that turns a superblock's scale or offset into this block's.
double sub_scale(const Tensor& tensor, size_t block);
double sub_offset(const Tensor& tensor, size_t block);

// Moves each scale and offset to the nearest value that the tensor's format can store.
void round_scales(Tensor& tensor);

// Decodes a matrix that is stored in ggml's layout for the encoding. `bytes` must hold all of it.
// The result may have scales that are not finite.
Tensor decode_matrix(Encoding encoding, const Shape& shape, const uint8_t* bytes);

}  // namespace quantcheck
