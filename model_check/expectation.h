// An Expectation is what the oracle says about one step of a model, given that step's inputs.
#pragma once

#include "model_check/plan.h"
#include "models/export/answer.h"

namespace quantcheck {

// A runtime picks a kernel for each node, so a node is right if it meets any of these.
struct Allowances {
  std::vector<Accuracy> accuracies{Accuracy()};
  std::vector<Quantizer> quantizers;  // It may put one of these in the place of a layer's own.
};

// A tensor that could not be read has the oracle's own values. Unless those are exact, `low` and
// `high` bound what the runtime may have had in their place.
struct Estimate {
  std::shared_ptr<const Array> array;
  Values low;
  Values high;
};

struct Deviation {
  size_t wrong = 0;
  double steps = NAN;  // This is the largest error, unless the output is a float.
  std::string text;    // This is set if an output is wrong.
};

class Expectation {
 public:
  // An input is null if it is a constant of the layer. Throws Error with the reason if the oracle
  // cannot judge the step on these inputs.
  Expectation(const ModelStep& step, const Dataflow& flow, std::span<const Estimate* const> inputs,
              const Allowances& allowances);

  // The arrays here have the model's own layout.
  const Array& ideal();
  Deviation measure(const Array& got);
  Estimate estimate();

  // A layer has a case, with these inputs in it.
  const std::optional<Case>& test() const { return test_; }
  Values as_outputs_of_case(const Array& got) const;

 private:
  void expect_layer(const Layer& layer, std::span<const Estimate* const> inputs);
  void expect_formula(const Formula& formula, std::span<const Estimate* const> inputs);
  void expect_movement(const Case& movement, const Estimate& input);
  Deviation measure_layer(const Case& test, const Array& got) const;
  Deviation measure_in_bounds(const Array& got, const Bounded& bounds) const;
  Bounded bounds_of_layer(const Case& test) const;
  bool is_rounded() const;

  const Allowances& allowances_;
  FlowTensor output_;
  ElementType type_;
  Shape shape_;
  std::optional<Case> test_;
  Reference reference_;
  Bounded bounds_;  // A step that is no layer has these in place of a reference.
  std::optional<Array> ideal_;
};

// Returns where each output of a `rearrange` lies in its input.
std::vector<size_t> sources_of_movement(Case movement);

}  // namespace quantcheck
