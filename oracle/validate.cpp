#include "oracle/validate.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "oracle/formats/quantizer.h"
#include "oracle/layout.h"
#include "oracle/operators/geometry.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

QUANTCHECK_VECTORIZED std::pair<int32_t, int32_t> range_of(const std::vector<int32_t>& values) {
  int32_t low = INT32_MAX;
  int32_t high = INT32_MIN;
  for (const int32_t value : values) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  return {low, high};
}

bool is_concat_type(DType type) { return is_8_bit(type) || type == DType::s32; }

// Keeps the first flaw. Checks that rely on earlier ones test `ok()` first.
class Validator {
 public:
  explicit Validator(const Case& test) : test_(test) {}

  std::optional<Flaw> unfilled() {
    in_range("threads", test_.threads, 1, kMaxThreads);
    in_range("form.version", test_.form.version, 0, kMaxAttribute);
    for (const int64_t gap : {test_.gaps.input, test_.gaps.output})
      in_range("row_gaps", gap, 0, kMaxElements);
    require(test_.gaps == RowGaps{} || has_rows(test_), "row_gaps", "",
            "only an FC or a channels-last conv has them");
    if (test_.is_concat()) {
      concat();
    } else {
      layer();
    }
    if (ok()) {
      const double bytes = bytes_to_judge(test_);
      require(bytes <= kMaxBytesToJudge, "output", "",
              "judging all the calls would take {:.1f} GiB, and the limit is {} GiB",
              bytes / 0x1p30, kMaxBytesToJudge / 0x1p30);
    }
    return flaw_;
  }

  std::optional<Flaw> data() {
    for (size_t i = 0; i < test_.inputs.size(); ++i) tensor_data(input_field(i), test_.inputs[i]);
    if (test_.is_concat()) return flaw_;
    tensor_data("weights", test_.weights);
    for (size_t i = 0; i < test_.earlier_calls.size(); ++i) {
      tensor_data(fmt::format("earlier_calls[{}].input", i), test_.earlier_calls[i].input);
    }
    if (test_.bias) bias_data(*test_.bias);
    return flaw_;
  }

 private:
  bool ok() const { return !flaw_; }

  template <class... Args>
  void require(bool holds, std::string_view field, std::string_view key,
               fmt::format_string<Args...> message, Args&&... args) {
    if (holds || flaw_) return;
    flaw_ = {std::string(field).append(key), fmt::format(message, std::forward<Args>(args)...)};
  }

  void in_range(std::string_view field, int64_t value, int64_t low, int64_t high) {
    require(value >= low && value <= high, field, "", "{} is outside {} to {}", value, low, high);
  }

  void fits(std::string_view field, std::string_view key, int64_t value, DType type) {
    require(value >= lowest(type) && value <= highest(type), field, key,
            "{} is outside the range of {}", value, name_of(type));
  }

  std::string input_field(size_t index) const {
    return test_.is_concat() ? fmt::format("inputs[{}]", index) : "input";
  }

  void scale(std::string_view field, float value) {
    require(std::isfinite(value) && value > 0, field, ".scale",
            "{} is not a positive, finite float32", value);
  }

  void size_limit(std::string_view field, std::string_view key, Shape shape) {
    // An empty batch must not excuse extents whose product overflows.
    std::ranges::replace(shape, 0, 1);
    require(element_count(shape) <= kMaxElements, field, key, "more than the limit of {} elements",
            kMaxElements);
  }

  // For all the calls together.
  void spaced_limit(Shape shape, int64_t gap) {
    shape.back() += gap;
    size_limit("row_gaps", "", shape);
    if (ok()) spaced_elements_ += element_count(shape);
    size_limit("row_gaps", "", {spaced_elements_});
  }

  void tensor(std::string_view field, const Tensor& t, bool has_allowed_type, bool may_be_empty) {
    require(has_allowed_type, field, ".dtype", "{} is not allowed here", name_of(t.dtype));
    require(!t.shape.empty() && std::ssize(t.shape) <= kMaxRank, field, ".shape",
            "has {} dimensions; 1 to {} are allowed", t.shape.size(), kMaxRank);
    for (size_t i = 0; i < t.shape.size(); ++i) {
      const bool zero_allowed = test_.is_concat() || (may_be_empty && i == 0 && t.shape.size() > 1);
      require(t.shape[i] >= (zero_allowed ? 0 : 1), field, ".shape", "has an extent of {}",
              t.shape[i]);
    }
    if (ok()) size_limit(field, ".shape", t.shape);
    for (const float value : t.scale) scale(field, value);
    for (const int32_t value : t.zero_point) fits(field, ".zero_point", value, t.dtype);
    require(t.scale.size() == t.zero_point.size(), field, ".zero_point",
            "has {} entries and scale has {}", t.zero_point.size(), t.scale.size());
    require(t.strides.empty() || test_.is_concat(), field, ".strides",
            "only concat inputs have it");
  }

  void activation(std::string_view field, const Tensor& t) {
    tensor(field, t,
           test_.is_concat() ? is_concat_type(t.dtype) : is_quantized(t.dtype) || is_float(t.dtype),
           true);
    require(t.scale.size() == 1, field, ".scale", "must be one number");
    require(t.block == 0 && t.offset.empty() && t.scale_type == DType::f32, field, "",
            "only weights have a block, an offset or a scale_dtype");
    if (ok() && is_float(t.dtype))
      require(t.scale[0] == 1 && t.zero_point[0] == 0, field, ".scale",
              "a float input holds its real values, and has no scale or zero point");
  }

  void output(std::string_view field, const Output& out) {
    if (out.scale) scale(field, *out.scale);
    const bool needs_scale = is_quantized(out.dtype) || test_.is_concat();
    if (test_.is_concat())
      require(is_concat_type(out.dtype), field, ".dtype", "concat writes u8, s8 or s32, not {}",
              name_of(out.dtype));
    require(is_concat_type(out.dtype) || is_quantized(out.dtype) || is_float(out.dtype), field,
            ".dtype", "{} is not allowed here", name_of(out.dtype));
    require(out.scale || !needs_scale, field, ".scale", "is missing");
    require(out.scale || out.zero_point == 0, field, ".zero_point", "needs a scale");
    if (is_float(out.dtype)) {
      require(!out.scale, field, ".scale", "an {} output is the real value and has no scale",
              name_of(out.dtype));
      require((!out.min && !out.max) || test_.has_float_sums(), field, out.min ? ".min" : ".max",
              "the f32 output of integer sums has no clamp");
    }
    require(!out.is_accumulator() || !test_.has_bias(DType::f32), "bias", ".dtype",
            "an s32 output with no scale is the accumulator, which has no place for an f32 bias");
    fits(field, ".zero_point", out.zero_point, out.dtype);
    fits(field, ".min", out.lower_clamp(), out.dtype);
    fits(field, ".max", out.upper_clamp(), out.dtype);
    require(out.lower_clamp() <= out.upper_clamp(), field, ".min", "{} is above max {}",
            out.lower_clamp(), out.upper_clamp());
  }

  void memory_strides(std::string_view field, const Tensor& t) {
    if (t.strides.empty()) return;
    require(t.strides.size() == t.shape.size(), field, ".strides",
            "has {} entries for {} dimensions", t.strides.size(), t.shape.size());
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
      require(stride >= covered, field, ".strides", "{} makes dimensions overlap in memory",
              stride);
      covered += stride * (extent - 1);
    }
    size_limit(field, ".strides", {covered});
  }

  void concat() {
    require(!test_.inputs.empty() && std::ssize(test_.inputs) <= kMaxListLength, "inputs", "",
            "has {} entries; 1 to {} are allowed", test_.inputs.size(), kMaxListLength);
    require(test_.earlier_calls.empty(), "earlier_calls", "", "concat has no prepared weights");
    require(test_.quantizer == Quantizer::none, "quantizer", "", "concat has none");
    for (size_t i = 0; i < test_.inputs.size() && ok(); ++i) {
      const std::string field = input_field(i);
      const Tensor& input = test_.inputs[i];
      activation(field, input);
      if (ok()) in_range("axis", test_.axis, 0, std::ssize(test_.input().shape) - 1);
      if (!ok()) return;
      Shape expected = test_.input().shape;
      if (input.shape.size() == expected.size()) expected[test_.axis] = input.shape[test_.axis];
      if (input.shape != expected) {
        require(false, field, ".shape", "{} differs from the first input's {} off axis {}",
                to_string(input.shape), to_string(test_.input().shape), test_.axis);
      }
      memory_strides(field, input);
    }
    if (ok()) size_limit("inputs", "", output_shape(test_));
    output("output", test_.output);
  }

  void windows() {
    for (const Window& window : test_.windows) {
      in_range("strides", window.stride, 1, kMaxAttribute);
      in_range("dilations", window.dilation, 1, kMaxAttribute);
      in_range("pads_begin", window.pad_begin, 0, kMaxAttribute);
      in_range("pads_end", window.pad_end, 0, kMaxAttribute);
      const bool transposed = test_.op == Op::conv_transpose;
      in_range("output_padding", window.output_padding, 0,
               transposed ? std::max(window.stride, window.dilation) - 1 : 0);
    }
  }

  void weights() {
    const Tensor& w = test_.weights;
    tensor("weights", w, is_weight_type(w.dtype), false);
    const size_t rank = test_.is_conv() ? test_.input().shape.size() : 2;
    require(w.shape.size() == rank, "weights", ".shape", "has {} dimensions, not {}",
            w.shape.size(), rank);
    in_range("groups", test_.groups, 1, test_.is_conv() ? kMaxElements : 1);
    if (!ok()) return;
    require(w.shape[0] % test_.groups == 0, "groups", "",
            "{} does not divide the {} output channels", test_.groups, w.shape[0]);
    in_range("weights.block", w.block, 0, kMaxElements);
    require(w.block == 0 || !test_.is_conv(), "weights", ".block", "only an FC has blocks");
    if (!ok()) return;
    const int64_t count = std::ssize(w.scale);
    if (w.block > 0) {
      require(count == w.shape[0] * w.blocks_per_channel(), "weights", ".scale",
              "has {} entries; give {} for each of the {} output channels", count,
              w.blocks_per_channel(), w.shape[0]);
    } else {
      require(count == 1 || count == test_.groups || count == w.shape[0], "weights", ".scale",
              "has {} entries; give 1, one per group ({}) or one per output channel ({})", count,
              test_.groups, w.shape[0]);
    }
    require(w.offset.empty() || std::ssize(w.offset) == count, "weights", ".offset",
            "has {} entries and scale has {}", w.offset.size(), count);
    require(is_float(w.scale_type), "weights", ".scale_dtype", "must be f32, f16 or bf16");
    if (!ok()) return;
    for (const float value : w.scale) is_held("weights", ".scale", value, w.scale_type);
    for (const float value : w.offset) is_held("weights", ".offset", value, w.scale_type);
  }

  void is_held(std::string_view field, std::string_view key, double value, DType type) {
    require(is_value_of(type, value), field, key, "{} is not an {}", value, name_of(type));
  }

  // Which types go together.
  void types() {
    const DType input = test_.input().dtype;
    const DType output = test_.output.dtype;
    require(is_float(input) || test_.quantizer == Quantizer::none, "quantizer", "",
            "only a float input has one");
    require(
        info_of(test_.quantizer).scope != QuantizerInfo::Scope::block || test_.weights.block > 0,
        "quantizer", "", "{} needs weights in blocks", name_of(test_.quantizer));
    require(
        test_.tolerance == Tolerance::steps || (!test_.has_float_sums() && output != DType::s16),
        "tolerance", "", "only an 8-bit range can be fitted");
    if (test_.has_float_sums()) {
      constexpr std::string_view kWhen = "a float input, blocks, offsets or a 16-bit float output";
      require(input != DType::s16, "input", ".dtype", "s16 does not go with {}", kWhen);
      require(is_float(output), "output", ".dtype", "must be a float with {}", kWhen);
      require(!test_.bias || is_float(test_.bias->dtype), "bias", ".dtype",
              "must be a float with {}", kWhen);
      return;
    }
    require(input != DType::s16 || output != DType::s32, "output", ".dtype",
            "s32 does not go with an s16 input");
    require(!test_.bias || test_.has_bias(DType::s32) || test_.has_bias(DType::f32) ||
                (test_.has_bias(DType::s64) && input == DType::s16),
            "bias", ".dtype", "must be s32 or f32{}", input == DType::s16 ? ", or s64" : "");
  }

  void call(const std::string& prefix, const Tensor& input, const Output& out) {
    const std::string field = prefix + "input";
    require(input.shape.back() % test_.groups == 0, "groups", "",
            "{} does not divide the {} input channels", test_.groups, input.shape.back());
    require(input.shape.back() / test_.groups == test_.weights.shape.back(),
            prefix.empty() ? "weights" : field, ".shape",
            "the weights take {} channels per group, and the input has {}",
            test_.weights.shape.back(), input.shape.back() / test_.groups);
    if (!ok()) return;
    const Geometry geometry = geometry_of(test_, input);
    for (int i = 0; i < geometry.rank; ++i) {
      require(geometry.output_size(i) >= 1, field, ".shape",
              "spatial axis {} has no output: size {}, window {}, pads {} and {}", i,
              geometry.axes[i].size, geometry.axes[i].kernel_span(), geometry.axes[i].pad_begin,
              geometry.axes[i].pad_end);
    }
    if (ok()) size_limit(prefix, "output", geometry.output_shape());
    if (ok() && test_.gaps.input > 0) spaced_limit(input.shape, test_.gaps.input);
    if (ok() && test_.gaps.output > 0) spaced_limit(geometry.output_shape(), test_.gaps.output);
    if (!ok()) return;
    multiply_adds_ += geometry.multiply_adds();
    require(multiply_adds_ <= kMaxMultiplyAdds, field, ".shape",
            "needs more than the limit of {} multiply-adds", kMaxMultiplyAdds);
    elements_ += element_count(input.shape);
    size_limit(field, ".shape", {elements_});
    output(prefix + "output", out);
  }

  void layer() {
    require(test_.inputs.size() == 1, "input", "", "is missing");
    if (ok()) activation("input", test_.input());
    if (!ok()) return;
    const size_t rank = test_.input().shape.size();
    require(!test_.is_conv() || rank >= 3, "input", ".shape",
            "has {} dimensions; a conv needs 3 to 5", rank);
    require(test_.windows.size() == (test_.is_conv() ? rank - 2 : 0), "strides", "",
            "needs one entry per spatial axis");
    windows();
    weights();
    if (ok()) call("", test_.input(), test_.output);
    types();
    in_range("earlier_calls", std::ssize(test_.earlier_calls), 0, kMaxListLength);
    for (size_t i = 0; i < test_.earlier_calls.size() && ok(); ++i) {
      const std::string prefix = fmt::format("earlier_calls[{}].", i);
      const Call& earlier = test_.earlier_calls[i];
      activation(prefix + "input", earlier.input);
      require(earlier.input.dtype == test_.input().dtype, prefix, "input.dtype",
              "differs from the last call's");
      require(earlier.output.dtype == test_.output.dtype &&
                  earlier.output.scale.has_value() == test_.output.scale.has_value(),
              prefix, "output.dtype", "differs from the last call's");
      require(earlier.input.shape.size() == rank, prefix, "input.shape",
              "has another rank than the last call's");
      if (ok()) call(prefix, earlier.input, earlier.output);
    }
  }

  void tensor_data(std::string_view field, const Tensor& t) {
    require(std::ssize(t.data) == element_count(t.shape), field, ".data",
            "has {} values, and the shape needs {}", t.data.size(), element_count(t.shape));
    for (size_t i = 0; i < t.data.size() && is_float(t.dtype); ++i)
      is_held(field, ".data", t.value(i), t.dtype);
    if (t.data.empty() || is_float(t.dtype)) return;
    const auto [low, high] = range_of(t.data);
    fits(field, ".data", low, t.dtype);
    fits(field, ".data", high, t.dtype);
  }

  void bias_data(const Bias& bias) {
    require(std::ssize(bias.data) == test_.output_channels(), "bias", ".data",
            "has {} values for {} output channels", bias.data.size(), test_.output_channels());
    for (const double value : bias.data) is_held("bias", ".data", value, bias.dtype);
  }

  const Case& test_;
  int64_t elements_ = 0;
  int64_t spaced_elements_ = 0;
  double multiply_adds_ = 0;
  std::optional<Flaw> flaw_;
};

}  // namespace

double bytes_to_judge(const Case& test) {
  // An output is held as a double by the reference, by each placement and by a failure.
  constexpr double kPerOutput = 64;
  constexpr double kPerValue = 12;
  double values = test.is_concat() ? 0 : element_count(test.weights.shape);
  double outputs = element_count(output_shape(test));
  for (const Tensor& input : test.inputs) values += memory_extent(input);
  if (test.weights.block > 0)
    values += static_cast<double>(test.output_channels() * test.weights.blocks_per_channel());
  // Float sums take a double for each input, and another for what quantizing loses.
  if (test.has_float_sums()) values += 1.5 * element_count(test.input().shape);
  for (const Call& call : test.earlier_calls) {
    values += element_count(call.input.shape);
    outputs += element_count(geometry_of(test, call.input).output_shape());
  }
  return kPerValue * values + kPerOutput * outputs;
}

std::optional<Flaw> find_shape_flaw(const Case& test) { return Validator(test).unfilled(); }

std::optional<Flaw> find_flaw(const Case& test) {
  Validator validator(test);
  if (std::optional<Flaw> flaw = validator.unfilled()) return flaw;
  return validator.data();
}

}  // namespace quantcheck
