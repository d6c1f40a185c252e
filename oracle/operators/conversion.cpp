// A conversion keeps each real value, and changes how it is stored. quantize turns floats into
// codes, dequantize turns codes into floats, and requantize gives codes other parameters.
//
// An infinite input of quantize goes to the end of the output's range. A NaN has no right result,
// so no case holds one.
#include "oracle/operators/weightless.h"
#include "oracle/vectorized.h"

namespace quantcheck {
namespace {

// This stands for infinity in a sum. It is past every float32, and keeps all arithmetic finite.
constexpr double kPastEveryFloat = 0x1p129;

QUANTCHECK_VECTORIZED void widen_to_finite(const int32_t* bits, double* __restrict values,
                                           size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const double value = std::bit_cast<float>(bits[i]);
    const double raised = value < -kPastEveryFloat ? -kPastEveryFloat : value;
    values[i] = raised > kPastEveryFloat ? kPastEveryFloat : raised;
  }
}

class Conversion final : public Weightless {
 public:
  explicit Conversion(Op op)
      : Weightless(op, {.has_clamp = false, .has_infinities = op == Op::quantize}, {}) {}

  void validate(const Case& test, Validator& v) const override {
    const auto suits = [](bool is_real, DType type) {
      return is_real ? is_float(type) : is_quantized(type);
    };
    v.input("input", test.input(), suits(op_ == Op::quantize, test.input().dtype));
    v.output("output", test.output, suits(op_ == Op::dequantize, test.output.dtype));
  }

  Reference reference(const Case&, const Tensor& input) const override {
    Reference result{.shape = input.shape, .scalings = {scaling_of(input)}};
    if (op_ != Op::quantize) {
      result.sums = centered(input);
      return result;
    }
    // A value with 24 significant bits may round as the zero point is added to it.
    result.scalings[0].power_of_two = false;
    result.sums.resize(input.data.size());
    widen_to_finite(input.data.data(), result.sums.data(), input.data.size());
    return result;
  }

  Interval error_range(const Case& test, const Reference& reference, size_t index,
                       const Precision& precision) const override {
    if (op_ == Op::requantize) return Operator::error_range(test, reference, index, precision);
    return either_way(scaling_error(test, reference, index, {}));
  }

  // Below the normal range of float32, rounding errors are no longer relative.
  std::optional<std::string> find_breach(const Contract&, const Case& test,
                                         std::span<const Reference>) const override {
    const double scale =
        op_ == Op::quantize ? test.output.scale.value_or(1) : test.input().scale[0];
    if (op_ == Op::requantize || (scale >= 0x1p-100 && scale <= 0x1p100)) return std::nullopt;
    return "the scale takes results outside the normal range of float32";
  }

  void add_features(FeatureList& list) const override {
    add_element_count(list);
    Weightless::add_features(list);
  }
};

}  // namespace

const Operator& quantize_operator() { return module_for<Conversion, Op::quantize>(); }
const Operator& dequantize_operator() { return module_for<Conversion, Op::dequantize>(); }
const Operator& requantize_operator() { return module_for<Conversion, Op::requantize>(); }

}  // namespace quantcheck
