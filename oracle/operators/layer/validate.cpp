#include "oracle/operators/layer/checks.h"

#include <cmath>

#include "oracle/formats/encoding.h"
#include "oracle/formats/quantizer.h"

namespace quantcheck {
namespace {

class LayerValidator {
 public:
  LayerValidator(const Case& test, Validator& validator) : test_(test), v_(validator) {}

  void run() {
    input("input", test_.input());
    if (!v_.ok()) return;
    for (const Window& window : test_.windows)
      v_.in_range("output_padding", window.output_padding, 0,
                  std::max(window.stride, window.dilation) - 1);
    weights();
    if (v_.ok()) call("", test_.input(), test_.output);
    types();
    v_.in_range("earlier_calls", std::ssize(test_.earlier_calls), 0, kMaxListLength);
    for (size_t i = 0; i < test_.earlier_calls.size() && v_.ok(); ++i) {
      const std::string prefix = fmt::format("earlier_calls[{}].", i);
      const Call& earlier = test_.earlier_calls[i];
      input(prefix + "input", earlier.input);
      v_.require(earlier.input.dtype == test_.input().dtype, prefix, "input.dtype",
                 "differs from the last call's");
      v_.require(earlier.input.block == test_.input().block &&
                     earlier.input.scale_type == test_.input().scale_type &&
                     earlier.input.encoding == test_.input().encoding,
                 prefix, "input",
                 "has another block, scale_dtype or encoding than the last call's");
      v_.require(earlier.output.dtype == test_.output.dtype &&
                     earlier.output.scale.has_value() == test_.output.scale.has_value(),
                 prefix, "output.dtype", "differs from the last call's");
      v_.require(earlier.input.shape.size() == test_.input().shape.size(), prefix, "input.shape",
                 "has another rank than the last call's");
      if (v_.ok()) call(prefix, earlier.input, earlier.output);
    }
  }

 private:
  void input(std::string_view field, const Tensor& t) {
    v_.require(t.block >= 0 && t.block <= kWholeRow, field, ".block", "{} is outside 0 to {}",
               t.block, kWholeRow);
    v_.require(t.block == 0 || test_.windows.empty(), field, ".block", "only an FC has blocks");
    if (!t.has_block_scales()) return v_.input(field, t, is_layer_input_type(t.dtype));
    v_.tensor(field, t, is_layer_input_type(t.dtype), Validator::Empty::batch,
              /*has_any_scales=*/t.block != kWholeRow);
    v_.require(t.offset.empty(), field, ".offset", "only weights have one");
    if (!v_.ok()) return;
    const Shape grid = t.block_grid();
    v_.require(std::ssize(t.scale) == element_count(grid), field, ".scale",
               "has {} entries; give {} for each of the {} rows", t.scale.size(), grid[1], grid[0]);
    v_.require(info_of(t.encoding).is_for_inputs, field, ".encoding", "{} is only for weights",
               name_of(t.encoding));
    if (v_.ok()) encoding(field, t);
  }

  // Checks that the tensor holds only what its encoding can store. Its other lists must be valid.
  void encoding(std::string_view field, const Tensor& t) {
    const EncodingInfo& info = info_of(t.encoding);
    const std::string_view name = name_of(t.encoding);
    if (t.encoding != Encoding::none) {
      Tensor due;
      set_encoding(due, t.encoding);
      v_.require(t.dtype == due.dtype, field, ".dtype", "{} has {}", name, name_of(due.dtype));
      v_.require(t.block == due.block, field, ".block", "{} has {}", name, due.block);
      v_.require(t.scale_type == due.scale_type, field, ".scale_dtype", "{} has {}", name,
                 name_of(due.scale_type));
      v_.require(std::ranges::count(t.zero_point, info.zero_point) == std::ssize(t.zero_point),
                 field, ".zero_point", "{} has {}", name, info.zero_point);
      v_.require(t.offset.empty() != info.has_offsets, field, ".offset", "{} {}", name,
                 info.has_offsets ? "needs it" : "has none");
      v_.require(t.shape.back() % info.superblock == 0, field, ".shape",
                 "{} needs a depth that is a multiple of {}", name, info.superblock);
    }
    if (!v_.ok()) return;
    levels(field, t, ".super_scale", t.super_scale, t.scale, info.lowest_sub_scale,
           info.highest_sub_scale);
    levels(field, t, ".super_offset", t.super_offset, t.offset, -info.highest_sub_scale, 0);
  }

  // Checks that each of `values` is its superblock's times an integer from `low` to `high`.
  void levels(std::string_view field, const Tensor& t, std::string_view key,
              const std::vector<float>& supers, const std::vector<float>& values, int32_t low,
              int32_t high) {
    const EncodingInfo& info = info_of(t.encoding);
    if (!info.has_two_levels())
      return v_.require(supers.empty(), field, key, "only an encoding with two levels has it");
    const size_t each = info.blocks_per_superblock();
    v_.require(supers.size() * each == values.size(), field, key, "has {} entries, and needs {}",
               supers.size(), values.size() / each);
    for (const float value : supers) v_.is_held(field, key, value, info.stored_scales);
    for (size_t i = 0; i < values.size() && v_.ok(); ++i) {
      const double unit = supers[i / each];
      const double times = unit == 0 ? 0 : std::nearbyint(values[i] / unit);
      v_.require(times >= low && times <= high && times * unit == values[i], field, key,
                 "{} times no integer from {} to {} gives the {} of block {}", supers[i / each],
                 low, high, values[i], i);
    }
  }

  void output(std::string_view field, const Output& out) {
    v_.output(field, out,
              is_quantized(out.dtype) || is_float(out.dtype) || out.dtype == DType::s32);
    v_.require(!is_float(out.dtype) || (!out.min && !out.max) || test_.has_float_sums(), field,
               out.min ? ".min" : ".max", "the f32 output of integer sums has no clamp");
    v_.require(
        !out.is_accumulator() || !test_.has_bias(DType::f32), "bias", ".dtype",
        "an s32 output with no scale is the accumulator, which has no place for an f32 bias");
  }

  // Limits the memory that all the calls' rows take with their gaps.
  void spaced_limit(Shape shape, int64_t gap) {
    shape.back() += gap;
    v_.size_limit("row_gaps", "", shape);
    if (v_.ok()) spaced_elements_ += element_count(shape);
    v_.size_limit("row_gaps", "", {spaced_elements_});
  }

  void weights() {
    const Tensor& w = test_.weights;
    v_.tensor("weights", w, is_weight_type(w.dtype), Validator::Empty::never,
              /*has_any_scales=*/test_.has_float_sums());
    const size_t rank = test_.windows.size() + 2;
    v_.require(w.shape.size() == rank, "weights", ".shape", "has {} dimensions, not {}",
               w.shape.size(), rank);
    if (!v_.ok()) return;
    v_.require(w.shape[0] % test_.groups == 0, "groups", "",
               "{} does not divide the {} output channels", test_.groups, w.shape[0]);
    v_.in_range("weights.block", w.block, 0, kMaxElements);
    v_.require(w.block == 0 || test_.windows.empty(), "weights", ".block", "only an FC has blocks");
    if (!v_.ok()) return;
    const int64_t count = std::ssize(w.scale);
    if (w.block > 0) {
      v_.require(count == w.shape[0] * w.blocks_per_row(), "weights", ".scale",
                 "has {} entries; give {} for each of the {} output channels", count,
                 w.blocks_per_row(), w.shape[0]);
    } else {
      v_.require(count == 1 || count == test_.groups || count == w.shape[0], "weights", ".scale",
                 "has {} entries; give 1, one per group ({}) or one per output channel ({})", count,
                 test_.groups, w.shape[0]);
    }
    v_.require(w.offset.empty() || std::ssize(w.offset) == count, "weights", ".offset",
               "has {} entries and scale has {}", w.offset.size(), count);
    v_.require(w.offset.empty() || is_float(w.scale_type), "weights", ".offset",
               "{} cannot hold one", name_of(w.scale_type));
    v_.require(w.encoding == Encoding::none || info_of(w.encoding).is_for_weights, "weights",
               ".encoding", "{} is only for inputs", name_of(w.encoding));
    if (!v_.ok()) return;
    for (const float value : w.offset) v_.is_held("weights", ".offset", value, w.scale_type);
    encoding("weights", w);
  }

  // Checks that the types go together.
  void types() {
    const DType input = test_.input().dtype;
    const DType output = test_.output.dtype;
    v_.require(is_float(input) || test_.quantizer == Quantizer::none, "quantizer", "",
               "only a float input has one");
    const bool has_blocks = quantizes_blocks(test_.quantizer);
    v_.require(!has_blocks || input_block(test_) > 0, "quantizer", "",
               "{} needs weights in blocks, or input.block", name_of(test_.quantizer));
    v_.require(has_blocks || !is_float(input) || test_.input().block == 0, "input", ".block",
               "a float input has one only for a quantizer that works in blocks");
    v_.require(test_.sums == Sums::f32 || test_.has_float_sums(), "sums", "",
               "this layer has integer sums");
    v_.require(
        test_.tolerance == Tolerance::steps || (!test_.has_float_sums() && output != DType::s16),
        "tolerance", "", "only an 8-bit range can be fitted");
    if (test_.has_float_sums()) {
      constexpr std::string_view kWhen =
          "a float input, blocks, offsets, a table or a 16-bit float output";
      v_.require(input != DType::s16, "input", ".dtype", "s16 does not go with {}", kWhen);
      v_.require(is_float(output), "output", ".dtype", "must be a float with {}", kWhen);
      v_.require(!test_.bias || is_float(test_.bias->dtype), "bias", ".dtype",
                 "must be a float with {}", kWhen);
      return;
    }
    v_.require(input != DType::s16 || output != DType::s32, "output", ".dtype",
               "s32 does not go with an s16 input");
    v_.require(!test_.bias || test_.has_bias(DType::s32) || test_.has_bias(DType::f32) ||
                   (test_.has_bias(DType::s64) && input == DType::s16),
               "bias", ".dtype", "must be s32 or f32{}", input == DType::s16 ? ", or s64" : "");
  }

  void call(const std::string& prefix, const Tensor& in, const Output& out) {
    const std::string field = prefix + "input";
    v_.require(in.shape.back() % test_.groups == 0, "groups", "",
               "{} does not divide the {} input channels", test_.groups, in.shape.back());
    v_.require(in.shape.back() / test_.groups == test_.weights.shape.back(),
               prefix.empty() ? "weights" : field, ".shape",
               "the weights take {} channels per group, and the input has {}",
               test_.weights.shape.back(), in.shape.back() / test_.groups);
    if (!v_.ok()) return;
    const Geometry geometry = geometry_of(test_, in);
    v_.windows_fit(field, geometry);
    if (v_.ok()) v_.size_limit(prefix, "output", geometry.output_shape());
    if (v_.ok() && test_.gaps.input > 0) spaced_limit(in.shape, test_.gaps.input);
    if (v_.ok() && test_.gaps.output > 0) spaced_limit(geometry.output_shape(), test_.gaps.output);
    if (!v_.ok()) return;
    multiply_adds_ += geometry.multiply_adds();
    v_.require(multiply_adds_ <= kMaxMultiplyAdds, field, ".shape",
               "needs more than the limit of {} multiply-adds", kMaxMultiplyAdds);
    elements_ += element_count(in.shape);
    v_.size_limit(field, ".shape", {elements_});
    output(prefix + "output", out);
  }

  const Case& test_;
  Validator& v_;
  int64_t elements_ = 0;
  int64_t spaced_elements_ = 0;
  double multiply_adds_ = 0;
};

}  // namespace

void validate_layer(const Case& test, Validator& validator) {
  LayerValidator(test, validator).run();
}

}  // namespace quantcheck
