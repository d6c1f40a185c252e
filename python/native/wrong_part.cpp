#include "python/native/wrong_part.h"

#include "generators/edits/edits.h"
#include "oracle/layout.h"
#include "oracle/validate.h"

namespace quantcheck::python {
namespace {

// All the causes together take about a second for each three million multiply-adds. A padded image
// cannot be halved, since the cut would get padding too, so some parts stay larger than we want.
constexpr double kQuickWork = 1e6;
constexpr double kMostWork = 2e7;

// Returns nothing unless the cut case's right outputs are those at that end of the whole's.
std::optional<Observation> part_of(const Observation& whole, Case cut, Keep keep) {
  if (find_flaw(cut)) return std::nullopt;
  const Shape shape = output_shape(cut);
  const Shape& all = whole.reference.shape;
  if (shape == all || !std::ranges::equal(shape, all, std::less_equal())) return std::nullopt;
  const Tensor place{.shape = shape, .strides = spaced_rows(all, 0).strides};
  const int64_t first = keep == Keep::start ? 0 : element_count(all) - memory_extent(place);
  Observation part{.reference = reference_of(cut), .accuracy = whole.accuracy};
  for (const int64_t offset : memory_offsets(place)) {
    const auto there = static_cast<size_t>(first + offset);
    if (part.reference.real(part.got.size()) != whole.reference.real(there)) return std::nullopt;
    if (std::ranges::binary_search(whole.wrong, there)) part.wrong.push_back(part.got.size());
    part.got.push_back(whole.got[there]);
  }
  part.test = std::move(cut);
  return part.wrong.empty() ? std::nullopt : std::optional(std::move(part));
}

std::optional<Observation> wrong_half(const Observation& seen) {
  std::vector<Variable> variables = variables_of(seen.test);
  std::erase_if(variables, [](const Variable& one) { return !one.is_extent || one.value < 2; });
  std::ranges::stable_sort(variables, std::greater(), &Variable::value);
  for (const Variable& variable : variables) {
    for (const Keep keep : {Keep::start, Keep::end}) {
      Case cut = seen.test;
      variable.set(cut, (variable.value + 1) / 2, keep);
      if (auto half = part_of(seen, std::move(cut), keep)) return half;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Observation> small_wrong_part(Observation seen) {
  while (work_of(seen.test) > kQuickWork) {
    std::optional<Observation> half = wrong_half(seen);
    if (!half) break;
    seen = std::move(*half);
  }
  return work_of(seen.test) <= kMostWork ? std::optional(std::move(seen)) : std::nullopt;
}

}  // namespace quantcheck::python
