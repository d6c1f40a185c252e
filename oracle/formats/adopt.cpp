#include "oracle/formats/adopt.h"

#include <algorithm>
#include <cmath>

#include "oracle/formats/encoding.h"
#include "oracle/formats/quantizer.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

// A Way is a quantizer and the format of the input, which is a tensor without a shape.
struct Way {
  Quantizer quantizer = Quantizer::none;
  Tensor input;
};

std::vector<int64_t> blocks_to_try(const Formats& formats, const Case& test) {
  std::vector<int64_t> blocks{usual_input_block(test.weights), test.weights.block};
  if (formats.has_input_blocks) blocks.insert(blocks.end(), {input_block(test), 32, 128, 256});
  std::erase_if(blocks, [](int64_t block) { return block == 0 || block == kWholeRow; });
  return blocks;
}

std::vector<Way> ways_for(const Formats& formats, const Case& test) {
  const DType own = test.input().dtype;
  std::vector<Way> ways{{test.quantizer, {.dtype = own, .block = test.input().block}}};
  if (!is_float(own)) return ways;
  const std::vector<int64_t> blocks = blocks_to_try(formats, test);
  for (const Quantizer quantizer : formats.quantizers) {
    if (!quantizes_blocks(quantizer)) ways.push_back({quantizer, {.dtype = own}});
    for (size_t i = 0; i < blocks.size() && quantizes_blocks(quantizer); ++i) {
      const bool is_usual = blocks[i] == usual_input_block(test.weights);
      ways.push_back({quantizer, {.dtype = own, .block = is_usual ? 0 : blocks[i]}});
    }
  }
  if (const Encoding paired = formats.paired_input(test.weights.encoding); paired != Encoding::none)
    set_encoding(ways.emplace_back().input, paired);
  for (const DType type : formats.inputs) {
    if (is_float(type)) continue;
    if (formats.has(InputScales::row))
      ways.push_back({.input = {.dtype = type, .block = kWholeRow}});
    for (size_t i = 0; i < blocks.size() && formats.has(InputScales::block); ++i)
      ways.push_back({.input = {.dtype = type, .block = blocks[i]}});
  }
  return ways;
}

// Quantizes each block symmetrically. A power of two is a scale that every type can hold. As in
// ggml's Q8_K, an encoding's f32 scale has the opposite sign of the block's largest value.
Tensor quantized_as(Tensor codes, const Tensor& floats) {
  codes.shape = floats.shape;
  codes.scale.assign(element_count(codes.block_grid()), 1);
  codes.zero_point.assign(codes.scale.size(), middle(codes.dtype));
  codes.data.resize(floats.data.size());
  const double reach = has_table(codes.dtype) ? largest_value(codes.dtype) : INT8_MAX;
  const double least = codes.scale_type == DType::f16 ? 0x1p-24 : 0x1p-126;
  const bool is_signed = codes.encoding != Encoding::none && codes.scale_type == DType::f32;
  codes.for_each_run([&](size_t index, size_t begin, size_t end) {
    double largest = 0;
    for (size_t i = begin; i < end; ++i) {
      if (std::abs(floats.value(i)) > std::abs(largest)) largest = floats.value(i);
    }
    const double size = std::max(std::exp2(std::ceil(std::log2(std::abs(largest) / reach))), least);
    const double step = is_signed && largest > 0 ? -size : size;
    if (largest != 0) codes.scale[index] = static_cast<float>(step);
    for (size_t i = begin; i < end; ++i)
      codes.set_value(i, floats.value(i) / step + codes.zero_point[index]);
  });
  return codes;
}

void convert(const Way& way, Tensor& input) {
  if (way.input.dtype == input.dtype) {
    input.block = way.input.block;
  } else {
    input = quantized_as(way.input, input);
  }
}

}  // namespace

bool adopt_arithmetic(const Formats& formats, const std::function<bool(const Case&)>& is_taken,
                      Case& test) {
  if (!test.has_weights() || !test.has_float_sums()) return false;
  const Case own{.inputs = test.inputs,
                 .earlier_calls = test.earlier_calls,
                 .quantizer = test.quantizer,
                 .sums = test.sums};
  const auto restore = [&] {
    std::tie(test.inputs, test.earlier_calls, test.quantizer, test.sums) =
        std::tie(own.inputs, own.earlier_calls, own.quantizer, own.sums);
  };
  for (const Way& way : ways_for(formats, test)) {
    for (const Sums sums : formats.sums) {
      test.quantizer = way.quantizer;
      test.sums = sums;
      convert(way, test.input());
      for (Call& call : test.earlier_calls) convert(way, call.input);
      const bool is_new =
          test.quantizer != own.quantizer || sums != own.sums || test.inputs != own.inputs;
      if (is_new && !find_unknown_format(formats, test) && !find_shape_flaw(test) && is_taken(test))
        return true;
      restore();
    }
  }
  return false;
}

}  // namespace quantcheck
