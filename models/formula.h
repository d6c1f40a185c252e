// A Formula gives the right values of an elementwise node that no case can hold, such as a batch
// normalization, a reciprocal square root, or a float ReLU between two quantized layers.
//
// It serves only to judge that node inside its model. No search draws such nodes, so its bounds are
// generous ones that were not fitted to any library.
#pragma once

#include <cmath>

#include "models/quantization.h"
#include "oracle/judge.h"

namespace quantcheck {

// Each element of a tensor is known to lie from `low` to `high`. Both are empty if the element is
// known to be `middle`.
struct Bounded {
  Shape shape;
  Values middle;
  Values low;
  Values high;
};

struct Formula {
  static constexpr size_t kMostOperands = 4;
  // `size` is that of the terms, on which a float32 error depends as much as on the result.
  struct Result {
    double value;
    double size = 0;
  };
  using Function = Result (*)(const std::array<double, kMostOperands>&);

  // An operand is the node's next input that is not a constant, unless it has values of its own.
  struct Operand {
    std::optional<Bounded> constant;
    std::optional<Quantization> quantization;
  };

  Function function = nullptr;
  std::vector<Operand> operands;
  Interval clamp{-HUGE_VAL, HUGE_VAL};
  std::optional<Quantization> output;

  void add_constant(double value) { operands.push_back({Bounded{{}, {value}}}); }
  // True if the node only quantizes or dequantizes.
  bool converts() const;
  // The inputs and the result have codes where they are quantized. The result's middle is not
  // rounded. Where it is not finite, any value is right. Throws Error if the shapes do not fit.
  Bounded evaluate(std::vector<Bounded> inputs) const;
};

// Returns the function of the ONNX operator with this name, or null. An operator's attributes are
// its last operands. There are three more names: "Rsqrt", "SquaredDifference", and "Affine" for
// x * a + (b - c).
Formula::Function function_named(std::string_view name);

}  // namespace quantcheck
