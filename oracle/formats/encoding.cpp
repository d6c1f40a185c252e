#include "oracle/formats/encoding.h"

#include <quantcheck/encodings.h>

#include <algorithm>
#include <cmath>

namespace quantcheck {
namespace {

const qc_encoding& entry_of(Encoding encoding) {
  return *qc_encoding_at(static_cast<size_t>(encoding) - 1);
}

std::vector<EncodingInfo> all_encodings() {
  std::vector<EncodingInfo> all(names_of(Encoding{}).size());
  for (size_t i = 1; i < all.size(); ++i) {
    const qc_encoding& e = entry_of(static_cast<Encoding>(i));
    all[i] = {.dtype = static_cast<DType>(e.dtype),
              .zero_point = e.zero_point,
              .block = e.block,
              .superblock = e.superblock,
              .stored_scales = static_cast<DType>(e.scale_dtype),
              .has_offsets = e.offsets != 0,
              .lowest_sub_scale = e.sub.lowest,
              .highest_sub_scale = e.sub.highest,
              .is_for_weights = e.input != nullptr,
              .has_f16_sums = std::ranges::count(e.fields, QC_REAL_SUM, &qc_field::part) > 0};
    if (e.input != nullptr) all[i].input = from_name<Encoding>(e.input).value_or(Encoding::none);
  }
  for (const EncodingInfo& info : all) all[static_cast<size_t>(info.input)].is_for_inputs = true;
  return all;
}

double multiple_of(double value, double unit) { return unit == 0 ? 0 : value / unit; }

float scale_from_bits(DType type, uint32_t bits) {
  if (has_table(type)) return table_of(type)[bits];
  if (type == DType::f32) return std::bit_cast<float>(bits);
  return qc_half_to_float(static_cast<int32_t>(type), static_cast<uint16_t>(bits));
}

}  // namespace

Names names_of(Encoding) {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all{"none"};
    while (const qc_encoding* next = qc_encoding_at(all.size() - 1)) all.emplace_back(next->name);
    return all;
  }();
  return names;
}

const EncodingInfo& info_of(Encoding encoding) {
  static const std::vector<EncodingInfo> all = all_encodings();
  return all[static_cast<size_t>(encoding)];
}

std::vector<Encoding> weight_encodings() {
  std::vector<Encoding> all;
  for (size_t i = 0; i < names_of(Encoding{}).size(); ++i) {
    if (info_of(static_cast<Encoding>(i)).is_for_weights) all.push_back(static_cast<Encoding>(i));
  }
  return all;
}

void set_encoding(Tensor& tensor, Encoding encoding) {
  const EncodingInfo& info = info_of(encoding);
  tensor.encoding = encoding;
  tensor.dtype = info.dtype;
  tensor.block = info.block;
  tensor.scale_type = info.has_two_levels() ? DType::f32 : info.stored_scales;
}

void drop_encoding(Tensor& tensor) {
  tensor.encoding = Encoding::none;
  tensor.super_scale.clear();
  tensor.super_offset.clear();
}

double sub_scale(const Tensor& t, size_t block) {
  return multiple_of(t.scale[block],
                     t.super_scale[block / info_of(t.encoding).blocks_per_superblock()]);
}

double sub_offset(const Tensor& t, size_t block) {
  return multiple_of(t.offset[block],
                     t.super_offset[block / info_of(t.encoding).blocks_per_superblock()]);
}

void round_scales(Tensor& t) {
  const EncodingInfo& info = info_of(t.encoding);
  const auto round_all = [](std::vector<float>& list, DType type) {
    for (float& value : list) value = static_cast<float>(round_to(type, value));
  };
  const auto round_levels = [&](std::vector<float>& list, std::vector<float>& supers, double low,
                                double high) {
    round_all(list, t.scale_type);
    round_all(supers, info.stored_scales);
    // Lists of the wrong length stay invalid.
    if (supers.empty() || list.size() != supers.size() * info.blocks_per_superblock()) return;
    for (size_t i = 0; i < list.size(); ++i) {
      const double unit = supers[i / info.blocks_per_superblock()];
      const double times = std::clamp(std::nearbyint(multiple_of(list[i], unit)), low, high);
      list[i] = static_cast<float>(unit * times + 0.0);
    }
  };
  round_levels(t.scale, t.super_scale, info.lowest_sub_scale, info.highest_sub_scale);
  round_levels(t.offset, t.super_offset, -info.highest_sub_scale, 0);
}

Tensor decode_matrix(Encoding encoding, const Shape& shape, const uint8_t* bytes) {
  const qc_encoding& e = entry_of(encoding);
  const EncodingInfo& info = info_of(encoding);
  Tensor t{.shape = shape, .scale = {}, .zero_point = {}};
  set_encoding(t, encoding);
  t.data.reserve(element_count(shape));
  // A signed number without a bias is a byte in two's complement.
  const auto integer = [](uint32_t bits, int32_t least) {
    return least < 0 ? int32_t{static_cast<int8_t>(bits)} : static_cast<int32_t>(bits);
  };
  for (int64_t left = element_count(shape); left > 0; left -= e.superblock, bytes += e.bytes) {
    qc_parts parts{};
    qc_move_fields(&e, &parts, bytes, nullptr);
    for (int32_t k = 0; k < e.superblock; ++k)
      t.data.push_back(integer(parts.of[QC_CODES][k], lowest(t.dtype)));
    const auto stored = [&](qc_part part, size_t block) {
      return scale_from_bits(info.stored_scales, parts.of[part][info.has_two_levels() ? 0 : block]);
    };
    if (info.has_two_levels()) t.super_scale.push_back(stored(QC_SCALES, 0));
    if (info.has_two_levels() && info.has_offsets) t.super_offset.push_back(stored(QC_OFFSETS, 0));
    for (size_t b = 0; b < info.blocks_per_superblock(); ++b) {
      const auto add = [&](std::vector<float>& list, qc_part part, int32_t times) {
        list.push_back(stored(part, b) * static_cast<float>(info.has_two_levels() ? times : 1));
      };
      add(t.scale, QC_SCALES,
          integer(parts.of[QC_SUB_SCALES][b], e.sub.lowest + e.sub.bias) - e.sub.bias);
      if (info.has_offsets) add(t.offset, QC_OFFSETS, -integer(parts.of[QC_SUB_OFFSETS][b], 0));
    }
  }
  t.zero_point.assign(t.scale.size(), info.zero_point);
  return t;
}

}  // namespace quantcheck
