#include "generators/operators/layer/number_formats.h"

#include <algorithm>
#include <cmath>

#include "oracle/formats/encoding.h"
#include "oracle/formats/quantizer.h"

namespace quantcheck {
namespace {

// Draws an item that `suits` accepts, or any item if it accepts none.
template <class Item, class Suits>
Item draw_suiting(Random& random, std::vector<Item> items, const Suits& suits) {
  if (std::ranges::any_of(items, suits)) std::erase_if(items, std::not_fn(suits));
  return random.element(items);
}

bool sums_floats(const Choices& choices) {
  return is_float(choices.input) || has_table(choices.input) || has_table(choices.weights) ||
         choices.input_scales != InputScales::tensor || choices.blocks.size > 0 || choices.offsets;
}

bool has_input_blocks(const Choices& choices) {
  return quantizes_blocks(choices.quantizer) || choices.input_scales == InputScales::block;
}

// Overrides the choices that the encoding settles.
void apply_encoding(Choices& choices) {
  const EncodingInfo& info = info_of(choices.encoding);
  choices.pairs_input &= !is_float(choices.input) && info.input != Encoding::none;
  if (choices.encoding == Encoding::none) return;
  choices.weights = info.dtype;
  choices.blocks = {info.block, true};
  choices.offsets = info.has_offsets;
  if (!choices.pairs_input) return;
  choices.input = info_of(info.input).dtype;
  choices.input_scales = InputScales::block;
  choices.input_block = 0;
}

// Returns the number that an FC's depth is rounded up to a multiple of.
int64_t unit_of_depth(const Choices& choices) {
  const int64_t unit = std::max(info_of(choices.encoding).superblock,
                                choices.blocks.is_whole ? choices.blocks.size : 1);
  const bool follows_input = choices.blocks.is_whole && choices.input_block % unit == 0;
  return std::max(unit, follows_input ? choices.input_block : 1);
}

Blocks draw_blocks(Random& random) {
  const auto size = random.weighted<int64_t>({{14, 16},
                                              {40, 32},
                                              {12, 64},
                                              {10, 128},
                                              {6, 256},
                                              {2, 512},
                                              {8, random.between(1, 8)},
                                              {8, 8 * random.between(3, 12)}});
  return {size, random.chance(0.6)};
}

// These formats are mostly those of language models, whose layers are thousands deep.
int64_t draw_added_depth(Random& random, int64_t block) {
  if (random.chance(0.12)) return random.pick({1024, 2048, 4096, 4096, 8192, 11008, 14336});
  return block *
         random.weighted<int64_t>({{30, 0}, {30, 1}, {18, 2}, {12, 3}, {10, random.between(4, 9)}});
}

// Sets the depth, and cuts the rows and the output channels to limit the work. Both keep their
// tails.
void deepen(Geometry& g, int64_t depth) {
  const double most = std::max(2 * g.multiply_adds(), 1e5);
  g.group_inputs = depth;
  for (Axis& axis : g.used_axes()) {
    if (g.multiply_adds() > most) axis.size = 1;
  }
  while (g.multiply_adds() > most && (g.batch > 4 || g.group_outputs > 16)) {
    const bool cuts_rows = 4 * g.batch > g.group_outputs && g.batch > 4;
    int64_t& extent = cuts_rows ? g.batch : g.group_outputs;
    const int64_t tile = cuts_rows ? 4 : 16;
    extent -= std::max<int64_t>(extent / tile / 2, 1) * tile;
  }
}

}  // namespace

void draw_format(Random& random, const Formats& formats, Choices& choices) {
  choices.preserve_sparsity = false;
  choices.input = random.element(formats.inputs);
  const size_t kind = random.below(formats.weights.size() + formats.encodings.size());
  if (kind < formats.weights.size()) {
    choices.weights = formats.weights[kind];
  } else {
    choices.encoding = formats.encodings[kind - formats.weights.size()];
  }
  choices.scales = random.element(formats.scales);
  choices.sums = random.element(formats.sums);
  const bool is_real = is_float(choices.input);
  const bool is_wide = choices.input == DType::s16;
  if (is_real) choices.quantizer = random.element(formats.quantizers);
  if (!is_real && !formats.input_scales.empty())
    choices.input_scales = random.element(formats.input_scales);
  if (formats.has_blocks && !is_wide &&
      ((has_input_blocks(choices) && !formats.has_input_blocks) ||
       random.chance(is_real ? 0.7 : 0.4)))
    choices.blocks = draw_blocks(random);
  choices.offsets = formats.has_offsets && !is_wide && random.chance(0.35);
  choices.pairs_input = formats.paired_input(choices.encoding) != Encoding::none;
  apply_encoding(choices);
  if (formats.has_input_blocks && has_input_blocks(choices) && !choices.pairs_input &&
      (choices.blocks.size == 0 || random.chance(0.7)))
    choices.input_block = draw_blocks(random).size;
  if (choices.blocks.size == 0 && choices.input_block > 0)
    choices.blocks.is_whole = random.chance(0.6);
  const int64_t block = choices.encoding != Encoding::none ? info_of(choices.encoding).superblock
                                                           : choices.blocks.size;
  choices.added_depth = draw_added_depth(random, std::max(block, choices.input_block));
  choices.signs =
      random.weighted<Signs>({{25, Signs::positive}, {10, Signs::or_zero}, {65, Signs::any}});

  // In most libraries, the output, the bias and the scales have the input's type.
  const bool is_alike = random.chance(0.7);
  const auto draw_like_input = [&](const std::vector<DType>& types, const auto& suits) {
    const bool has_it = std::ranges::count(types, choices.input) > 0 && suits(choices.input);
    return is_alike && has_it ? choices.input : draw_suiting(random, types, suits);
  };
  choices.output = draw_like_input(formats.outputs, [&](DType type) {
    return sums_floats(choices) ? is_float(type)
                                : !is_wide || is_quantized(type) || type == DType::f32;
  });
  if (is_real) choices.scales = draw_like_input(formats.scales, is_scale_type);
  if (choices.bias) {
    choices.bias = draw_like_input(formats.biases, [&](DType type) {
      if (sums_floats(choices) || is_half(choices.output)) return is_float(type);
      return type == DType::s32 || type == (is_wide ? DType::s64 : DType::f32);
    });
  }
  if (random.chance(0.5)) choices.weight_zero = ZeroPoint::middle;
  if (is_wide && random.chance(0.7)) choices.input_zero = choices.output_zero = ZeroPoint::zero;
}

CaseShape with_consistent_format(CaseShape shape) {
  Choices& choices = shape.choices;
  const bool is_wide = choices.input == DType::s16;
  const bool may_have_blocks = !is_wide && shape.geometry.op == Op::fully_connected;
  if (!may_have_blocks) choices.encoding = Encoding::none;
  apply_encoding(choices);
  if (!may_have_blocks) choices.blocks = {};
  if (!may_have_blocks || is_float(choices.input)) choices.input_scales = InputScales::tensor;
  if (!is_float(choices.input)) choices.quantizer = Quantizer::none;
  if (!may_have_blocks || !has_input_blocks(choices)) choices.input_block = 0;
  if (has_input_blocks(choices) && choices.blocks.size == 0 && choices.input_block == 0) {
    choices.quantizer = Quantizer::none;
    choices.input_scales = InputScales::tensor;
  }
  if (is_wide || (!is_float(choices.scales) && choices.encoding == Encoding::none))
    choices.offsets = false;
  if (is_wide && has_table(choices.weights)) choices.weights = DType::s8;
  if (is_wide && (is_half(choices.output) || choices.output == DType::s32))
    choices.output = DType::s16;
  if (sums_floats(choices) && !is_float(choices.output))
    choices.output = is_float(choices.input) ? choices.input : DType::f32;
  if (choices.bias && (sums_floats(choices) || is_half(choices.output))) {
    if (!is_float(*choices.bias)) choices.bias = choices.output;
  } else if (choices.bias && (is_half(*choices.bias) || (choices.bias == DType::s64 && !is_wide))) {
    choices.bias = DType::s32;
  }
  if (!sums_floats(choices) && !is_half(choices.output)) choices.sums = Sums::f32;
  if (shape.geometry.op != Op::fully_connected) return shape;
  const int64_t unit = unit_of_depth(choices);
  const int64_t depth =
      (shape.geometry.group_inputs + choices.added_depth + unit - 1) / unit * unit;
  if (depth != shape.geometry.group_inputs) deepen(shape.geometry, depth);
  return shape;
}

}  // namespace quantcheck
