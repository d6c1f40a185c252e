#include "generators/explore/breed.h"

#include "generators/generator.h"

namespace quantcheck {
namespace {

// More candidates than these find no more of the drawn bugs.
constexpr int kCrosses = 2;
constexpr int kChanges = 4;
constexpr double kUsualWorkOfChild = 5e5;

}  // namespace

std::optional<Plan> breed(Random& random, const Ask& ask, const Contract& contract,
                          std::span<const CaseShape> parents, const PairCounts& seen) {
  const CaseShape& parent = random.element(parents);
  const OperatorGenerator& generator = generator_of(parent.op());
  CaseShape child = parent;
  double fitness = -1;
  const auto keep_if_fitter = [&](CaseShape& shape) {
    if (generator.work(shape) > kMostOrdinaryEffort * random.size) return;
    const double its = per_cost(seen.rarity(Facts::of_sizes(generator.subject_of(shape))), shape,
                                kUsualWorkOfChild * random.size);
    if (its <= fitness) return;
    fitness = its;
    child = std::move(shape);
  };
  for (int i = 0; i < kCrosses; ++i) {
    CaseShape shape = parent;
    // This takes about a third from each of three parents.
    for (const double share : {1 / 2.0, 1 / 3.0})
      generator.blend_dimensions(random, random.element(parents), share, shape);
    keep_if_fitter(shape);
  }
  CaseShape crossed = child;
  for (int i = 0; i < kChanges; ++i) {
    CaseShape shape = child;
    generator.change_one_size(random, shape);
    keep_if_fitter(shape);
  }
  generator.blend_options(random, random.element(parents), 0.5, child);
  CaseShape mutant = child;
  generator.mutate_options(random, contract.formats, mutant);
  for (CaseShape* shape : {&mutant, &child, &crossed}) {
    shape->origin = CaseShape::Origin::bred;
    if (std::optional<Plan> plan = try_shape(random, ask, contract, *shape)) return plan;
  }
  return std::nullopt;
}

}  // namespace quantcheck
