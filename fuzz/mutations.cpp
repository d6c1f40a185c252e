#include "fuzz/mutations.h"

#include "corpus/store.h"
#include "oracle/validate.h"

namespace quantcheck {
namespace {

constexpr size_t kMostSeeds = 500;
constexpr size_t kHintsPerSite = 64;
constexpr size_t kMostHints = 2048;
constexpr int64_t kFewValues = 2 * kHintsPerSite;
constexpr int kTries = 3;
constexpr double kCheapWork = 30'000;

// Growing a case reaches new size classes, so without this filter the average case would soon be
// large.
bool is_worth_its_time(Random& random, const Case& test) {
  if (find_shape_flaw(test)) return false;
  return random.fraction() * (work_of(test) + 16 * static_cast<double>(value_count(test))) <
         kCheapWork;
}

}  // namespace

std::optional<RawCase> decode_input(std::string_view bytes, bool (*is_fit)(const Case&)) try {
  if (!is_raw_case(bytes)) return std::nullopt;
  RawCase raw = parse_raw_case(bytes);
  return is_fit(raw.test) ? std::optional(std::move(raw)) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

std::vector<Case> read_seeds(const std::filesystem::path& corpus) {
  std::vector<Case> seeds;
  if (!std::filesystem::exists(corpus)) return seeds;
  for (const std::filesystem::path& path : find_case_files(corpus)) {
    try {
      Case test = read_case(path).test;
      if (seeds.size() < kMostSeeds && repair(test, {})) seeds.push_back(std::move(test));
    } catch (const Error&) {
      continue;
    }
  }
  return seeds;
}

Draw Mutations::next(Random& random, std::shared_ptr<const Case> base,
                     std::shared_ptr<const Case> donor) {
  return [this, waiting = take_waiting(random), base = std::move(base), donor = std::move(donor)](
             Random& own_random, const Ask& ask, int64_t) -> std::optional<Drawn> {
    std::optional<Case> test = waiting;
    if (!test || !accept(*test, ask)) test = mutant(own_random, ask, *base, *donor);
    if (!test) return std::nullopt;
    return Drawn{std::make_shared<Solved>(std::move(*test))};
  };
}

Draw Mutations::next_from(std::shared_ptr<const Frontier::Kept> base,
                          std::shared_ptr<const Case> donor) const {
  return [this, base = std::move(base), donor = std::move(donor)](Random& random, const Ask& ask,
                                                                  int64_t) -> std::optional<Drawn> {
    std::optional<Case> test;
    for (int i = 0; i < kTries && !test && !base->misses.empty() && random.chance(0.7); ++i) {
      test = base->test;
      resize_toward(random, random.element(base->misses), *test);
      if (*test == base->test || !is_worth_its_time(random, *test) || !accept(*test, ask))
        test.reset();
    }
    if (!test) test = mutant(random, ask, base->test, *donor);
    if (!test) return std::nullopt;
    return Drawn{std::make_shared<Solved>(std::move(*test))};
  };
}

std::optional<Case> Mutations::take_waiting(Random& random) {
  if (seeds_tried_ < seeds_.size()) return seeds_[seeds_tried_++];
  // Hints get only some of the turns, because a library can have thousands of comparisons.
  if (hints_.empty() || !random.chance(0.8)) return std::nullopt;
  Case test = hints_.back().first->test;
  hints_.back().second(test);
  hints_.pop_back();
  return test;
}

bool Mutations::accept(Case& test, const Ask& ask) const {
  return repair(test, contract_) && ask(test).path;
}

std::optional<Case> Mutations::mutant(Random& random, const Ask& ask, const Case& base,
                                      const Case& donor) const {
  for (int attempt = 0; attempt < kTries; ++attempt) {
    Case test = base;
    const double choice = random.fraction();
    if (choice < 0.1) {
      cross_over(random, donor, test);
    } else if (choice < 0.3 && !comparisons_.empty()) {
      const std::vector<Hint> hints = hints_for(random, test, random.element(comparisons_), 8);
      if (!hints.empty()) random.element(hints)(test);
    } else {
      mutate(random, contract_, test);
    }
    if (is_worth_its_time(random, test) && accept(test, ask) && test != base) return test;
  }
  return std::nullopt;
}

// A new edge often leads to new comparisons, so those get hints at once. In a large case too many
// values match, so a comparison gets hints again when a much smaller case reaches it.
void Mutations::learn(const Trial& trial, const Trace& trace, bool has_new_edge) {
  comparisons_ = trace.comparisons;
  std::erase_if(comparisons_, [](const wire_comparison& c) { return c.seen == c.wanted; });
  const int64_t values = value_count(trial.test());
  Random random(hinted_sites_.size());
  for (const wire_comparison& comparison : comparisons_) {
    const auto hinted = hinted_sites_.find(comparison.site);
    const bool is_due = hinted == hinted_sites_.end()
                            ? has_new_edge
                            : hinted->second > std::max(kFewValues, 4 * values);
    if (!is_due) continue;
    hinted_sites_[comparison.site] = values;
    for (Hint& hint : hints_for(random, trial.test(), comparison,
                                comparison.is_constant != 0 ? kHintsPerSite : 4))
      hints_.emplace_back(trial.solved(), std::move(hint));
  }
  while (hints_.size() > kMostHints) hints_.pop_front();
}

}  // namespace quantcheck
