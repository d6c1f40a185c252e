#include "properties/triage/region.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "oracle/conditions/condition.h"
#include "oracle/vectorized.h"
#include "properties/tuning.h"

namespace quantcheck {
namespace {

constexpr size_t kMostSamples = 1024;  // This many failures are kept, and as many passes.
constexpr double kLargeSize = 128;     // A larger bound is likely to be a power of two.
// Past 16, these are the widths of the tiles that libraries use.
constexpr int64_t kModuli[] = {2,  3,  4,  5,  6,  7,  8,  9,  10, 11,  12, 13,
                               14, 15, 16, 24, 28, 32, 48, 64, 96, 128, 256};

using Samples = std::span<const std::vector<double>>;
using Bits = std::vector<uint64_t>;  // There is a bit for each sample.

template <class Number, class Holds>
Bits bits_where(const std::vector<Number>& numbers, const Holds& holds) {
  Bits bits((numbers.size() + 63) / 64);
  for (size_t word = 0; word < bits.size(); ++word) {
    uint64_t set = 0;
    for (size_t i = 64 * word; i < std::min(64 * word + 64, numbers.size()); ++i)
      set |= static_cast<uint64_t>(holds(numbers[i])) << i % 64;
    bits[word] = set;
  }
  return bits;
}

// Counts the samples that are in `all` and not in `kept`.
QUANTCHECK_VECTORIZED double count_dropped(const Bits& all, const Bits& kept) {
  int count = 0;
  for (size_t word = 0; word < all.size(); ++word) count += std::popcount(all[word] & ~kept[word]);
  return count;
}

double count_of(const Bits& bits) { return count_dropped(bits, Bits(bits.size())); }

void keep_only(const Bits& kept, Bits& bits) {
  for (size_t word = 0; word < bits.size(); ++word) bits[word] &= kept[word];
}

double power_of_two_below(double value) { return std::exp2(std::floor(std::log2(value))); }

// Kernels compare the sizes along one axis, the channels, and the threads with what is shared out
// among them.
bool are_comparable(const Feature& a, const Feature& b) {
  const auto axis_of = [](const std::string& name) {
    return name.size() > 2 && name[name.size() - 2] == '_' ? name.back() : '\0';
  };
  return (axis_of(a.name) != '\0' && &a != &b && axis_of(a.name) == axis_of(b.name)) ||
         (a.name == "group_inputs" && b.name == "group_outputs") ||
         (a.name == "threads" && b.type == Feature::Type::extent);
}

struct Term {
  std::string text;
  // This is below 1 for a kind of term that often holds by accident. It divides the term's price.
  double trust;
  Bits failures;  // The samples for which the term holds.
  Bits passes;
  // Two remainders of one extent could pick out any few values, so a condition has at most one.
  const Feature* remainder_of = nullptr;
};

// Lists the terms that hold for every seed and rule out some pass.
class TermList {
 public:
  TermList(Samples seeds, Samples failures, Samples passes, const std::vector<std::string>& words,
           bool has_all_terms)
      : words_(words), has_upper_bounds_(has_all_terms) {
    // Takes one number from each sample. The terms that are added next are about that number.
    const auto load = [&](const auto& number_in) {
      for (const auto& [from, to] :
           {std::pair{seeds, &seeds_}, {failures, &failures_}, {passes, &passes_}}) {
        to->clear();
        for (const std::vector<double>& sample : from) to->push_back(number_in(sample));
      }
    };
    const std::span<const Feature> features = all_features();
    const size_t op = find_feature("op") - features.data();
    std::set<Op> ops;
    for (const std::vector<double>& seed : seeds)
      ops.insert(*from_name<Op>(words[static_cast<size_t>(seed[op])]));
    // A term on another operator's feature could only stand for a term on `op`.
    const auto is_foreign = [&](const Feature& feature) {
      return std::ranges::none_of(ops, [&](Op one) { return feature.applies_to(one); });
    };
    const auto has_better_name = [&](Op named) {
      return operator_of(named).has_better_name_for(feature_->name);
    };
    for (size_t i = 0; i < features.size(); ++i) {
      feature_ = &features[i];
      if (is_foreign(*feature_) || (feature_->type >= Feature::Type::real && !has_all_terms))
        continue;
      preference_ = std::ranges::all_of(ops, has_better_name) ? 0.99 : 1;
      load([i](const std::vector<double>& sample) { return sample[i]; });
      if (std::ranges::count(passes_, seeds_[0]) < std::ssize(passes_)) add_terms_of_feature();
    }
    preference_ = 1;
    for (size_t a = 0; a < features.size(); ++a) {
      feature_ = &features[a];
      for (size_t b = 0; b < features.size(); ++b) {
        if (!are_comparable(features[a], features[b]) || is_foreign(features[b])) continue;
        load([&](const std::vector<double>& sample) { return sample[a] - sample[b]; });
        add("> " + features[b].name, 0.8, [](double v) { return v > 0; });
        if (a < b) add("== " + features[b].name, 0.8, [](double v) { return v == 0; });
      }
    }
  }

  std::vector<Term> terms;

 private:
  template <class Holds>
  void add(std::string_view comparison, double trust, const Holds& holds) {
    if (!std::ranges::all_of(seeds_, holds) || std::ranges::all_of(passes_, holds)) return;
    terms.push_back({fmt::format("{} {}", feature_->name, comparison), trust * preference_,
                     bits_where(failures_, holds), bits_where(passes_, holds)});
  }
  void at_least(double bound, double trust) {
    if (bound <= seeds_[0])
      add(fmt::format(">= {}", bound), trust, [=](double v) { return v >= bound; });
  }
  void at_most(double bound, double trust) {
    if (has_upper_bounds_ && bound >= seeds_[0])
      add(fmt::format("<= {}", bound), trust, [=](double v) { return v <= bound; });
  }
  void equal(double trust) {
    // A sample does not say whether a list's entries differ, unless they are all 0.
    if (feature_->varies != nullptr && seeds_[0] != 0) return;
    add(fmt::format("== {}", seeds_[0]), trust, [&](double v) { return v == seeds_[0]; });
  }
  void nonzero(double trust) {
    add("!= 0", trust, [](double v) { return v != 0; });
  }

  void add_terms_of_feature() {
    using Type = Feature::Type;
    std::set<double> failing(failures_.begin(), failures_.end());
    failing.insert(seeds_.begin(), seeds_.end());
    if (feature_->type == Type::text) add_words();
    if (feature_->type == Type::flag) equal(1);
    if (feature_->type >= Type::real) add_magnitudes(failing);
    if (feature_->type == Type::bytes) {
      add_large_bounds(failing);
      for (const double value : failing) at_least(value, 0.9);
      add_upper_bounds(failing, 0.4);
    }
    if (feature_->type == Type::extent || feature_->type == Type::number) add_numbers(failing);
    if (feature_->type == Type::extent) add_remainders();
  }

  void add_words() {
    const auto word = [&](double place) { return quote_word(words_[static_cast<size_t>(place)]); };
    add("== " + word(seeds_[0]), 1, [&](double v) { return v == seeds_[0]; });
    for (const double other : std::set(passes_.begin(), passes_.end()))
      add("!= " + word(other), 0.7, [=](double v) { return v != other; });
  }

  // A feature of the data can have any value, so its bounds are rounded outward to a power of two.
  void add_magnitudes(const std::set<double>& failing) {
    nonzero(0.6);
    // Code singles out a scale or a slope only if it is a round number.
    const double size = std::abs(seeds_[0]);
    if (feature_->type == Feature::Type::data || size == 0 || size == power_of_two_below(size))
      equal(0.55);
    std::set<double> lower;
    std::set<double> upper;
    for (const double value : failing) {
      const double below = value == 0 ? 0 : power_of_two_below(std::abs(value));
      const double above = below == std::abs(value) ? below : 2 * below;
      lower.insert(value < 0 ? -above : below);
      upper.insert(value < 0 ? -below : above);
    }
    for (const double bound : lower) at_least(bound, 0.6);
    for (const double bound : upper) at_most(bound, 0.3);
  }

  void add_large_bounds(const std::set<double>& failing) {
    std::set<double> powers;
    for (const double value : failing) {
      if (value >= kLargeSize) powers.insert(power_of_two_below(value));
    }
    for (const double power : powers) at_least(power, 1.01);
  }

  void add_numbers(const std::set<double>& failing) {
    nonzero(1);
    add_large_bounds(failing);
    for (const double value : failing) at_least(value, 1);
    equal(0.95);
    add_upper_bounds(failing, 0.5);
  }

  // Only a bound that lies next to a pass can be the best one.
  void add_upper_bounds(const std::set<double>& failing, double trust) {
    std::set<double> upper;
    for (const double pass : passes_) {
      const auto above = failing.lower_bound(pass);
      if (above != failing.begin()) upper.insert(*std::prev(above));
    }
    for (const double bound : upper) at_most(bound, trust);
  }

  // This replaces the loaded numbers with their remainders.
  void add_remainders() {
    const size_t first = terms.size();
    const std::array sizes{seeds_, failures_, passes_};
    for (const int64_t modulus : kModuli) {
      const auto divisor = static_cast<double>(modulus);
      for (size_t list = 0; std::vector<double> * rests : {&seeds_, &failures_, &passes_}) {
        std::ranges::transform(sizes[list++], rests->begin(), [=](double size) {
          return size - divisor * static_cast<double>(static_cast<int64_t>(size / divisor));
        });
      }
      const double rest = seeds_[0];
      // Where the samples cannot tell two moduli apart, the narrower term is the safer one.
      const double trust = (std::has_single_bit(static_cast<uint64_t>(modulus)) ? 0.9 : 0.8) +
                           1e-5 * static_cast<double>(modulus);
      add(fmt::format("% {} == {}", modulus, rest), trust, [=](double v) { return v == rest; });
      add(fmt::format("% {} != 0", modulus), trust - 0.05, [=](double v) { return v != 0; });
      // A tail that is longer than half a vector often has code of its own.
      if (modulus >= 4 && std::has_single_bit(static_cast<uint64_t>(modulus))) {
        add(fmt::format("% {} > {}", modulus, modulus / 2), trust - 0.1,
            [=](double v) { return v > divisor / 2; });
        add(fmt::format("% {} >= {}", modulus, modulus / 2), trust - 0.1,
            [=](double v) { return v >= divisor / 2; });
      }
    }
    for (Term& term : std::span(terms).subspan(first)) term.remainder_of = feature_;
  }

  const std::vector<std::string>& words_;
  bool has_upper_bounds_;
  const Feature* feature_ = nullptr;
  double preference_ = 1;
  std::vector<double> seeds_;
  std::vector<double> failures_;
  std::vector<double> passes_;
};

// A set of terms, which the local search improves.
class Conjunction {
 public:
  Conjunction(const std::vector<Term>& terms, size_t failures, size_t passes) : terms_(&terms) {
    all_.failures = bits_where(std::vector(failures, 1), std::identity());
    all_.passes = bits_where(std::vector(passes, 1), std::identity());
  }

  double score(double worth_of_failure = 1) const {
    const Term covered = coverage();
    double total = worth_of_failure * count_of(covered.failures) -
                   tuning::kCostOfPass * count_of(covered.passes);
    for (const size_t i : chosen_) total -= tuning::kPriceOfTerm / (*terms_)[i].trust;
    return total;
  }

  // Every step raises the score, so the search ends.
  void improve(double worth_of_failure) {
    for (bool has_improved = true; has_improved;) {
      has_improved = add_best_term(worth_of_failure);
      for (const size_t i : std::set(chosen_)) {
        Conjunction other = *this;
        other.chosen_.erase(i);
        other.add_best_term(worth_of_failure);
        if (other.score(worth_of_failure) <= score(worth_of_failure) + 1e-9) continue;
        *this = std::move(other);
        has_improved = true;
      }
    }
  }

  std::string text() const {
    std::string text;
    for (const size_t i : chosen_) text += (text.empty() ? "" : " and ") + (*terms_)[i].text;
    return text.empty() ? "true" : text;
  }

 private:
  Term coverage() const {
    Term covered = all_;
    for (const size_t i : chosen_) {
      keep_only((*terms_)[i].failures, covered.failures);
      keep_only((*terms_)[i].passes, covered.passes);
    }
    return covered;
  }

  bool add_best_term(double worth_of_failure) {
    const Term covered = coverage();
    std::optional<size_t> best;
    double best_gain = tuning::kPriceOfTerm;
    for (size_t i = 0; i < terms_->size() && chosen_.size() < tuning::kMostTerms; ++i) {
      const Term& term = (*terms_)[i];
      const double saved = tuning::kCostOfPass * count_dropped(covered.passes, term.passes);
      if (term.trust * saved <= best_gain) continue;
      const double gain =
          term.trust * (saved - worth_of_failure * count_dropped(covered.failures, term.failures));
      const auto is_rival = [&](size_t other) {
        return term.remainder_of != nullptr && term.remainder_of == (*terms_)[other].remainder_of;
      };
      if (gain <= best_gain || std::ranges::any_of(chosen_, is_rival)) continue;
      best = i;
      best_gain = gain;
    }
    if (best) chosen_.insert(*best);
    return best.has_value();
  }

  const std::vector<Term>* terms_;
  Term all_;
  std::set<size_t> chosen_;
};

}  // namespace

Region::Sample Region::sample(const Subject& subject) {
  Sample values;
  values.reserve(all_features().size());
  for (const Feature& feature : all_features()) {
    const FeatureValue value = feature.read(subject);
    if (const double* number = std::get_if<double>(&value)) {
      values.push_back(*number);
      continue;
    }
    const auto word = std::ranges::find(words_, to_string(value));
    values.push_back(static_cast<double>(word - words_.begin()));
    if (word == words_.end()) words_.push_back(to_string(value));
  }
  return values;
}

void Region::add_seed(const Subject& subject) {
  seeds_.push_back(sample(subject));
  add_failure(subject);
}

void Region::add_failure(const Subject& subject) {
  if (failures_.size() < kMostSamples) failures_.push_back(sample(subject));
}

void Region::add_pass(const Subject& subject, bool is_against_the_cause) {
  if (passes_.size() + predicted_passes_.size() < kMostSamples)
    (is_against_the_cause ? passes_ : predicted_passes_).push_back(sample(subject));
}

bool Region::last_seed_fits(Evidence evidence) const {
  const double without = fit(evidence, seeds_.size() - 1).score;
  return fit(evidence, seeds_.size()).score >=
         without - 2 * tuning::kCostOfPass - 0.05 * std::abs(without);
}

Region::Fit Region::fit(Evidence evidence, size_t seeds) const {
  std::vector<Sample> passing = passes_;
  if (evidence == Evidence::all) std::ranges::copy(predicted_passes_, std::back_inserter(passing));
  const TermList list({seeds_.data(), seeds}, failures_, passing, words_,
                      evidence == Evidence::all);
  // The cautious search starts by keeping every failure, and finds the terms that one bug needs.
  // The bold search finds the seed's own part when the failures come from several bugs.
  Conjunction cautious(list.terms, failures_.size(), passing.size());
  Conjunction bold = cautious;
  for (const double worth_of_failure : {30.0, 5.0, 1.0}) cautious.improve(worth_of_failure);
  bold.improve(1);
  const Conjunction& best = bold.score() > cautious.score() ? bold : cautious;
  return {best.text(), best.score()};
}

}  // namespace quantcheck
