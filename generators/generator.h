// An OperatorGenerator says what to try for one operator.
//
// Shared code never asks which operator a case has. It asks the case's OperatorGenerator, which
// lives in generators/operators/ and is registered in oracle/operators/list.inc.
//
// A module must supply two things: draw(), which draws an unfilled case, and dimensions(), which
// lists the sizes of a case that can be set. Every other function has a default that is written in
// terms of those two. The defaults give the operator walks along a path, large cases, the search
// near a bug, mutation, shrinking and `fails if`. The layers override nearly all of the defaults,
// with versions that work on a Geometry and know how conv and FC kernels are built.
#pragma once

#include "generators/case_shape.h"
#include "generators/corners.h"
#include "generators/edits/edits.h"

namespace quantcheck {

class Shrinker;

class OperatorGenerator {
 public:
  virtual ~OperatorGenerator() = default;

  // Draws new dimensions for the shape's rank and choices. A module calls shape.set_sample().
  virtual void draw(Random& random, bool network_like, CaseShape& shape) const = 0;
  virtual std::vector<Variable> dimensions(const Case& test) const = 0;

  // Gives the operator's part of the fresh cases. The first four operators' parts add up to 100.
  virtual int share(const Formats&) const { return 10; }
  // Draws the types and options for a new shape.
  virtual Choices draw_choices(Random& random, const Formats& formats) const {
    return quantcheck::draw_choices(random, formats);
  }
  // Draws the number of spatial axes.
  virtual int draw_rank(Random&) const { return 0; }
  // Says whether kernels tend to have separate code for each rank, under one path's name.
  virtual bool has_code_for_each_rank() const { return false; }
  virtual std::span<const Corner> corners() const { return {}; }
  virtual void add_edits(const Case&, EditList&) const {}

  // Draws the data. It returns the references if it had to compute them, and otherwise nothing.
  virtual std::vector<Reference> fill(Random& random, const Contract& contract, Case& test) const;

  // Draws other scales and zero points. The caller must fill the case again afterwards.
  virtual void redraw_parameters(Random& random, Case& test) const;
  // Changes the data of an operator without weights as little as the contract asks.
  virtual void conform(Case&, const Contract&) const {}

  // The shrinker calls cut_boldly() once, to try doing without each dimension, and cut() until that
  // stops working.
  virtual void cut_boldly(Shrinker& shrinker) const;
  virtual void cut(Shrinker& shrinker) const;

  // These convert between a shape and a case. A subject is valid until the same thread asks for
  // another.
  virtual Case unfilled_case(Random& random, const CaseShape& shape,
                             const Contract& contract) const;
  virtual CaseShape shape_of(const Case& test) const;
  virtual Subject subject_of(const CaseShape& shape) const;
  virtual void resize_to(const CaseShape& shape, Keep keep, Case& test) const;

  // Gives the shape with the same rank and the least dimensions.
  virtual CaseShape smallest(const CaseShape& shape) const;
  // Estimates the multiply-adds that take as long as a case of this shape.
  virtual double work(const CaseShape& shape) const;
  // Halves dimensions until the shape is cheap.
  virtual void limit_work(Random& random, CaseShape& shape) const;

  virtual void mutate_dimensions(Random& random, CaseShape& shape) const;
  // Gives one dimension a small value, or one that is related to another dimension.
  virtual void change_one_size(Random& random, CaseShape& shape) const {
    mutate_dimensions(random, shape);
  }
  virtual void mutate_options(Random& random, const Formats& formats, CaseShape& shape) const;
  // Each takes about `share` of the donor's dimensions or options. The donor has the same operator,
  // or both shapes are layers.
  virtual void blend_dimensions(Random& random, const CaseShape& donor, double share,
                                CaseShape& shape) const;
  virtual void blend_options(Random& random, const CaseShape& donor, double share,
                             CaseShape& shape) const;

  // Each makes the shape large in one respect, and returns false if the result would take too much
  // work. The first makes it outgrow a cache. The second takes a size, or a product of sizes, just
  // past 2^8, 2^15 or 2^16, where a narrow count or offset wraps.
  virtual bool grow_past_cache(Random& random, CaseShape& shape) const;
  virtual bool grow_past_limit(Random& random, CaseShape& shape) const;
};

#define OPERATOR(name) const OperatorGenerator& name##_generator();
#include "oracle/operators/list.inc"
#undef OPERATOR

const OperatorGenerator& generator_of(Op op);

// Scales a shape's novelty by its cost. Without this, the most novel shape would be large in every
// respect at once. A shape whose work is `usual_work` keeps half of its novelty.
double per_cost(double novelty, const CaseShape& shape, double usual_work);

// Picks one, two or three of `count` extents. Returns their indices, with sizes over 1 whose
// product is just past a narrow limit. The sizes come in ascending order.
std::vector<std::pair<size_t, int64_t>> draw_sizes_past_limit(Random& random, size_t count);

}  // namespace quantcheck
