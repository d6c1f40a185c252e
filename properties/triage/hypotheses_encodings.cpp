// These hypotheses model kernels that misread the sign of a scale, a scale in two levels, or a
// table.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "oracle/formats/encoding.h"
#include "properties/triage/hypothesis.h"

namespace quantcheck {
namespace {

const EncodingInfo& encoding_of(const Case& test) { return info_of(test.weights.encoding); }
bool has_two_levels(const Case& test) { return encoding_of(test).has_two_levels(); }
bool has_block_weights(const Case& test) { return test.weights.block > 0; }

// Levels holds what a kernel reads for one block: its integers, and its superblock's two floats.
struct Levels {
  int64_t sub_scale = 0;
  int64_t sub_offset = 0;  // This is stored without its sign.
  float scale = 0;
  float offset = 0;
};

// A Places is a range of the blocks within each superblock, in sixteenths of the superblock.
struct Places {
  size_t first = 0;
  size_t end = 16;
};

std::function<void(Tensor&)> misreading(const std::function<void(Levels&)>& misread,
                                        Places places = {}) {
  return [=](Tensor& w) {
    const size_t each = info_of(w.encoding).blocks_per_superblock();
    const bool has_offsets = !w.offset.empty();
    for (size_t i = 0; i < w.scale.size(); ++i) {
      if (const size_t place = i % each * 16 / each; place < places.first || place >= places.end)
        continue;
      Levels levels{std::llround(sub_scale(w, i)),
                    has_offsets ? -std::llround(sub_offset(w, i)) : 0, w.super_scale[i / each],
                    has_offsets ? w.super_offset[i / each] : 0};
      misread(levels);
      w.scale[i] = levels.scale * static_cast<float>(levels.sub_scale);
      if (has_offsets) w.offset[i] = levels.offset * static_cast<float>(-levels.sub_offset);
    }
  };
}

void add_lost_signs(Hypotheses& all) {
  const auto add = [&](std::string what, float (*read)(float)) {
    add_weights_edit(all, Cause::lost_sign, std::move(what), &Case::has_float_sums,
                     [=](Tensor& w) { std::ranges::transform(w.scale, w.scale.begin(), read); });
  };
  add("a scale of the weights is read without its sign", [](float s) { return std::abs(s); });
  add("a negative scale of the weights is taken to be 0",
      [](float s) { return std::max(s, 0.0F); });
  const auto add_level = [&](std::string what, void (*misread)(Levels&)) {
    add_weights_edit(all, Cause::lost_sign, std::move(what), has_two_levels, misreading(misread));
  };
  add_level("a superblock's scale is read without its sign",
            [](Levels& l) { l.scale = std::abs(l.scale); });
  add_level("a superblock's offset is read without its sign",
            [](Levels& l) { l.offset = std::abs(l.offset); });
  add_level("a signed sub-scale is read as an unsigned byte",
            [](Levels& l) { l.sub_scale &= 255; });
}

// Adds the mistakes in the integers of some blocks, which `where` names. `blocks` is the number of
// blocks in a superblock that those words assume, or 0 for any number.
void add_sub_scales_at(Hypotheses& all, Places places, size_t blocks, const std::string& where) {
  const auto add = [&](const std::string& what, bool needs_offsets, int64_t bit,
                       const std::function<void(Levels&)>& misread) {
    const auto applies = [=](const Case& test) {
      const EncodingInfo& info = encoding_of(test);
      return info.has_two_levels() && (blocks == 0 || blocks == info.blocks_per_superblock()) &&
             (info.has_offsets || !needs_offsets) &&
             bit <= info.highest_sub_scale - info.lowest_sub_scale;
    };
    add_weights_edit(all, Cause::sub_scale, what + " in " + where, applies,
                     misreading(misread, places));
  };
  for (int place = 0; place < 8; ++place) {
    const int64_t bit = int64_t{1} << place;
    add(fmt::format("bit {} of the sub-scale is lost", place), false, bit,
        [=](Levels& l) { l.sub_scale &= ~bit; });
    add(fmt::format("bit {} of the sub-offset is lost", place), true, bit,
        [=](Levels& l) { l.sub_offset &= ~bit; });
  }
  add("the upper two bits of the sub-scale are lost", false, 32,
      [](Levels& l) { l.sub_scale &= 15; });
  add("the upper two bits of the sub-offset are lost", true, 32,
      [](Levels& l) { l.sub_offset &= 15; });
  add("the sub-scale keeps the 32 that was added to store it", false, 32,
      [](Levels& l) { l.sub_scale += 32; });
  add("the sub-scale and the sub-offset are swapped", true, 1,
      [](Levels& l) { std::swap(l.sub_scale, l.sub_offset); });
}

void add_sub_scales(Hypotheses& all) {
  add_sub_scales_at(all, {}, 0, "every block");
  add_sub_scales_at(all, {0, 8}, 0, "the first half of each superblock");
  add_sub_scales_at(all, {8, 16}, 0, "the second half of each superblock");
  for (const size_t blocks : {8, 16}) {
    for (size_t b = 0; b < blocks; ++b)
      add_sub_scales_at(all, {b * 16 / blocks, (b + 1) * 16 / blocks}, blocks,
                        fmt::format("block {} of each superblock", b));
  }
}

double least_normal(DType type) {
  if (type == DType::ue4m3 || type == DType::e4m3) return 0x1p-6;
  return type == DType::f16 || type == DType::e5m2 ? 0x1p-14 : 0;
}

void add_superblock_mistakes(Hypotheses& all) {
  add_weights_edit(all, Cause::scale, "a subnormal scale is taken to be 0", has_block_weights,
                   [](Tensor& w) {
                     for (float& scale : w.scale)
                       scale = std::abs(scale) < least_normal(w.scale_type) ? 0 : scale;
                   });
  add_weights_edit(all, Cause::scale, "a superblock's subnormal scale is taken to be 0",
                   has_two_levels, misreading([](Levels& l) {
                     l.scale = std::abs(l.scale) < least_normal(DType::f16) ? 0 : l.scale;
                   }));
  add_weights_edit(all, Cause::dropped_tail, "the last superblock is left out of the sum",
                   has_two_levels, [](Tensor& w) {
                     const size_t each = info_of(w.encoding).blocks_per_superblock();
                     const size_t blocks = w.blocks_per_row();
                     for (size_t i = 0; i < w.scale.size(); ++i) {
                       if (i % blocks < blocks - each) continue;
                       w.scale[i] = 0;
                       if (!w.offset.empty()) w.offset[i] = 0;
                     }
                   });
  all.back().is_telling = [](const Case& test) {
    return test.weights.shape.back() > encoding_of(test).superblock;
  };
}

// Models a kernel whose table has another value for `code`. That value is not known, so it is
// fitted to the output that depends on it most, relative to that output's bound.
Model model_of_entry(int32_t code) {
  return [code](const Observation& seen) -> Misses {
    const Tensor& w = seen.test.weights;
    if (!has_table(w.dtype) || bits_of(w.dtype) != 4) return std::nullopt;
    Case marks = seen.test;
    marks.weights.dtype = DType::u4;
    marks.weights.offset.clear();
    for (int32_t& own : marks.weights.data) own = own == code ? 1 : 0;
    const Values gains = reference_of(marks).sums;
    Reference imagined = seen.reference;
    const auto clarity = [&](size_t i) {
      const bool is_clamped = seen.got[i] <= seen.test.output.lower_clamp() ||
                              seen.got[i] >= seen.test.output.upper_clamp();
      return is_clamped || gains[i] == 0 ? 0 : std::abs(gains[i]) / imagined.bounds[i];
    };
    if (seen.wrong.empty()) return std::nullopt;
    const size_t best = std::ranges::max(seen.wrong, {}, clarity);
    if (!(clarity(best) > 0)) return seen.wrong;
    const double change = (seen.got[best] - imagined.real(best)) / gains[best];
    const int precision = info_of(seen.test.output.dtype).precision;
    const double doubt =
        (imagined.bounds[best] + std::ldexp(std::abs(seen.got[best]), -precision)) /
        std::abs(gains[best]);
    for (size_t i = 0; i < gains.size(); ++i) {
      imagined.sums[i] += change * gains[i];
      imagined.bounds[i] += doubt * std::abs(gains[i]);
    }
    return judge(seen.test, imagined, seen.got, seen.accuracy).wrong();
  };
}

void add_table_entries(Hypotheses& all) {
  for (int32_t code = 0; code < 16; ++code) {
    // A fitted value explains any one output, and any outputs whose weights all have one code.
    all.push_back({Cause::table_entry, fmt::format("the table has a wrong value for code {}", code),
                   model_of_entry(code), [](const Case& test) {
                     const std::vector<int32_t>& codes = test.weights.data;
                     return test.output_channels() > 1 &&
                            std::ranges::count(codes, codes.front()) < std::ssize(codes) / 2;
                   }});
  }
  const auto has_fp8 = [](const Case& test) { return is_fp8(test.weights.dtype); };
  add_weights_edit(all, Cause::table_entry, "a subnormal weight is taken to be 0", has_fp8,
                   [](Tensor& w) {
                     for (size_t i = 0; i < w.data.size(); ++i) {
                       if (std::abs(w.value(i)) < least_normal(w.dtype)) w.data[i] = 0;
                     }
                   });
  const auto has_lookup = [](const Case& test) { return has_table(test.weights.dtype); };
  add_weights_edit(all, Cause::table_entry, "the codes are used as integers, without the table",
                   has_lookup, [](Tensor& w) { w.dtype = DType::u8; });
}

}  // namespace

void add_encoding_hypotheses(Hypotheses& all) {
  add_lost_signs(all);
  add_sub_scales(all);
  add_superblock_mistakes(all);
  add_table_entries(all);
}

}  // namespace quantcheck
