// This file has the defaults of OperatorGenerator, which change a shape by editing its sample.
#include "generators/generator.h"

#include <algorithm>
#include <numeric>

#include "generators/shrink/shrinker.h"

namespace quantcheck {
namespace {

// Drawing, sending and judging one value costs about as much as this many multiply-adds.
constexpr double kWorkPerValue = 8;
constexpr double kWorkPerThread = 5e4;
constexpr double kLeastValuesPastCache = 128 << 10;
constexpr double kMostValuesPastCache = 1 << 20;
constexpr double kMostWorkPastCache = 4e7;
constexpr double kMostWorkWithNarrowLimit = 8e6;

std::vector<Variable> extents_of(const Case& test) {
  std::vector<Variable> extents = generator_of(test.op).dimensions(test);
  std::erase_if(extents, [](const Variable& variable) { return !variable.is_extent; });
  return extents;
}

void set_variable(const Variable& variable, int64_t value, CaseShape& shape) {
  shape.edit_sample([&](Case& test) { variable.set(test, value, Keep::start); });
}

double input_values(const Case& test) {
  double count = 0;
  for (const Tensor& input : test.inputs) count += static_cast<double>(element_count(input.shape));
  return count;
}

// Gives the case each of the donor's dimensions that it has too, and that `takes` agrees to.
// Dimensions go down before any goes up, so the case is seldom larger on the way than at the end.
template <class Takes>
void take_dimensions(const Case& donor, Keep keep, const Takes& takes, bool keeps_data,
                     Case& test) {
  const OperatorGenerator& generator = generator_of(test.op);
  const std::vector<Variable> wanted = generator.dimensions(donor);
  std::vector<Variable> own = generator.dimensions(test);
  for (const bool goes_up : {false, true}) {
    for (const Variable& theirs : wanted) {
      const auto found = std::ranges::find(own, theirs.name, &Variable::name);
      if (found == own.end() || found->value == theirs.value) continue;
      if ((theirs.value > found->value) != goes_up || !takes(*found, theirs.value)) continue;
      found->set(test, theirs.value, keep);
      // A tensor that had no elements gets data when it grows.
      if (!keeps_data) test = without_data(std::move(test));
      own = generator.dimensions(test);
    }
  }
}

}  // namespace

const OperatorGenerator& generator_of(Op op) {
  static const OperatorGenerator* const modules[] = {
#define OPERATOR(name) &name##_generator(),
#include "oracle/operators/list.inc"
#undef OPERATOR
  };
  return *modules[static_cast<size_t>(op)];
}

double per_cost(double novelty, const CaseShape& shape, double usual_work) {
  const auto wakeups = static_cast<double>(shape.choices.threads - 1);
  return novelty /
         (1 + (generator_of(shape.op()).work(shape) + kWorkPerThread * wakeups) / usual_work);
}

std::vector<std::pair<size_t, int64_t>> draw_sizes_past_limit(Random& random, size_t count) {
  int64_t left = int64_t{1} << random.pick({8, 15, 16, 16});
  std::vector<size_t> unused(count);
  std::iota(unused.begin(), unused.end(), 0);
  std::vector<std::pair<size_t, int64_t>> sizes;
  for (size_t factors = std::min(random.pick<size_t>({1, 2, 3}), count); factors > 0; --factors) {
    // Each later factor needs a bit of what is left.
    const double bits = random.uniform(1, std::log2(left) - static_cast<double>(factors - 1));
    const int64_t size = factors > 1 ? std::llround(std::exp2(bits)) : left + random.between(1, 2);
    left = (left + size - 1) / size;
    std::swap(unused[random.below(unused.size())], unused.back());
    sizes.emplace_back(unused.back(), size);
    unused.pop_back();
  }
  std::ranges::sort(sizes, {}, [](const auto& one) { return std::pair(one.second, one.first); });
  return sizes;
}

// Most inputs span their range. Some lie near the zero point, where every step shows, and some at
// one end, where a narrow sum overflows.
std::vector<Reference> OperatorGenerator::fill(Random& random, const Contract&, Case& test) const {
  for (Tensor& input : test.inputs) {
    const int64_t zero = input.zero_point[0];
    // The distance from the zero point must fit int32, as an accumulator does.
    const int64_t reach = is_8_bit(input.dtype) ? random.pick<int64_t>({255, 255, 255, 20})
                                                : random.pick<int64_t>({300, 1 << 20, INT32_MAX});
    const int32_t low = saturate(input.dtype, zero - reach);
    const int32_t high = saturate(input.dtype, zero + reach);
    const int32_t end = random.pick({low, high});
    const double share_at_end = random.chance(0.12) ? 0.97 : 0;
    input.data.resize(element_count(input.shape));
    for (int32_t& value : input.data) {
      const double choice = random.fraction();
      value = choice < share_at_end ? end
              : choice > 0.94       ? random.pick({low, high})
                                    : static_cast<int32_t>(random.between(low, high));
    }
  }
  return {};
}

void OperatorGenerator::redraw_parameters(Random& random, Case& test) const {
  remap_parameters(random, test);
}

void OperatorGenerator::cut_boldly(Shrinker& shrinker) const {
  for (const Variable& listed : dimensions(shrinker.best())) {
    if (const std::optional<Variable> variable = find_variable(shrinker.best(), listed.name))
      shrinker.attempt_cut([&](Case& t, Keep keep) { variable->set(t, variable->least, keep); });
  }
}

void OperatorGenerator::cut(Shrinker& shrinker) const {
  for (const Variable& variable : dimensions(shrinker.best()))
    shrinker.lower([&](const Case& test) { return find_variable(test, variable.name); });
  if (shrinker.is_brief()) return;
  // A bug often ties two settings together, such as a window and its padding, so that neither can
  // go down alone.
  std::vector<Variable> settings = dimensions(shrinker.best());
  std::erase_if(settings, [](const Variable& v) { return v.is_extent || v.value <= v.least; });
  for (const Variable& a : settings) {
    for (const Variable& b : settings) {
      for (const int64_t step : {4, 2, 1}) {
        const auto lower_both = [&](Case& test, Keep keep) {
          a.set(test, a.value - 1, keep);
          b.set(test, b.value - step, keep);
        };
        if (&a != &b && b.value - step >= b.least && shrinker.attempt_cut(lower_both)) return;
      }
    }
  }
}

Case OperatorGenerator::unfilled_case(Random&, const CaseShape& shape, const Contract&) const {
  return *shape.sample;
}

CaseShape OperatorGenerator::shape_of(const Case& test) const {
  CaseShape shape{.choices = {.layout = test.layout,
                              .input = test.input().dtype,
                              .output = test.output.dtype,
                              .threads = test.threads}};
  shape.set_sample(test);
  shape.edit_sample([](Case& t) {
    t.tolerance = Tolerance::steps;
    t.form = {};
  });
  return shape;
}

Subject OperatorGenerator::subject_of(const CaseShape& shape) const {
  static const KernelIdentity kAny;
  return {kAny, *shape.sample, std::nullopt, nullptr};
}

void OperatorGenerator::resize_to(const CaseShape& shape, Keep keep, Case& test) const {
  // The case may end up far larger than the shape: it keeps the axes that the shape lacks, and a
  // window pushes its image up. So each step is first tried without the data.
  const double most = most_values_after_edit(input_values(test));
  const auto stays_small = [&](const Variable& variable, int64_t value) {
    Case unfilled = without_data(test);
    variable.set(unfilled, value, keep);
    return input_values(unfilled) <= most;
  };
  take_dimensions(*shape.sample, keep, stays_small, true, test);
}

CaseShape OperatorGenerator::smallest(const CaseShape& shape) const {
  CaseShape least = shape;
  least.edit_sample([](Case& test) {
    for (const Variable& listed : variables_of(test)) {
      const std::optional<Variable> now =
          listed.value > listed.least ? find_variable(test, listed.name) : std::nullopt;
      if (now) now->set(test, now->least, Keep::start);
    }
  });
  return least;
}

// An empty batch counts as one item, or its other dimensions could grow without limit.
double OperatorGenerator::work(const CaseShape& shape) const {
  const auto values = [](const Shape& s) { return static_cast<double>(nonempty_element_count(s)); };
  double count = values(output_shape(*shape.sample));
  for (const Tensor& input : shape.sample->inputs) count += values(input.shape) / 2;
  return kWorkPerValue * count + multiply_adds(*shape.sample);
}

void OperatorGenerator::limit_work(Random& random, CaseShape& shape) const {
  const double bound = draw_work_bound(random);
  for (int attempt = 0; attempt < 30 && work(shape) > bound; ++attempt) {
    const std::vector<Variable> extents = extents_of(*shape.sample);
    const Variable& extent = random.element(extents);
    set_variable(extent, (extent.value + 1) / 2, shape);
  }
  // A window can hold up the size of its image, so now every dimension is halved together. The last
  // ones go first, because an operator lists an extent before the settings that limit it.
  for (int round = 0; round < 32 && work(shape) > bound; ++round) {
    // A fresh shape can be past the limits of a valid case, so these steps must not be validated.
    Case test = *shape.sample;
    const std::vector<Variable> all = dimensions(test);
    for (auto v = all.rbegin(); v != all.rend(); ++v) {
      if (v->value > v->least) v->set(test, std::max(v->value / 2, v->least), Keep::start);
    }
    shape.set_sample(std::move(test));
  }
}

void OperatorGenerator::mutate_dimensions(Random& random, CaseShape& shape) const {
  if (random.chance(0.15)) return draw(random, false, shape);
  const std::vector<Variable> variables = variables_of(*shape.sample);
  const Variable& variable = random.element(variables);
  set_variable(variable, draw_value(random, variable), shape);
}

void OperatorGenerator::mutate_options(Random& random, const Formats&, CaseShape& shape) const {
  blend_options(random, shape, 0.7, shape);
}

void OperatorGenerator::blend_dimensions(Random& random, const CaseShape& donor, double share,
                                         CaseShape& shape) const {
  // Only the whole sample brings the donor's structure, such as a concat's axis.
  if (random.chance(share * share)) {
    shape.sample = donor.sample;
    shape.geometry = donor.geometry;
    return;
  }
  const auto takes = [&](const Variable&, int64_t) { return random.chance(share); };
  shape.edit_sample(
      [&](Case& test) { take_dimensions(*donor.sample, Keep::start, takes, false, test); });
}

void OperatorGenerator::blend_options(Random& random, const CaseShape&, double share,
                                      CaseShape& shape) const {
  if (random.chance(share / 2)) shape.edit_sample([&](Case& t) { redraw_parameters(random, t); });
  if (!random.chance(share / 2)) return;
  const std::vector<Edit> edits = edits_besides_variables(*shape.sample);
  shape.edit_sample(random.element(edits).apply);
}

bool OperatorGenerator::grow_past_cache(Random& random, CaseShape& shape) const {
  const double wanted = kLeastValuesPastCache *
                        std::pow(kMostValuesPastCache / kLeastValuesPastCache, random.fraction());
  const auto values = [&] {
    return static_cast<double>(std::max(element_count(shape.sample->input().shape),
                                        element_count(output_shape(*shape.sample))));
  };
  for (int step = 0; step < 40 && values() > 0 && values() < wanted; ++step) {
    const std::vector<Variable> extents = extents_of(*shape.sample);
    const Variable& extent = random.element(extents);
    // Growing by multiples of 16 keeps the tail of an extent that has one.
    const double factor = std::min(wanted / values(), 4.0) - 1;
    const auto more = static_cast<int64_t>(std::ceil(factor * static_cast<double>(extent.value)));
    set_variable(extent, extent.value + (extent.value < 16 ? more : (more + 15) / 16 * 16), shape);
  }
  return values() >= wanted && work(shape) <= kMostWorkPastCache;
}

bool OperatorGenerator::grow_past_limit(Random& random, CaseShape& shape) const {
  const std::vector<Variable> extents = extents_of(*shape.sample);
  for (const Variable& extent : extents)
    set_variable(extent, std::min(extent.value, random.between(1, 3)), shape);
  for (const auto& [index, size] : draw_sizes_past_limit(random, extents.size()))
    set_variable(extents[index], size, shape);
  return work(shape) <= kMostWorkWithNarrowLimit;
}

}  // namespace quantcheck
