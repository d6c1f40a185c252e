// Reads the weights of ONNX Runtime's MatMulNBits.
#include <algorithm>
#include <cmath>

#include "models/onnx/operands.h"
#include "oracle/validate.h"

namespace quantcheck::onnx_file {
namespace {

// Returns the first `kept` codes of each row. A row has `stored` codes, padded to whole bytes.
std::vector<int32_t> unpacked_rows(const Constant& packed, std::string_view role, DType type,
                                   int64_t rows, int64_t stored, int64_t kept) {
  require<Unsupported>(packed.type == kUint8, "the {} tensor is {}", role, type_name(packed.type));
  const size_t row_bytes = packed_size(type, stored);
  require(packed.size() == rows * row_bytes, "the {} tensor has {} bytes, not {}", role,
          packed.size(), rows * row_bytes);
  std::vector<int32_t> codes;
  codes.reserve(rows * kept);
  for (int64_t row = 0; row < rows; ++row) {
    for (const char code :
         unpack_codes(type, std::string_view(packed.bytes).substr(row * row_bytes), kept))
      codes.push_back(static_cast<uint8_t>(code));
  }
  return codes;
}

// Splits each float zero point into a whole one and an offset. Throws Unsupported if no float32
// holds that offset exactly.
void split_zero_points(const std::vector<double>& zeros, Tensor& weights) {
  require(zeros.size() == weights.scale.size(), "the weights have {} scales and {} zero points",
          weights.scale.size(), zeros.size());
  for (size_t i = 0; i < zeros.size(); ++i) {
    const auto offset_with = [&](double whole) { return (whole - zeros[i]) * weights.scale[i]; };
    const double nearest = std::clamp<double>(std::round(zeros[i]), 0, highest(weights.dtype));
    const double choices[] = {nearest, 1.0 * middle(weights.dtype), 0};
    const double* whole = std::ranges::find_if(choices, [&](double choice) {
      return is_value_of(DType::f32, offset_with(choice)) &&
             std::fma(choice - zeros[i], weights.scale[i], -offset_with(choice)) == 0;
    });
    require<Unsupported>(whole != std::end(choices),
                         "no float32 offset is exactly the zero point {} at the scale {}",
                         static_cast<float>(zeros[i]), weights.scale[i]);
    weights.zero_point[i] = static_cast<int32_t>(*whole);
    weights.offset.push_back(static_cast<float>(offset_with(*whole) + 0.0));
    if (!is_value_of(weights.scale_type, weights.offset.back())) weights.scale_type = DType::f32;
  }
}

}  // namespace

Tensor nbits_weights(Operands& operands, const Node& node, DType real_type) {
  const int64_t bits = node.integer("bits", 4);
  require<Unsupported>(bits == 2 || bits == 4 || bits == 8, "its weights have {} bits", bits);
  require<Unsupported>(node.integer("weight_prepacked", 0) == 0,
                       "its weights are packed for a GPU");
  Tensor weights{.dtype = bits == 8 ? DType::u8 : (bits == 4 ? DType::u4 : DType::u2),
                 .shape = {node.integer("N", 0), node.integer("K", 0)},
                 .block = node.integer("block_size", 0),
                 .scale_type = real_type};
  const int64_t channels = weights.shape[0];
  const int64_t depth = weights.shape[1];
  require(std::min({channels, depth, weights.block}) > 0, "N is {}, K is {} and block_size is {}",
          channels, depth, weights.block);
  require<Unsupported>(std::max({channels, depth, weights.block}) <= kMaxElements,
                       "N, K or block_size is above the limit of {}", kMaxElements);
  require(weights.block * bits % 8 == 0, "block_size is {}", weights.block);
  if (!node.input(4).empty()) {
    const std::vector<double> groups = operands.values(node.input(4), "g_idx");
    for (int64_t k = 0; k < std::ssize(groups); ++k) {
      const int64_t own = k / weights.block;
      require<Unsupported>(groups[k] == static_cast<double>(own), "g_idx reorders its blocks");
    }
  }
  const int64_t blocks = weights.blocks_per_row();
  operands.budget.spend(checked_count(weights.shape));
  weights.data = unpacked_rows(operands.required(node.input(1), "weight"), "weight", weights.dtype,
                               channels, blocks * weights.block, depth);
  weights.scale = operands.scales({"", node.input(2)}, "weight");
  require(std::ssize(weights.scale) == channels * blocks, "the weights have {} scales, not {}",
          weights.scale.size(), channels * blocks);
  weights.zero_point.assign(weights.scale.size(), middle(weights.dtype));
  if (node.input(3).empty()) return weights;
  const Constant& zeros = operands.required(node.input(3), "weight zero point");
  if (zeros.type == code_of(real_type)) {
    split_zero_points(operands.values(node.input(3), "weight zero point"), weights);
  } else {
    weights.zero_point =
        unpacked_rows(zeros, "weight zero point", weights.dtype, channels, blocks, blocks);
  }
  return weights;
}

}  // namespace quantcheck::onnx_file
