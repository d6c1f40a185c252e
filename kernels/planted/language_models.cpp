// Planted bugs in the formats of language models. Each kernel declares a whole family of formats,
// and is wrong in only one of them.
#include <quantcheck/encodings.h>

#include <algorithm>

#include "kernels/planted/format_fault.h"

namespace quantcheck::kernels::planted {
namespace {

auto has_encoding(const char* name) {
  return [wanted = qc_find_encoding(name)](const Wide& o) {
    return o.problem.weights->encoding != nullptr &&
           strcmp(o.problem.weights->encoding, wanted->name) == 0;
  };
}

// These are the integers and the two f16 values of one block, in an encoding with two levels.
struct Levels {
  int64_t place;  // This is the block's number within its superblock.
  int32_t sub_scale, sub_offset;
  float scale, offset;
};

auto misreading_levels(void (*misread)(Levels&)) {
  return [=](Wide& o) {
    const qc_tensor& w = *o.problem.weights;
    const int64_t each = qc_find_encoding(w.encoding)->superblock / w.block;
    for (int64_t i = 0; i < std::ssize(o.scale); ++i) {
      const float scale = w.super_scale[i / each];
      const float offset = w.super_offset != nullptr ? w.super_offset[i / each] : 0;
      Levels levels{i % each, qc_sub_scale(o.scale[i], scale), -qc_sub_scale(o.offset[i], offset),
                    scale, offset};
      misread(levels);
      o.scale[i] = levels.scale * static_cast<float>(levels.sub_scale);
      o.offset[i] = levels.offset * static_cast<float>(-levels.sub_offset);
    }
  };
}

auto misreading_scales(float (*misread)(float)) {
  return [=](Wide& o) { std::ranges::transform(o.scale, o.scale.begin(), misread); };
}

float truncating(float value) { return std::trunc(value + std::copysign(0.01F, value)); }

std::vector<FormatFault> encoding_faults() {
  return {
      {"lost-sign/llm-q4_0-scale", has_encoding("q4_0"),
       misreading_scales([](float scale) { return std::abs(scale); })},
      {"lost-sign/llm-q6_K-sub-scale", has_encoding("q6_K"),
       misreading_levels([](Levels& l) { l.sub_scale &= 255; })},
      {"lost-sign/llm-q8_K-input-scale", has_encoding("q3_K"),
       [](Wide& o) {
         for (float& step : o.input.steps) step = std::abs(step);
       }},
      {"sub-scale/llm-q4_K-upper-bit", has_encoding("q4_K"),
       misreading_levels([](Levels& l) { l.sub_scale &= l.place == 7 ? ~16 : ~0; })},
      {"sub-scale/llm-q4_K-lowest-bit", has_encoding("q4_K"),
       misreading_levels([](Levels& l) { l.sub_scale &= l.place == 2 ? ~1 : ~0; })},
      {"sub-scale/llm-q5_K-bit-of-an-offset", has_encoding("q5_K"),
       misreading_levels([](Levels& l) { l.sub_offset &= l.place == 5 ? ~2 : ~0; })},
      {"sub-scale/llm-iq4_xs-second-half", has_encoding("iq4_xs"),
       misreading_levels([](Levels& l) { l.sub_scale &= l.place >= 4 ? ~1 : ~0; })},
      {"sub-scale/llm-q2_K-swapped-nibbles", has_encoding("q2_K"), misreading_levels([](Levels& l) {
         if (l.place == 15) std::swap(l.sub_scale, l.sub_offset);
       })},
      {"table-entry/llm-iq4_nl-off-by-one", has_encoding("iq4_nl"),
       [](Wide& o) { o.table[14] -= 1; }},
      {"table-entry/llm-mxfp4-negative-half", has_encoding("mxfp4"),
       [](Wide& o) { o.table[9] = 0; }},
      {"scale/llm-q6_K-subnormal-flushed", has_encoding("q6_K"),
       misreading_levels([](Levels& l) { l.scale = std::abs(l.scale) < 0x1p-14F ? 0 : l.scale; })},
      {"scale/llm-nvfp4-subnormal-flushed", has_encoding("nvfp4"),
       misreading_scales([](float scale) { return scale < 0x1p-6F ? 0 : scale; })},
      {"scale/llm-mxfp4-through-f16", has_encoding("mxfp4"),
       misreading_scales([](float scale) { return through_half(QC_F16, scale); })},
      {"unmodelled/llm-mxfp4-least-scale-wraps", has_encoding("mxfp4"),
       misreading_scales([](float scale) { return scale == 0x1p-127F ? -INFINITY : scale; })},
      {.name = "quantizer/llm-q8_K-truncates",
       .when = has_encoding("q5_K"),
       .quantizing = Quantizing{.round = truncating}},
      {"dropped-tail/llm-q4_K-odd-superblock",
       [](const Wide& o) { return has_encoding("q4_K")(o) && o.blocks > 8 && o.blocks % 16 == 8; },
       [](Wide& o) {
         for (int64_t i = 0; i < std::ssize(o.scale); ++i) {
           if (i % o.blocks >= o.blocks - 8) o.scale[i] = o.offset[i] = 0;
         }
       }},
      {"unmodelled/llm-q5_0-last-fifth-bit", has_encoding("q5_0"),
       [](Wide& o) {
         for (size_t i = 31; i < o.weights.size(); i += 32) o.weights[i] &= 15;
       }},
      {"zero-point/llm-q4_1-skips-a-zero-scale", has_encoding("q4_1"),
       [](Wide& o) {
         for (size_t i = 0; i < o.scale.size(); ++i) o.offset[i] *= o.scale[i] == 0 ? 0 : 1;
       }},
      {"unmodelled/llm-q8_0-negates-minus-128", has_encoding("q8_0"),
       [](Wide& o) { std::ranges::replace(o.weights, -128, 128); }},
  };
}

std::vector<FormatFault> quantizer_faults() {
  const auto has_zero_points = [](const Wide& o) {
    return o.problem.quantizer == QC_ROW_ASYMMETRIC;
  };
  return {
      {.name = "quantizer/llm-unclamped-in-the-body",
       .when = has_zero_points,
       .quantizing =
           Quantizing{.wraps = [](size_t place, size_t length) { return place < length / 8 * 8; }}},
      {.name = "quantizer/llm-unclamped-in-the-tail",
       .when = has_zero_points,
       .quantizing = Quantizing{.wraps = [](size_t place,
                                            size_t length) { return place >= length / 8 * 8; }}},
  };
}

std::vector<FormatFault> other_faults() {
  const auto has_type = [](int32_t type) {
    return [=](const Wide& o) { return o.problem.weights->dtype == type; };
  };
  return {
      {"table-entry/llm-nf4-short-constant", has_type(QC_NF4),
       [](Wide& o) { o.table[3] = -0.39F; }},
      {"table-entry/llm-e4m3-subnormals-flushed", has_type(QC_E4M3),
       [](Wide& o) {
         for (float& value : o.table) value = std::abs(value) < 0x1p-6F ? 0 : value;
       }},
      {"zero-point/llm-input-zero-point-of-the-first-row",
       [](const Wide& o) { return o.problem.inputs[0]->block == o.layer.depth(); },
       [](Wide& o) {
         std::ranges::fill(o.input.zeros, float{o.input.zeros.empty() ? 0 : o.input.zeros[0]});
       }},
      {"block-index/llm-input-scale-of-the-block-before",
       [](const Wide& o) { return o.problem.inputs[0]->dtype == QC_E4M3; },
       [](Wide& o) {
         const int64_t blocks = qc_block_count(o.problem.inputs[0]);
         reindex(o.input.steps, [&](int64_t i) { return i % blocks == 0 ? i : i - 1; });
       }},
  };
}

}  // namespace

void add_language_model_kernels(std::vector<Kernel>& all) {
  add_format_faults(encoding_faults(), encoded_formats(), all);
  add_format_faults(quantizer_faults(), plain_formats(), all);
  add_format_faults(other_faults(), all_formats(), all);
}

}  // namespace quantcheck::kernels::planted
