#include "oracle/operators/layer/checks.h"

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
    v_.input(field, t, is_quantized(t.dtype) || is_float(t.dtype));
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
    v_.tensor("weights", w, is_weight_type(w.dtype), Validator::Empty::never);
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
      v_.require(count == w.shape[0] * w.blocks_per_channel(), "weights", ".scale",
                 "has {} entries; give {} for each of the {} output channels", count,
                 w.blocks_per_channel(), w.shape[0]);
    } else {
      v_.require(count == 1 || count == test_.groups || count == w.shape[0], "weights", ".scale",
                 "has {} entries; give 1, one per group ({}) or one per output channel ({})", count,
                 test_.groups, w.shape[0]);
    }
    v_.require(w.offset.empty() || std::ssize(w.offset) == count, "weights", ".offset",
               "has {} entries and scale has {}", w.offset.size(), count);
    v_.require(is_float(w.scale_type), "weights", ".scale_dtype", "must be f32, f16 or bf16");
    if (!v_.ok()) return;
    for (const float value : w.scale) v_.is_held("weights", ".scale", value, w.scale_type);
    for (const float value : w.offset) v_.is_held("weights", ".offset", value, w.scale_type);
  }

  // Checks that the types go together.
  void types() {
    const DType input = test_.input().dtype;
    const DType output = test_.output.dtype;
    v_.require(is_float(input) || test_.quantizer == Quantizer::none, "quantizer", "",
               "only a float input has one");
    v_.require(
        info_of(test_.quantizer).scope != QuantizerInfo::Scope::block || test_.weights.block > 0,
        "quantizer", "", "{} needs weights in blocks", name_of(test_.quantizer));
    v_.require(
        test_.tolerance == Tolerance::steps || (!test_.has_float_sums() && output != DType::s16),
        "tolerance", "", "only an 8-bit range can be fitted");
    if (test_.has_float_sums()) {
      constexpr std::string_view kWhen = "a float input, blocks, offsets or a 16-bit float output";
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
