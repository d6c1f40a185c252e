#include "generators/explore/growth.h"

#include "generators/generator.h"

namespace quantcheck {
namespace {

constexpr int kAttempts = 8;
constexpr double kMostWorkOfSequence = 1e6;

// A large layer is expensive, so it gets more of the options that cost nothing, and fewer of those
// that add runs.
void fit_choices(Random& random, Choices& choices) {
  choices.earlier_calls = false;
  // Threads also make a kernel cut its blocks small again.
  if (random.chance(0.75)) choices.threads = 1;
  if (choices.input_zero == ZeroPoint::zero && random.chance(0.75))
    choices.input_zero = ZeroPoint::any;
}

// `grow` changes the shape, and returns false if the result is of no use.
template <class Grow>
std::optional<Plan> plan_grown(Random& random, const Ask& ask, const Contract& contract,
                               const Explorer& explorer, const Grow& grow) {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    CaseShape shape = explorer.any_shape(random);
    if (shape.geometry.batch == 0 || !grow(generator_of(shape.op()), shape)) continue;
    fit_choices(random, shape.choices);
    if (auto plan = try_shape(random, ask, contract, shape)) return plan;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Plan> plan_past_cache(Random& random, const Ask& ask, const Contract& contract,
                                    const Explorer& explorer) {
  // The large layers that kernels are tuned for, and that users have, are those of networks.
  const bool is_from_network = random.chance(0.5);
  const auto grow = [&](const OperatorGenerator& generator, CaseShape& shape) {
    if (is_from_network) {
      if (operator_of(shape.op()).operands.has_windows && random.chance(0.6))
        shape.geometry.rank = 2;
      generator.draw(random, true, shape);
    }
    return generator.grow_past_cache(random, shape);
  };
  return plan_grown(random, ask, contract, explorer, grow);
}

std::optional<Plan> plan_past_limit(Random& random, const Ask& ask, const Contract& contract,
                                    const Explorer& explorer) {
  const auto grow = [&](const OperatorGenerator& generator, CaseShape& shape) {
    return generator.grow_past_limit(random, shape);
  };
  return plan_grown(random, ask, contract, explorer, grow);
}

std::optional<Plan> plan_long_sequence(Random& random, const Ask& ask, const Contract& contract,
                                       const Explorer& explorer) {
  const int64_t calls = random.chance(0.1) ? random.between(256, 258) : random.between(3, 20);
  const auto is_cheap = [&](const OperatorGenerator&, const CaseShape& shape) {
    const Geometry& g = shape.geometry;
    const int64_t bytes = g.batch * g.input_pixels() * g.input_channels() +
                          g.output_channels() * (g.depth() + 4 * g.rows());
    const double work = g.multiply_adds() + static_cast<double>(bytes);
    return operator_of(shape.op()).operands.has_weights &&
           work * static_cast<double>(calls) <= kMostWorkOfSequence;
  };
  std::optional<Plan> plan = plan_grown(random, ask, contract, explorer, is_cheap);
  if (plan) add_earlier_calls(random, contract, calls, plan->unfilled);
  return plan;
}

}  // namespace quantcheck
