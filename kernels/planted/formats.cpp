// Planted bugs in packed weights, blocks, quantizers and 16-bit types. They lie in the portable
// kernel for all formats.
#include <algorithm>
#include <bit>

#include "kernels/planted/format_fault.h"

namespace quantcheck::kernels::planted {
namespace {

int32_t weight_type(const Wide& o) { return o.problem.weights->dtype; }
int32_t input_type(const Wide& o) { return o.problem.inputs[0]->dtype; }
bool has_blocks(const Wide& o) { return o.problem.weights->block > 0; }
bool has_short_block(const Wide& o) { return o.layer.depth() % o.block != 0; }

template <class Source>
void move_weights(Wide& o, const Source& source) {
  const std::vector<int16_t> old = o.weights;
  const int64_t depth = o.layer.depth();
  for (int64_t i = 0; i < std::ssize(old); ++i) {
    const int64_t k = source(i % depth);
    o.weights[i] = k < depth ? old[i - i % depth + k] : int16_t{0};
  }
}

template <class List, class Source>
void move_parameters(const Wide& o, List& list, const Source& source) {
  reindex(list, [&](int64_t i) { return source(i / o.blocks, i % o.blocks); });
}

void drop_last_block(Wide& o) {
  for (int64_t i = o.blocks - 1; i < std::ssize(o.scale); i += o.blocks)
    o.scale[i] = o.offset[i] = 0;
}

void round_scales(Wide& o, int32_t type) {
  for (float& scale : o.scale) scale = through_half(type, scale);
}

float with_saturated_pairs(const Wide& o, const FloatSum& sum) {
  const int16_t* weights = &o.weights[sum.channel * sum.patch.size()];
  float loss = 0;
  for (size_t k = 0; k + 1 < sum.patch.size(); k += 2) {
    const float pair = sum.patch[k] * static_cast<float>(weights[k]) +
                       sum.patch[k + 1] * static_cast<float>(weights[k + 1]);
    loss += std::clamp<float>(pair, INT16_MIN, INT16_MAX) - pair;
  }
  return sum.real + loss * sum.step * o.scale[sum.channel];
}

std::vector<FormatFault> format_faults() {
  const auto quantizes = [](qc_quantizer quantizer) {
    return [=](const Wide& o) { return o.problem.quantizer == quantizer; };
  };
  return {
      {"weight-packing/formats-swapped-nibbles",
       [](const Wide& o) { return weight_type(o) == QC_U4 && o.block == 64; },
       [](Wide& o) { move_weights(o, [](int64_t k) { return k ^ 1; }); }},
      {"weight-packing/formats-2-bit-reversed",
       [](const Wide& o) { return weight_type(o) == QC_U2 && o.layer.depth() % 4 == 0; },
       [](Wide& o) { move_weights(o, [](int64_t k) { return k ^ 3; }); }},
      {"weight-packing/formats-halves-of-a-block",
       [](const Wide& o) {
         return weight_type(o) == QC_S4 && has_blocks(o) && o.block == 32 && !has_short_block(o);
       },
       [](Wide& o) {
         move_weights(o, [](int64_t k) { return k / 32 * 32 + k % 16 * 2 + k % 32 / 16; });
       }},
      {"weight-packing/formats-s4-without-sign",
       [](const Wide& o) { return weight_type(o) == QC_S4 && o.layer.groups > 1; },
       [](Wide& o) {
         for (int16_t& code : o.weights) code &= 15;
       }},
      {"unmodelled/formats-one-code-at-depth-4096",
       [](const Wide& o) {
         return qc_dtype_bits(weight_type(o)) == 4 && qc_is_float(input_type(o)) &&
                o.layer.depth() >= 4096;
       },
       [](Wide& o) { o.weights[4000] ^= 1; }},
      {"unmodelled/formats-last-nibble-of-an-odd-depth",
       [](const Wide& o) {
         return qc_dtype_bits(weight_type(o)) == 4 && o.layer.depth() % 2 == 1 &&
                o.layer.depth() > 32;
       },
       [](Wide& o) { o.weights.back() = o.weights[o.weights.size() - 2]; }},

      {"block-index/formats-scale-of-the-block-before",
       [](const Wide& o) { return o.block >= 128; },
       [](Wide& o) {
         move_parameters(o, o.scale, [&](int64_t c, int64_t b) {
           return c * o.blocks + std::max<int64_t>(b - 1, 0);
         });
       }},
      {"block-index/formats-first-zero-point",
       [](const Wide& o) { return weight_type(o) == QC_U4; },
       [](Wide& o) {
         move_parameters(o, o.zero, [&](int64_t c, int64_t) { return c * o.blocks; });
       }},
      {"block-index/formats-offset-of-the-block-after",
       [](const Wide& o) { return input_type(o) == QC_BF16; },
       [](Wide& o) {
         move_parameters(o, o.offset, [&](int64_t c, int64_t b) {
           return c * o.blocks + std::min(b + 1, o.blocks - 1);
         });
       }},
      {"block-index/formats-short-block-not-counted",
       [](const Wide& o) { return has_short_block(o) && o.blocks > 2; },
       [](Wide& o) {
         move_parameters(o, o.scale, [&](int64_t c, int64_t b) { return c * (o.blocks - 1) + b; });
       }},
      {"dropped-tail/formats-short-block",
       [](const Wide& o) { return has_short_block(o) && o.blocks > 1 && o.layer.rows() == 1; },
       drop_last_block},
      {"dropped-tail/formats-odd-block",
       [](const Wide& o) { return o.blocks > 2 && o.blocks % 2 == 1; }, drop_last_block},
      {"zero-point/formats-f16-offsets-dropped",
       [](const Wide& o) { return o.problem.weights->scale_dtype == QC_F16 && has_blocks(o); },
       [](Wide& o) { std::ranges::fill(o.offset, 0); }},
      {"zero-point/formats-u4-always-8",
       [](const Wide& o) {
         return weight_type(o) == QC_U4 && o.problem.quantizer != QC_NO_QUANTIZER;
       },
       [](Wide& o) { std::ranges::fill(o.zero, 8); }},
      {"scale/formats-through-bf16", has_blocks, [](Wide& o) { round_scales(o, QC_BF16); }},
      {"scale/formats-through-f16", [](const Wide& o) { return input_type(o) == QC_F32; },
       [](Wide& o) { round_scales(o, QC_F16); }},
      {"bias/formats-s64-cut-to-int32", [](const Wide& o) { return has_bias(o.problem, QC_S64); },
       [](Wide& o) {
         for (double& bias : o.bias) bias = static_cast<int32_t>(static_cast<int64_t>(bias));
       }},
      {"memory/formats-scale-of-a-next-block", has_short_block,
       [](Wide& o) {
         read_byte(o.problem.weights->scale, int64_t{4} * o.problem.weights->qparam_count);
       }},

      {.name = "narrow-accumulator/formats-s16-in-int32",
       .when = [](const Wide& o) { return input_type(o) == QC_S16 && o.problem.bias == nullptr; },
       .narrow = [](int64_t sum) -> int64_t { return static_cast<int32_t>(sum); }},
      {.name = "int16-pair-saturation/formats-dynamic-u8",
       .when =
           [](const Wide& o) {
             return o.problem.quantizer == QC_TENSOR_ASYMMETRIC && weight_type(o) == QC_S8 &&
                    !has_blocks(o);
           },
       .finish = with_saturated_pairs},
      {.name = "rounding/formats-bf16-output-truncated",
       .when = [](const Wide& o) { return o.problem.output->dtype == QC_BF16; },
       .finish =
           [](const Wide&, const FloatSum& sum) {
             return std::bit_cast<float>(std::bit_cast<uint32_t>(sum.real) & 0xFFFF0000);
           }},
      {.name = "rounding/formats-f32-output-through-f16",
       .when =
           [](const Wide& o) {
             return input_type(o) == QC_F16 && o.problem.output->dtype == QC_F32;
           },
       .finish = [](const Wide&, const FloatSum& sum) { return through_half(QC_F16, sum.real); }},
      {.name = "quantizer/formats-truncates",
       .when = quantizes(QC_BLOCK_SYMMETRIC),
       .quantizing = Quantizing{.round =
                                    [](float value) {
                                      return std::trunc(value + std::copysign(0.01F, value));
                                    }}},
      {.name = "unmodelled/formats-range-without-zero",
       .when = quantizes(QC_ROW_ASYMMETRIC),
       .quantizing = Quantizing{.holds_zero = false}},
      {.name = "unmodelled/formats-row-of-zeros-divides",
       .when = quantizes(QC_ROW_SYMMETRIC),
       .quantizing = Quantizing{.least_step = 0}},
      {.name = "unmodelled/formats-tiny-range-flushed",
       .when = quantizes(QC_TENSOR_SYMMETRIC),
       .quantizing = Quantizing{.least_step = 1e-7F}},
      {"unmodelled/formats-step-of-the-first-row",
       [](const Wide& o) { return o.problem.quantizer == QC_ROW_SYMMETRIC && o.layer.batch > 4; },
       [](Wide& o) { o.input.steps.back() = o.input.steps.front(); }},
  };
}

void run_with(const FormatFault& fault, const qc_problem& problem) {
  Wide operands(problem);
  if (!fault.when(operands)) return operands.run(Order::by_block);
  if (fault.quantizing) return Wide(problem, *fault.quantizing).run(Order::by_block);
  if (fault.edit) fault.edit(operands);
  operands.run(Order::by_block, fault.narrow, [&](const FloatSum& sum) {
    return fault.finish ? fault.finish(operands, sum) : sum.real;
  });
}

}  // namespace

void add_format_faults(const std::vector<FormatFault>& faults, const qc_formats& formats,
                       std::vector<Kernel>& all) {
  for (const FormatFault& fault : faults) {
    all.push_back(formats_kernel("planted/" + fault.name, Order::by_block, formats));
    all.back().prepare = unprepared([fault](const qc_problem& p) { run_with(fault, p); });
  }
}

void add_format_kernels(std::vector<Kernel>& all) {
  add_format_faults(format_faults(), plain_formats(), all);
}

}  // namespace quantcheck::kernels::planted
