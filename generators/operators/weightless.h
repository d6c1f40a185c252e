// WeightlessGenerator is the base of the generators of operators on activations alone.
//
// Such a case gets all its scales and zero points along with its shapes, because libraries limit
// them: many need the output to keep the input's, or to have fixed ones. The data comes later, and
// is scaled to suit them. A module supplies the shapes, and the real range that its results span.
#pragma once

#include <mutex>

#include "generators/generator.h"
#include "oracle/operators/attributes.h"

namespace quantcheck {

class WeightlessGenerator : public OperatorGenerator {
 public:
  explicit WeightlessGenerator(Op op) : op_(op) {}

  Choices draw_choices(Random& random, const Formats& formats) const override;
  void draw(Random& random, bool network_like, CaseShape& shape) const final;
  void redraw_parameters(Random& random, Case& test) const override;
  std::vector<Reference> fill(Random& random, const Contract& contract, Case& test) const final;
  std::span<const Corner> corners() const final;

  // By default, the dimensions are the extents of the one input.
  std::vector<Variable> dimensions(const Case& test) const override;
  void add_edits(const Case& test, EditList& list) const override;

 protected:
  // Gives the case its inputs, with their shapes, and its attributes. `shape` has the choices.
  virtual void draw_shapes(Random& random, bool network_like, const CaseShape& shape,
                           Case& test) const = 0;
  // Gives the real range that most results lie in. The default is the first input's range.
  virtual Interval result_range(const Case& test) const { return range_of(test.input()); }
  // Gives the share of the cases whose output keeps the first input's parameters.
  virtual double share_that_keeps() const { return 0.1; }
  virtual void draw_values(Random& random, Case& test) const;
  virtual std::vector<Corner> own_corners() const { return {}; }

  // The next two keep the attributes valid while dimensions() and add_edits() change the input.
  virtual void set_extent(Case& test, size_t axis, int64_t extent, Keep keep) const;
  // Inserts an axis of extent 1, or removes one.
  virtual void change_rank(Case& test, int64_t axis, bool inserts) const;

  // Returns a push that sets the extent of an axis, which counts from the end if it is negative.
  Corner::Push sets_extent(int64_t axis, int64_t low, int64_t high) const;

  static Interval range_of(const Tensor& input);
  static Shape draw_tensor_shape(Random& random, bool network_like);
  static void insert_or_erase(Shape& list, int64_t index, bool inserts, int64_t value = 1);

  const Op op_;

 private:
  mutable std::once_flag has_corners_;
  mutable std::vector<Corner> corners_;
};

// Returns the one instance of a module that serves several operators.
template <class Module, Op op>
const OperatorGenerator& generator_for() {
  static const Module module(op);
  return module;
}

}  // namespace quantcheck
