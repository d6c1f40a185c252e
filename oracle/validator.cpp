#include "oracle/validator.h"

#include <algorithm>
#include <cmath>

namespace quantcheck {

void Validator::in_range(std::string_view field, int64_t value, int64_t low, int64_t high) {
  require(value >= low && value <= high, field, "", "{} is outside {} to {}", value, low, high);
}

void Validator::fits(std::string_view field, std::string_view key, int64_t value, DType type) {
  require(value >= lowest(type) && value <= highest(type), field, key,
          "{} is outside the range of {}", value, name_of(type));
}

void Validator::scale(std::string_view field, float value) {
  require(std::isfinite(value) && value > 0, field, ".scale",
          "{} is not a positive, finite float32", value);
}

void Validator::is_held(std::string_view field, std::string_view key, double value, DType type) {
  if (is_value_of(type, value)) return;
  require(false, field, key, "{} is not {} {}", value, name_of(type).starts_with('u') ? "a" : "an",
          name_of(type));
}

void Validator::size_limit(std::string_view field, std::string_view key, Shape shape) {
  // An empty batch must not excuse extents whose product overflows.
  require(nonempty_element_count(std::move(shape)) <= kMaxElements, field, key,
          "more than the limit of {} elements", kMaxElements);
}

void Validator::tensor(std::string_view field, const Tensor& t, bool has_allowed_type, Empty empty,
                       bool has_any_scales) {
  require(has_allowed_type, field, ".dtype", "{} is not allowed here", name_of(t.dtype));
  require(!t.shape.empty() && std::ssize(t.shape) <= kMaxRank, field, ".shape",
          "has {} dimensions; 1 to {} are allowed", t.shape.size(), kMaxRank);
  for (size_t i = 0; i < t.shape.size(); ++i) {
    const bool may_be_zero =
        empty == Empty::anywhere || (empty == Empty::batch && i == 0 && t.shape.size() > 1);
    require(t.shape[i] >= (may_be_zero ? 0 : 1), field, ".shape", "has an extent of {}",
            t.shape[i]);
  }
  if (ok()) size_limit(field, ".shape", t.shape);
  require(is_scale_type(t.scale_type), field, ".scale_dtype",
          "must be f32, f16, bf16, e8m0 or ue4m3");
  if (!ok()) return;
  for (const float value : t.scale) {
    if (!has_any_scales) scale(field, value);
    is_held(field, ".scale", value, t.scale_type);
  }
  for (const int32_t value : t.zero_point) {
    fits(field, ".zero_point", value, t.dtype);
    require(value == 0 || !has_table(t.dtype), field, ".zero_point", "{} has none",
            name_of(t.dtype));
  }
  require(t.scale.size() == t.zero_point.size(), field, ".zero_point",
          "has {} entries and scale has {}", t.zero_point.size(), t.scale.size());
  memory_strides(field, t);
}

void Validator::input(std::string_view field, const Tensor& t, bool has_allowed_type, Empty empty) {
  require(t.scale.size() == 1, field, ".scale", "must be one number");
  tensor(field, t, has_allowed_type, empty);
  require(t.offset.empty(), field, ".offset", "only weights have one");
  require(!t.has_block_scales() && t.scale_type == DType::f32 && t.encoding == Encoding::none &&
              t.super_scale.empty() && t.super_offset.empty(),
          field, "",
          "only weights and an FC's quantized input have a block, a scale_dtype or an encoding");
  if (ok() && is_float(t.dtype))
    require(t.scale[0] == 1 && t.zero_point[0] == 0, field, ".scale",
            "a float input holds its real values, and has no scale or zero point");
}

void Validator::output(std::string_view field, const Output& out, bool has_allowed_type) {
  if (out.scale) scale(field, *out.scale);
  require(has_allowed_type, field, ".dtype", "{} is not allowed here", name_of(out.dtype));
  require(out.scale || !is_quantized(out.dtype), field, ".scale", "is missing");
  require(out.scale || out.zero_point == 0, field, ".zero_point", "needs a scale");
  require(!out.scale || !is_float(out.dtype), field, ".scale",
          "an {} output is the real value and has no scale", name_of(out.dtype));
  fits(field, ".zero_point", out.zero_point, out.dtype);
  fits(field, ".min", out.lower_clamp(), out.dtype);
  fits(field, ".max", out.upper_clamp(), out.dtype);
  require(out.lower_clamp() <= out.upper_clamp(), field, ".min", "{} is above max {}",
          out.lower_clamp(), out.upper_clamp());
}

void Validator::memory_strides(std::string_view field, const Tensor& t) {
  if (t.strides.empty()) return;
  require(t.strides.size() == t.shape.size(), field, ".strides", "has {} entries for {} dimensions",
          t.strides.size(), t.shape.size());
  if (!ok()) return;
  std::vector<std::pair<int64_t, int64_t>> by_stride;
  for (size_t i = 0; i < t.shape.size(); ++i) {
    require(t.strides[i] >= 0 && t.strides[i] <= kMaxElements, field, ".strides",
            "{} is outside 0 to {}", t.strides[i], kMaxElements);
    if (t.shape[i] > 1) by_stride.emplace_back(t.strides[i], t.shape[i]);
  }
  if (!ok() || element_count(t.shape) == 0) return;
  std::ranges::sort(by_stride);
  int64_t covered = 1;
  for (const auto& [stride, extent] : by_stride) {
    require(stride >= covered, field, ".strides", "{} makes dimensions overlap in memory", stride);
    covered += stride * (extent - 1);
  }
  size_limit(field, ".strides", {covered});
}

void Validator::windows_fit(std::string_view field, const Geometry& geometry) {
  for (int i = 0; i < geometry.rank; ++i) {
    const Axis& axis = geometry.axes[i];
    require(geometry.output_size(i) >= 1, field, ".shape",
            "spatial axis {} has no output: size {}, window {}, pads {} and {}", i, axis.size,
            axis.kernel_span(), axis.pad_begin, axis.pad_end);
  }
}

}  // namespace quantcheck
