// Weightless is the base of the operators on u8, s8 and s16 activations that have no weights. Each
// is defined as: dequantize the inputs, apply a real function, and quantize the result.
#pragma once

#include "oracle/conditions/features.h"
#include "oracle/operators/attributes.h"
#include "oracle/operators/errors.h"
#include "oracle/validator.h"

namespace quantcheck {

class Weightless : public Operator {
 public:
  Weightless(Op op, Operands given, std::vector<const Attribute*> own);

  Shape output_shape(const Case&, const Tensor& input) const override { return input.shape; }
  std::optional<std::string> find_unknown_format(const Formats& formats,
                                                 const Case& test) const override;
  // Adds the features of the scales, and one for each of the operator's attributes that has a
  // single value.
  void add_features(FeatureList& list) const override;
  std::vector<Trait> traits() const override { return {{trait_, condition_}}; }

  // Gives the least and the greatest factor that turns a step of an input into output steps.
  virtual Interval scale_ratios(const Case& test) const;

 protected:
  // Checks that there are `count` inputs, and that they and the output hold codes.
  static void validate_codes(const Case& test, Validator& v, size_t count = 1);
  // Checks that a list has one entry for each dimension of the input.
  static void validate_length(const Case& test, const Attribute& list, Validator& v);

  // Gives scale_ratios() for an operator that multiplies its two inputs.
  static Interval ratio_of_product(const Case& test);
  static Scaling scaling_of(const Tensor& input);
  // Returns each code less the zero point.
  static std::vector<double> centered(const Tensor& input);

  // These three serve the operators that add up `count` codes, and divide the sum.
  static Scaling scaling_of_sum(const Tensor& input, int64_t count, int64_t divisor);
  static bool sum_fits_int32(const Tensor& input, int64_t count);
  struct Terms {  // This is the view of the input that one output adds up.
    int64_t first;
    Shape shape;
    Shape strides;
  };
  static double mean_error(const Case& test, const Reference& reference, size_t index,
                           const Precision& precision, const Terms& terms);

  // Adds `elements`, which counts the outputs.
  static void add_element_count(FeatureList& list);

  const Op op_;

 private:
  std::string trait_;
  std::string condition_;
};

// Returns the one instance of a module that serves several operators.
template <class Module, Op op>
const Operator& module_for() {
  static const Module module(op);
  return module;
}

}  // namespace quantcheck
